"""One simulated pod, from its binding to its end."""

import asyncio
import time
from contextlib import suppress

from multikueue.kube.client import KubeClient, Unreachable
from multikueue.model.errors import ApiError, FieldError
from multikueue.model.objects import Object, dig, is_terminating, key_of, parse_time
from multikueue.model.pods.phases import has_ended
from multikueue.model.resources import POD
from multikueue.sandbox.nodes import statuses
from multikueue.sandbox.nodes.logs import PodLog
from multikueue.sandbox.nodes.script import Script, script_of
from multikueue.sandbox.nodes.statuses import Start

_STEPS = 4
_RESTART_SECONDS = 1.0
_RETRY_SECONDS = 0.5
_SIGTERM_EXIT, _SIGKILL_EXIT = 143, 137
# It merges conditions by type, so the scheduler's stay.
_STRATEGIC_MERGE = {"Content-Type": "application/strategic-merge-patch+json"}


class SimulatedPod:
    def __init__(self, client: KubeClient, pod: Object) -> None:
        self.log = PodLog()
        self._client = client
        self._path = POD.path(*key_of(pod))
        self._uid = pod["metadata"]["uid"]
        self._deleted = asyncio.Event()
        self.update(pod)

    def update(self, pod: Object) -> None:
        self._pod = pod
        if is_terminating(pod):
            self._deleted.set()

    async def run(self) -> None:
        try:
            if not has_ended(self._pod):
                await self._report(await self._run_containers())
        finally:
            self.log.close()
        # A pod deleted later than this has no grace period, and goes without our help.
        if self._deleted.is_set():
            options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._uid}}
            await self._send("DELETE", self._path, options)

    async def _run_containers(self) -> Object:
        """Returns the pod's last status."""
        try:
            script = script_of(self._pod)
        except FieldError as error:
            self.log.write(str(error))
            return statuses.rejected(str(error))
        if script.lacks_image:
            await self._report(statuses.without_image(self._pod, time.time()))
            await self._deleted.wait()
            return {"phase": "Failed"}
        start = self._first_start()
        while True:
            code = await self._run_once(script, start)
            final = self._deleted.is_set() or not self._restarts_after(code)
            status = statuses.exited(self._pod, start, code, time.time(), final=final)
            if final:
                return status
            await self._report(status)
            if await self._is_deleted_within(_RESTART_SECONDS):
                return statuses.exited(self._pod, start, code, time.time(), final=True)
            start = Start(time.time(), start.restarts + 1)

    def _first_start(self) -> Start:
        """A pod that was running when the sandbox last stopped goes on from there."""
        for container in dig(self._pod, "status", "containerStatuses") or ():
            started = dig(container, "state", "running", "startedAt")
            return Start(parse_time(started) if started else time.time(), container["restartCount"])
        return Start(time.time())

    async def _run_once(self, script: Script, start: Start) -> int:
        node = self._pod["spec"]["nodeName"]
        self.log.write(f"simulated pod started on {node}; its command is not run")
        await self._report(statuses.running(self._pod, start))
        for step in range(1, _STEPS + 1):
            due = start.at + script.seconds * step / _STEPS
            if await self._is_deleted_within(due - time.time()):
                code = await self._terminate(script)
                break
            self.log.write(f"step {step}/{_STEPS}")
        else:
            code = script.exit_code
        self.log.write(f"exited with code {code}")
        return code

    async def _terminate(self, script: Script) -> int:
        self.log.write("received SIGTERM")
        grace = self._pod["metadata"].get("deletionGracePeriodSeconds", 0)
        await asyncio.sleep(min(script.stop_seconds, grace))
        return _SIGTERM_EXIT if script.stop_seconds <= grace else _SIGKILL_EXIT

    def _restarts_after(self, exit_code: int) -> bool:
        policy = self._pod["spec"]["restartPolicy"]
        return bool(policy == "Always" or (policy == "OnFailure" and exit_code))

    async def _is_deleted_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._deleted.wait(), seconds)
        return self._deleted.is_set()

    async def _report(self, status: Object) -> None:
        patch = {"metadata": {"uid": self._uid}, "status": status}
        if pod := await self._send("PATCH", f"{self._path}/status", patch, _STRATEGIC_MERGE):
            self.update(pod)

    async def _send(
        self, method: str, path: str, body: Object, headers: dict[str, str] | None = None
    ) -> Object | None:
        """Outlasts an API server's restart. None if the pod is gone or was replaced."""
        while True:
            try:
                return await self._client.request(method, path, body, headers=headers)
            except ApiError as error:
                if error.code in (404, 409) or "metadata.uid" in error.message:
                    return None
                if error.code < 500 and error.code != 403:  # 403 is from one still starting
                    raise
            except Unreachable:
                pass
            await asyncio.sleep(_RETRY_SECONDS)
