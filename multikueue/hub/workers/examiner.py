"""Reads the end of a pod's log on a worker, and follows one that is being stopped to its end."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from multikueue.dispatch.actions import Examine, Reply
from multikueue.dispatch.attempts.remains import LOG_BYTES, LOG_LINES, as_it_stands, kept_log
from multikueue.dispatch.jobs.records import Remains
from multikueue.hub.workers.calls import call
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem
from multikueue.model.objects import Object
from multikueue.model.resources import POD

_READS_AT_ONCE = 16
_READ_SECONDS = 10
_FOLLOWED_AT_ONCE = 64
_FOLLOW_SECONDS = 300
_LAST_LINES_SECONDS = 1


class _Event(msgspec.Struct):
    type: str
    object: Object


class Examiner:
    """One for each worker. Its limits are its own, so slow logs cost no other request a turn."""

    def __init__(self) -> None:
        self._reads = asyncio.Semaphore(_READS_AT_ONCE)
        self._followed = asyncio.Semaphore(_FOLLOWED_AT_ONCE)

    async def examine(self, client: KubeClient, request: Examine, secured: asyncio.Event) -> Reply:
        """Sets `secured` once the pods may go."""
        try:
            async with self._reads:
                reply = await call(client, request, None)
                assert reply.remains
                pod = _Pod(client, request.key[0], reply.remains)
                if pod.remains.is_running or pod.remains.exit_code is not None:
                    async with _for_at_most(_READ_SECONDS):
                        await pod.read_log(follow=False)
        except Problem as problem:
            return Reply(error=problem)
        finally:
            secured.set()
        if pod.remains.is_running and not self._followed.locked():
            async with self._followed, asyncio.TaskGroup() as tasks:
                last_lines = tasks.create_task(pod.follow_log())
                async with _for_at_most(_FOLLOW_SECONDS):
                    await pod.until_ended(reply.pods_version)
                await asyncio.wait([last_lines], timeout=_LAST_LINES_SECONDS)
                last_lines.cancel()
        return Reply(remains=replace(pod.remains, log=kept_log(pod.tail)))


@dataclass
class _Pod:
    client: KubeClient
    namespace: str
    remains: Remains
    tail: bytes = b""

    async def read_log(self, *, follow: bool) -> None:
        """`limitBytes` would keep the start of the lines, and it is their end that matters."""
        path, tail = POD.path(self.namespace, self.remains.pod, "log"), b""
        query = {"container": self.remains.container, "tailLines": str(LOG_LINES)}
        query |= {"follow": str(follow).lower(), "previous": str(self.remains.restarted).lower()}
        async with self.client.stream(path, query) as body:
            async for chunk in body.iter_any():
                tail = (tail + chunk)[-2 * LOG_BYTES :]
                if not self.tail.startswith(tail):  # the second reading repeats the first
                    self.tail = tail

    async def follow_log(self) -> None:
        with suppress(Problem):
            await self.read_log(follow=True)

    async def until_ended(self, version: str) -> None:
        """A stopped pod is deleted as soon as it has an exit code, so only a watch sees that."""
        query = {"watch": "true", "resourceVersion": version}
        query["fieldSelector"] = f"metadata.name={self.remains.pod}"
        async with self.client.stream(POD.path(self.namespace), query) as body:
            async for line in body:
                if (event := msgspec.json.decode(line, type=_Event)).type == "ERROR":
                    return
                seen = as_it_stands(event.object, self.remains.container)
                if seen.exit_code is not None:
                    self.remains = seen
                if seen.exit_code is not None or event.type == "DELETED":
                    return


@asynccontextmanager
async def _for_at_most(seconds: float) -> AsyncIterator[None]:
    """What was read until then is kept, whatever went wrong."""
    with suppress(Problem, TimeoutError, msgspec.DecodeError):
        async with asyncio.timeout(seconds):
            yield
