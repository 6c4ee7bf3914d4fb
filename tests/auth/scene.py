"""Two teams that share a cohort and a worker, and have met in every way that leaves a message."""

from contextlib import asynccontextmanager
from types import SimpleNamespace

from multikueue.model import resources
from multikueue.model.resources import CLUSTER_QUEUE, JOB, LOCAL_QUEUE
from multikueue.sandbox.manifests import create_missing
from tests.auth.callers import calling
from tests.hub.builders import HIGH, PRIORITIES, job, manifest, queue
from tests.hub.submitted import Submitted
from tests.support.waiting import until

WORKER = "aks"
OURS, THEIRS = "otter", "zebra"
"""Each is in the name of all that its team has."""
SECRET_VALUE = "aHVzaGh1c2hodXNo"
_POOL = "shared-pool"


@asynccontextmanager
async def two_teams(hub, worker):
    await _set_up(hub, worker)
    fleet = SimpleNamespace(hub=hub, workers={WORKER: worker}, clients={WORKER: worker.client})
    async with calling(hub) as callers:
        teams = {name: await callers.new("submitter", name, name=name) for name in (OURS, THEIRS)}

        async def submit(team, name, *args, **constraints):
            made = await teams[team]("POST", JOB.path(team), job(name, *args, **constraints))
            assert made.code == 201, made.body
            return Submitted(fleet, made.body)

        try:
            yield await _play(submit, worker) | {"teams": teams}
        finally:
            await _clear(hub, worker)


async def _play(submit, worker):
    runner = await submit(OURS, f"{OURS}-runs", 2, priority=HIGH)
    await runner.running_pods()
    borrower = await submit(OURS, f"{OURS}-borrows")
    await borrower.running_pods()
    reclaimer = await submit(THEIRS, f"{THEIRS}-reclaims", priority=HIGH)
    await reclaimer.running_pods()
    await borrower.until_attempts((WORKER, "Preempted"))
    await (await submit(THEIRS, f"{THEIRS}-waits")).until("Waiting", saying="leaves 0 free")

    # It asks for memory, of which the worker has little, so a native of that worker preempts it.
    memory = {"containers": [_with_memory()]}
    evicted = await submit(OURS, f"{OURS}-is-evicted", pod=memory)
    await evicted.running_pods()
    native = job(f"{THEIRS}-local", pod=memory, priority=HIGH, suspend=True)
    await worker.client.create(JOB.path(THEIRS), native)
    await until(lambda: _is_evicted(evicted))
    return {"runner": runner, "borrower": borrower, "reclaimer": reclaimer, "evicted": evicted}


async def _is_evicted(evicted):
    return "preempted" in (await evicted.summary())["reason"].lower()


def _with_memory():
    return {"name": "main", "image": "trainer", "resources": {"limits": {"memory": "1Mi"}}}


def _quota(cpu, memory, **spec):
    made = queue(cpu, **spec)
    [group] = made["resourceGroups"]
    group["coveredResources"].append("memory")
    group["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": memory})
    return made


async def _set_up(hub, worker):
    shared = [
        *(manifest(resources.NAMESPACE, team) for team in (OURS, THEIRS)),
        *(manifest(resources.WORKLOAD_PRIORITY_CLASS, n, value=v) for n, v in PRIORITIES.items()),
    ]
    pool = _quota(10, "1Mi", preemption={"withinClusterQueue": "LowerPriority"})
    on_worker = [*shared, manifest(CLUSTER_QUEUE, _POOL, pool)]
    on_hub = [*shared, manifest(resources.RESOURCE_FLAVOR, "general", {})]
    for team, cpu in ((OURS, 2), (THEIRS, 1)):
        spec = _quota(cpu, "1Gi", cohortName="all", preemption={"reclaimWithinCohort": "Any"})
        on_worker.append(manifest(LOCAL_QUEUE, "main", {"clusterQueue": _POOL}, namespace=team))
        on_hub += [
            manifest(CLUSTER_QUEUE, team, spec),
            manifest(LOCAL_QUEUE, "main", {"clusterQueue": team}, namespace=team),
            manifest(resources.CONFIG_MAP, f"{team}-settings", namespace=team),
            manifest(resources.SECRET, "key", namespace=team, data={"key": SECRET_VALUE}),
        ]
    credentials = {"kubeconfig": worker.plane.kubeconfig.read_text()}
    source = {"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": WORKER}}}
    home = resources.KUEUE_NAMESPACE
    on_hub += [
        manifest(resources.SECRET, WORKER, namespace=home, stringData=credentials),
        manifest(resources.MULTIKUEUE_CLUSTER, WORKER, source),
    ]
    await create_missing(worker.client, on_worker)
    await create_missing(hub.client, on_hub)


async def _clear(hub, worker):
    for client in (hub.client, worker.client):
        for team in (OURS, THEIRS):
            await client.request("DELETE", JOB.path(team), {"propagationPolicy": "Background"})
    for team in (OURS, THEIRS):
        await worker.client.delete(LOCAL_QUEUE.path(team, "main"))
    await worker.client.delete(CLUSTER_QUEUE.path(name=_POOL))
