"""`multikueue logs`"""

import asyncio
from typing import NamedTuple

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs import kept_logs
from multikueue.cli.client.jobs.container_log import ContainerLog
from multikueue.cli.client.jobs.lookup import find_row, the_job
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.cli.client.jobs.watching import (
    informers_for,
    pause_until,
    running,
    while_output_is_read,
    will_pass,
)
from multikueue.model.conditions import conditions_of
from multikueue.model.errors import Problem
from multikueue.model.labels import JOB_KIND, JOB_NAME
from multikueue.model.objects import Key, Object, dig, key_of
from multikueue.model.pods.phases import container_statuses
from multikueue.model.resources import POD


class _Container(NamedTuple):
    pod: Key
    name: str
    label: str
    """Empty if the job has only this one."""
    restarts: int
    is_running: bool


async def show(hub: Hub, name: str, tail: int) -> bool:
    job, succeeded = await the_job(hub, name), True
    pods = await pods_of(hub, job)
    if not (containers := _started(job, pods)):
        if await kept_logs.show_latest(hub, job, tail):
            return True
        advice = "" if job.is_finished else "; add -f to wait for them"
        raise Problem(_why_no_logs(job, pods) + advice)
    for each in containers:
        try:
            log = ContainerLog(each.pod, each.name, each.label, tail)
            await log.print_rest(hub.client, follow=False)
        except Problem as problem:
            terminal.complain(f"pod {each.pod[1]}: {problem}")
            succeeded = False
    return succeeded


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
        self._read_to_end: set[_Container] = set()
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
        containers = _started(job, pods)
        if job.is_finished and not containers and not self._logs:
            if await kept_logs.show_latest(self._hub, job, self._tail):
                return True
            raise Problem(_why_no_logs(job, pods))
        if not containers and not job.is_finished:
            self._say(_why_no_logs(job, pods))
        for each in containers:
            self._read_on(each)
        self._tail = -1  # logs that begin later are shown whole
        if not job.is_finished:
            return False
        await asyncio.gather(*self._reading.values())
        return self._read_to_end.issuperset(containers)

    def _read_on(self, container: _Container) -> None:
        key = container.pod, container.name
        log = self._logs.setdefault(key, ContainerLog(*key, container.label, self._tail))
        if log not in self._reading and container not in self._read_to_end:
            self._reading[log] = self._readers.create_task(self._read(container, log))

    async def _read(self, container: _Container, log: ContainerLog) -> None:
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


async def pods_of(hub: Hub, job: JobRow) -> list[Object]:
    query = {"labelSelector": f"{JOB_NAME}={job.name},{JOB_KIND}={job.kind.lower()}"}
    pods = await hub.client.items(POD.path(job.namespace), query)
    return sorted(pods, key=lambda pod: (pod["metadata"]["creationTimestamp"], key_of(pod)))


def _started(job: JobRow, pods: list[Object]) -> list[_Container]:
    found = []
    has_several_pods = len(pods) > 1 or not job.completions.endswith("/1")
    for pod in pods:
        statuses = container_statuses(pod)
        for each in statuses:
            key, is_running = key_of(pod), "running" in each.get("state", {})
            label = key[1] if has_several_pods else ""
            if len(statuses) > 1:
                label = f"{key[1]}/{each['name']}"
            if is_running or dig(each, "state", "terminated") or each.get("lastState"):
                found.append(_Container(key, each["name"], label, each["restartCount"], is_running))
    return found


def _why_no_logs(job: JobRow, pods: list[Object]) -> str:
    if job.is_finished:
        because = "as its pods are gone or never ran"
        return f"job {job.short_title} has no logs, {because}. It is {job.news}"
    whys = ((key_of(pod)[1], _hindrance(pod)) for pod in pods)
    hindrances = (f"; pod {name}: {why}" for name, why in whys if why and why not in job.reason)
    return f"job {job.short_title} has no logs yet. It is {job.news}{next(hindrances, '')}"


def _hindrance(pod: Object) -> str | None:
    """Why it is not scheduled, or its image is not pulled."""
    waits = [dig(each, "state", "waiting") or {} for each in container_statuses(pod)]
    unscheduled = [c for c in conditions_of(pod) if c["type"] == "PodScheduled"]
    return next(filter(None, (each.get("message") for each in unscheduled + waits)), None)
