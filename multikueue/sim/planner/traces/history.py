"""The jobs that a running hub still holds, with the times that they really took."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable

from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.jobs.records import Milestone
from multikueue.dispatch.reports import job_reports
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import Object, created_at, key_of
from multikueue.sim.planner.traces.trace import Submission, Trace

_AT_ONCE = 16


async def read_history(
    client: KubeClient, namespace: str, since: float, progress: Callable[[int, int], None]
) -> Trace:
    """Of the last `since` seconds. An empty namespace means all that the user may see."""
    now = time.time()
    listed = [
        summary
        for summary in await client.items(job_reports.JOB_SUMMARY.path(namespace))
        if created_at(summary) >= now - since
    ]
    jobs: list[Submission] = []
    pending, oddities = enumerate(listed, 1), Counter[str]()

    async def read_some() -> None:
        for done, summary in pending:
            if isinstance(found := await _read_job(client, summary, now), str):
                oddities[f"{found}, and are left out"] += 1
            else:
                jobs.append(found)
                oddities["are unfinished, and count as far as they ran"] += "result" not in summary
            progress(done, len(listed))

    async with asyncio.TaskGroup() as readers:
        for _ in range(_AT_ONCE):
            readers.create_task(read_some())
    jobs.sort(key=lambda job: (job.at, job.place))
    notes = [f"jobs that {what}: {count}" for what, count in sorted(oddities.items()) if count]
    return Trace(f"the history of {client.server}", jobs, notes)


async def _read_job(client: KubeClient, summary: Object, now: float) -> Submission | str:
    """Or what is said of the jobs that cannot be replayed, as this one cannot."""
    key = key_of(summary)[0], summary["job"]["name"]
    if (kind := KINDS.of(summary["job"])) is None:
        return "are of a kind that only the hub's settings describe"
    try:
        path, query = job_reports.JOB_REPORTS.path(*key, "trace"), {"kind": kind.resource.kind}
        stages = client.read(await client.get(path, query), job_reports.Trace).stages
        if not (runs := [stage for stage in stages if stage.name == Milestone.ENDED]):
            return "have never run, so have no length"
        job = await client.get(kind.resource.path(*key))
    except ApiError as error:
        if error.code != 404:
            raise
        return "were deleted meanwhile"
    seconds = sum(max(0, (run.end or now) - run.start) for run in runs)
    submission = _submission(kind, job, stages[0].start, seconds)
    return submission if submission.requests else "ask for no resources"


def _submission(kind: JobKind, job: Object, at: float, duration: float) -> Submission:
    """Pods that differ become one, which asks for all that they do."""
    ask, requests = read_ask(kind, job), Counter[str]()
    constraints, (team, queue) = ask.constraints, ask.local_queue
    pods = max(1, ask.pod_sets[0].count) if len(ask.pod_sets) == 1 else 1
    for pod_set in ask.pod_sets:
        requests.update({name: x * pod_set.count // pods for name, x in pod_set.requests})
    return Submission(
        place=f"job {'/'.join(key_of(job))}",
        at=at,
        duration=duration,
        team=team,
        queue=queue,
        requests=dict(+requests),
        pods=pods,
        priority_class=constraints.priority_class,
        accelerators=constraints.accelerators,
        clusters=constraints.clusters,
        node_selector={r.key: r.values[0] for each in ask.pod_sets for r in each.node_selector},
        limit=math.ceil(constraints.run_limit) if constraints.run_limit else None,
    )
