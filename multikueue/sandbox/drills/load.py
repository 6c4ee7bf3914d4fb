"""The users during a drill: a steady stream of short jobs, and long ones that outlast the fault."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress

from multikueue.kube.client import KubeClient
from multikueue.model import labels
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import Object, key_of
from multikueue.model.resources import JOB, POD
from multikueue.sandbox.drills.waiting import expecting, until
from multikueue.sandbox.guarantees.checker import Checker
from multikueue.sandbox.nodes.script import RUN_SECONDS

_NAMESPACE = "drill"
_EVERY_SECONDS = 0.5
_RETRY_SECONDS = 0.25
_MOST_UNFINISHED = 24
"""The stream pauses at this, or a slow machine would never catch up."""
_ONE_CPU = {"cpu": "1"}
_NO_CPU = {"memory": "1Mi"}
_ENDLESS = "infinity"


class Load:
    def __init__(
        self, hub: KubeClient, workers: Mapping[str, KubeClient], checker: Checker, prefix: str
    ) -> None:
        self._hub = hub
        self._workers = workers
        self._checker = checker
        self._names = (f"{prefix}-{number}" for number in itertools.count(1))
        self._destinations = itertools.cycle([*workers, None])
        self._submitting: set[asyncio.Task[Object]] = set()
        self._endless: list[str] = []

    @asynccontextmanager
    async def steady(self, every: float = _EVERY_SECONDS) -> AsyncIterator[None]:
        stream = asyncio.create_task(self._stream(every))
        try:
            yield
        except asyncio.CancelledError:
            for task in self._submitting:
                task.cancel()
            raise
        finally:
            stream.cancel()

    def submit(self) -> asyncio.Task[Object]:
        """Most are bound to one worker, so that each has work whatever the hub prefers."""
        job = _job(next(self._names), "1", _ONE_CPU, next(self._destinations))
        task = asyncio.create_task(self._submit(job))
        self._submitting.add(task)
        task.add_done_callback(self._submitting.discard)
        return task

    async def probe(self, cluster: str) -> None:
        """Returns when a new job has started there. It takes no CPU, so no backlog holds it up."""
        job = await self._submit(_job(next(self._names), "0", _NO_CPU, cluster))

        async def started() -> bool:
            copy = await self._workers[cluster].get(JOB.path(*key_of(job)))
            return not BATCH_JOB.is_suspended(copy)

        await until(started)

    async def start_endless(self, cluster: str | None, *, policy: str = "Wait") -> tuple[str, str]:
        """Returns its name and its cluster once it runs, which it does until `finish`."""
        name = next(self._names)
        self._endless.append(name)
        job = _job(name, _ENDLESS, _NO_CPU, cluster)
        job["metadata"]["annotations"][labels.ON_CLUSTER_LOST] = policy
        stored = await self._submit(job)
        if policy == "Move":
            self._checker.may_run_twice(stored)

        async def runs_on() -> str | None:
            found = [each for each in self._workers if await self.running_pods(each, name)]
            return next(iter(found), None)

        return name, await until(runs_on, _RETRY_SECONDS)

    async def running_pods(self, cluster: str, job: str) -> list[Object]:
        query = {"labelSelector": f"job-name={job}", "fieldSelector": "status.phase=Running"}
        return await self._workers[cluster].items(POD.path(_NAMESPACE), query)

    async def finish(self) -> None:
        """Ends the endless jobs, as their kubelet would report it, and waits for every result."""
        async with expecting("the hub to take every job"):
            await asyncio.gather(*self._submitting)

        async def all_finished() -> bool:
            jobs = await self._hub.items(JOB.path(_NAMESPACE))
            unfinished = {key_of(job)[1] for job in jobs if BATCH_JOB.result(job) is None}
            for cluster, name in itertools.product(self._workers, unfinished & {*self._endless}):
                for pod in await self.running_pods(cluster, name):
                    path = POD.path(*key_of(pod), "status")
                    await self._workers[cluster].patch(path, {"status": {"phase": "Succeeded"}})
            return not unfinished

        async with expecting("every job to finish"):
            await until(all_finished, _RETRY_SECONDS)

    async def delete_all(self) -> None:
        async with expecting("the hub to delete the jobs"):
            await until(lambda: self._hub.request("DELETE", JOB.path(_NAMESPACE)), _RETRY_SECONDS)

    async def _stream(self, every: float) -> None:
        while True:
            if len(self._submitting) + self._checker.unfinished < _MOST_UNFINISHED:
                self.submit()
            await asyncio.sleep(every)

    async def _submit(self, job: Object) -> Object:
        """Again under the same name until the hub has it, as a careful client would."""
        while True:
            with suppress(Problem):
                stored = await self._create_or_get(job)
                self._checker.acknowledged(stored)
                return stored
            await asyncio.sleep(_RETRY_SECONDS)

    async def _create_or_get(self, job: Object) -> Object:
        try:
            return await self._hub.create(JOB.path(_NAMESPACE), job)
        except ApiError as error:
            if error.reason != "AlreadyExists":
                raise
            return await self._hub.get(JOB.path(*key_of(job)))


def _job(name: str, seconds: str, requests: dict[str, str], cluster: str | None) -> Object:
    container = {"name": "main", "image": "simulated", "resources": {"requests": requests}}
    template = {
        "metadata": {"annotations": {RUN_SECONDS: seconds}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    metadata = {
        "namespace": _NAMESPACE,
        "name": name,
        "labels": {labels.QUEUE_NAME: "default"},
        "annotations": {labels.CLUSTERS: cluster} if cluster else {},
    }
    spec = {"backoffLimit": 0, "template": template}
    return {**JOB.type_meta, "metadata": metadata, "spec": spec}
