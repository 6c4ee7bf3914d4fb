"""Submits the jobs and times them as a client sees them, through any Kubernetes API."""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from multikueue.cli.client.jobs.watching import running
from multikueue.kube.client import KubeClient
from multikueue.kube.files.manifests import read_manifests
from multikueue.kube.informer import Informer
from multikueue.model.errors import Problem
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.labels import BENCH_RUN, QUEUE_NAME
from multikueue.model.objects import Key, Object, annotations_of, dig, labels_of
from multikueue.model.resources import JOB

_SENT_AT_ONCE = 16
_CONTAINER = {
    "name": "main",
    "image": "busybox",
    "command": ["sleep", "0"],
    "resources": {"requests": {"cpu": "100m"}},
}
_SMALL_JOB: Object = {
    "metadata": {},
    "spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [_CONTAINER]}}},
}


@dataclass(frozen=True)
class Load:
    template: Object
    jobs: int
    rate: float
    patience: float


@dataclass(slots=True)
class Timing:
    """On this process's monotonic clock."""

    sent: float
    accepted: float | None = None
    started: float | None = None
    finished: float | None = None
    has_succeeded: bool = False


def template_from(file: Path | None, queue: str | None) -> Object:
    job = _SMALL_JOB
    if file:
        found = [manifest.obj for manifest in read_manifests([str(file)])]
        if [(obj["apiVersion"], obj["kind"]) for obj in found] != [(JOB.api_version, JOB.kind)]:
            raise Problem(f"{file} must hold one batch/v1 Job, and nothing else")
        [job] = found
    marks = labels_of(job) | {QUEUE_NAME: queue or labels_of(job).get(QUEUE_NAME, "default")}
    metadata = {"labels": marks, "annotations": annotations_of(job)}
    return job | {**JOB.type_meta, "metadata": metadata}


class Driver:
    def __init__(
        self, client: KubeClient, namespace: str, load: Load, on_finish: Callable[[], None]
    ) -> None:
        self.timings: dict[str, Timing] = {}
        self.namespace = namespace
        self._client = client
        self._load = load
        self._on_finish = on_finish
        self._run = secrets.token_hex(4)
        self.prefix = f"bench-{self._run}-"
        self.selector = f"{BENCH_RUN}={self._run}"
        self._unfinished = load.jobs
        self._progress = asyncio.Event()
        self._creating: set[asyncio.Task[Object]] = set()

    async def run(self) -> None:
        """Until all have finished, or none has started or finished for too long."""
        query = {"labelSelector": self.selector}
        jobs = Informer(self._client, JOB, self._hear, namespace=self.namespace, query=query)
        await self._client.get(JOB.path(self.namespace), query)  # a watch would retry a refusal
        async with running([jobs]):
            await self._submit_all()
            with suppress(TimeoutError):
                while self._unfinished:
                    self._progress.clear()
                    await asyncio.wait_for(self._progress.wait(), self._load.patience)

    async def clean_up(self) -> None:
        """After Ctrl-C or an error, a job that is still on its way would outlive the delete."""
        await asyncio.gather(*self._creating, return_exceptions=True)
        options, query = {"propagationPolicy": "Background"}, {"labelSelector": self.selector}
        await self._client.request("DELETE", JOB.path(self.namespace), options, query)

    async def _submit_all(self) -> None:
        begin, numbers = time.monotonic(), iter(range(self._load.jobs))

        async def submit_some() -> None:
            for number in numbers:
                if self._load.rate:
                    await asyncio.sleep(begin + number / self._load.rate - time.monotonic())
                await self._submit(f"{self.prefix}{number}")

        async with asyncio.TaskGroup() as tasks:
            for _ in range(_SENT_AT_ONCE):
                tasks.create_task(submit_some())

    async def _submit(self, name: str) -> None:
        template = self._load.template
        own = {"name": name, "labels": labels_of(template) | {BENCH_RUN: self._run}}
        job = template | {"metadata": template["metadata"] | own}
        timing = self.timings[name] = Timing(time.monotonic())
        creating = asyncio.create_task(self._client.create(JOB.path(self.namespace), job))
        self._creating.add(creating)
        await asyncio.shield(creating)
        self._creating.remove(creating)  # any other's error is for `clean_up` to take
        timing.accepted = time.monotonic()

    def _hear(self, key: Key, job: Object | None) -> None:
        timing = self.timings.get(key[1])
        if timing is None or timing.finished:
            return
        result = BATCH_JOB.result(job) if job else None
        if not timing.started and dig(job, "status", "startTime"):
            timing.started = time.monotonic()
            self._progress.set()
        if result or job is None:
            timing.finished = time.monotonic()
            timing.has_succeeded = bool(result and result.succeeded)
            self._unfinished -= 1
            self._progress.set()
            self._on_finish()
