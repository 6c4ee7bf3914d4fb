"""`multikueue logs`"""

from typing import NamedTuple

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.jobs import kept_logs
from multikueue.cli.client.jobs.container_log import ContainerLog
from multikueue.cli.client.jobs.lookup import the_job
from multikueue.cli.client.jobs.rows import JobRow
from multikueue.model.conditions import conditions_of
from multikueue.model.errors import Problem
from multikueue.model.labels import JOB_KIND, JOB_NAME
from multikueue.model.objects import Key, Object, dig, key_of
from multikueue.model.pods.phases import container_statuses
from multikueue.model.resources import POD


class Container(NamedTuple):
    pod: Key
    name: str
    label: str
    """Empty if the job has only this one."""
    restarts: int
    is_running: bool


async def show(hub: Hub, name: str, tail: int) -> bool:
    job, succeeded = await the_job(hub, name), True
    pods = await pods_of(hub, job)
    if not (containers := started_containers(job, pods)):
        if await kept_logs.show_latest(hub, job, tail):
            return True
        advice = "" if job.is_finished else "; add -f to wait for them"
        raise Problem(why_no_logs(job, pods) + advice)
    for each in containers:
        try:
            log = ContainerLog(each.pod, each.name, each.label, tail)
            await log.print_rest(hub.client, follow=False)
        except Problem as problem:
            terminal.complain(f"pod {each.pod[1]}: {problem}")
            succeeded = False
    return succeeded


async def pods_of(hub: Hub, job: JobRow) -> list[Object]:
    query = {"labelSelector": f"{JOB_NAME}={job.name},{JOB_KIND}={job.kind.lower()}"}
    pods = await hub.client.items(POD.path(job.namespace), query)
    return sorted(pods, key=lambda pod: (pod["metadata"]["creationTimestamp"], key_of(pod)))


def started_containers(job: JobRow, pods: list[Object]) -> list[Container]:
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
                found.append(Container(key, each["name"], label, each["restartCount"], is_running))
    return found


def why_no_logs(job: JobRow, pods: list[Object]) -> str:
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
