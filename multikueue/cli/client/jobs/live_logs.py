"""`multikueue logs --follow`"""

import asyncio

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub, will_pass
from multikueue.cli.client.jobs import kept_logs
from multikueue.cli.client.jobs.container_log import ContainerLog
from multikueue.cli.client.jobs.lookup import find_row, the_job
from multikueue.cli.client.jobs.pod_logs import Container, pods_of, started_containers, why_no_logs
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.watching import (
    informers_for,
    pause_until,
    running,
    while_output_is_read,
)
from multikueue.model.errors import Problem
from multikueue.model.objects import Key


async def follow(hub: Hub, name: str, tail: int) -> bool:
    await hub.expect_many_requests()
    job, changed = await the_job(hub, name), asyncio.Event()
    informers = informers_for(hub.client, [(job.namespace, job.name)], lambda *_: changed.set())
    async with while_output_is_read(), running(informers), asyncio.TaskGroup() as readers:
        follower = _Follower(hub, job, tail, readers)
        while not await follower.catch_up():
            await pause_until(changed)
    return follower.read_all


class _Follower:
    def __init__(self, hub: Hub, job: JobRow, tail: int, readers: asyncio.TaskGroup) -> None:
        self.read_all = True
        self._hub, self._job, self._tail, self._readers = hub, job, tail, readers
        self._logs: dict[tuple[Key, str], ContainerLog] = {}
        self._reading: dict[ContainerLog, asyncio.Task[None]] = {}
        self._read_to_end: set[Container] = set()
        self._said = ""

    async def catch_up(self) -> bool:
        """Starts on each log that has more. Returns whether the job and all its logs have ended."""
        try:
            job = await find_row(self._hub.client, self._job.key)
            if job is None or job.uid != self._job.uid:
                raise Problem(f"job {self._job.short_title} was deleted")
            pods = await pods_of(self._hub, job)
        except Problem as problem:
            if not will_pass(problem):
                raise
            self._say(f"{problem}; trying again")
            return False
        containers = started_containers(job, pods)
        if job.is_finished and not containers and not self._logs:
            if await kept_logs.show_latest(self._hub, job, self._tail):
                return True
            raise Problem(why_no_logs(job, pods))
        if not containers and not job.is_finished:
            self._say(why_no_logs(job, pods))
        for each in containers:
            self._read_on(each)
        self._tail = -1  # logs that begin later are shown whole
        if not job.is_finished:
            return False
        await asyncio.gather(*self._reading.values())
        return self._read_to_end.issuperset(containers)

    def _read_on(self, container: Container) -> None:
        key = container.pod, container.name
        log = self._logs.setdefault(key, ContainerLog(*key, container.label, self._tail))
        if log not in self._reading and container not in self._read_to_end:
            self._reading[log] = self._readers.create_task(self._read(container, log))

    async def _read(self, container: Container, log: ContainerLog) -> None:
        try:
            await log.print_rest(self._hub.client, follow=container.is_running)
        except Problem as problem:
            self._say(f"pod {container.pod[1]}: {problem}")
            if will_pass(problem) or container.is_running:
                return
            self.read_all = False
        finally:
            del self._reading[log]
        if not container.is_running:  # otherwise a clean end may only be a time-out on the way
            self._read_to_end.add(container)

    def _say(self, message: str) -> None:
        if message != self._said:
            terminal.note(message)
        self._said = message
