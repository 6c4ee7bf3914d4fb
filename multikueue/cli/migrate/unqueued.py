"""A manager's jobs that have no Workload yet. A move goes by Workloads, and would miss them."""

from multikueue.cli.client.jobs.outcomes import Outcome
from multikueue.cli.migrate.sides import Side
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.model.errors import ignoring
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import KINDS
from multikueue.model.labels import QUEUE_NAME
from multikueue.model.objects import Key, Object, controller_of, dig, key_of, labels_of, uid_of
from multikueue.model.resources import WORKLOAD

_NONE = "Kueue has made no Workload for it"


async def wait_for_workloads(manager: Side, routes: set[Key]) -> list[Outcome]:
    """For the jobs of those LocalQueues. Returns those that get none."""
    left = []
    for namespace in sorted({namespace for namespace, _ in routes}):
        jobs = [
            (kind, job)
            for kind in filter(moving_jobs.managed_by_path, KINDS.values())
            for job in await _waiting(manager, kind, namespace)
            if (namespace, labels_of(job)[QUEUE_NAME]) in routes
        ]
        workloads = await manager.client.items(WORKLOAD.path(namespace)) if jobs else []
        queued = {dig(controller_of(each), "uid") for each in workloads}
        for kind in dict.fromkeys(kind for kind, _ in jobs):
            lacking = [job for its, job in jobs if its is kind and uid_of(job) not in queued]
            left += await _wait(manager, kind, lacking)
    return left


async def _waiting(manager: Side, kind: JobKind, namespace: str) -> list[Object]:
    with ignoring(404):
        query = {"labelSelector": QUEUE_NAME}
        found = await manager.client.items(kind.resource.path(namespace), query)
        return [job for job in found if kind.is_suspended(job) and not controller_of(job)]
    return []


async def _wait(manager: Side, kind: JobKind, jobs: list[Object]) -> list[Outcome]:
    async def is_settled(job: Object) -> bool:
        namespace, name = key_of(job)
        path = WORKLOAD.path(namespace, kind.workload_name(name, uid_of(job)))
        return bool(await manager.client.find(path)) or not await manager.has(kind, job)

    async def are_settled() -> bool:
        while hopeful and await is_settled(hopeful[-1]):
            hopeful.pop()
        return not hopeful

    faults = [(job, await manager.why_never_queued(kind, job)) for job in jobs]
    hopeful = [job for job, why in faults if not why]
    await manager.patience.until(are_settled, kind.resource.kind)
    faults += [(job, _NONE) for job in hopeful if not await is_settled(job)]
    return [
        Outcome(*key_of(job), kind.resource.kind, "Stays", why, None) for job, why in faults if why
    ]
