"""Jobs of any kind on the hub, driven as their users would."""

from multikueue.dispatch.reports import JOB_REPORTS
from multikueue.model import labels
from multikueue.model.kinds_table import KINDS as BUILT_IN
from multikueue.model.objects import dig, key_of, merge_patch
from multikueue.model.resources import LOCAL_QUEUE, POD, WORKLOAD
from tests.hub.rig import Submitted
from tests.kinds.examples import EXAMPLES, KINDS
from tests.support.waiting import until

WORKER = "onprem"


def quota(cpus):
    """A ClusterQueue's spec, in which a higher priority preempts."""
    amounts = {"cpu": str(cpus), "memory": "1Ti"}
    resources = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
    groups = [
        {"coveredResources": [*amounts], "flavors": [{"name": "general", "resources": resources}]}
    ]
    preemption = {"withinClusterQueue": "LowerPriority"}
    return {"namespaceSelector": {}, "resourceGroups": groups, "preemption": preemption}


async def new_team(rig, hub=100, worker=100):
    """Its namespace has a default queue on the worker, which must take no copy and no child."""
    team = await rig.team(quota(hub), **{WORKER: quota(worker)})
    spec = {"clusterQueue": team.name}
    await rig.create(WORKER, LOCAL_QUEUE, "default", spec, namespace=team.name)
    return team


def manifests(kind, change=None):
    queued = {"metadata": {"labels": {labels.QUEUE_NAME: "main"}}}
    return [merge_patch(merge_patch(each, queued), change or {}) for each in EXAMPLES[kind].read()]


async def submit(team, kind, change=None):
    """Its example, with this merge patch."""
    [obj], resource = manifests(kind, change), KINDS.named(kind).resource
    made = await team.rig.hub.client.create(resource.path(team.name), obj)
    if resource in BUILT_IN:
        team.rig.checker.acknowledged(made)
    return Queued(team.rig, made)


async def running_pods(client, namespace, count, query=None):
    """Waits until just so many are live, and all of those run."""

    async def found():
        pods = await client.items(POD.path(namespace), query)
        live = [p for p in pods if dig(p, "status", "phase") not in ("Succeeded", "Failed")]
        going = ["deletionTimestamp" in pod["metadata"] for pod in live]
        assert [dig(pod, "status", "phase") for pod in live] == ["Running"] * count
        return not any(going) and [live]

    return (await until(found))[0]


async def end(client, pods, phase="Succeeded"):
    """As their kubelet would report it."""
    for pod in pods:
        await client.patch(POD.path(*key_of(pod), "status"), {"status": {"phase": phase}})


async def until_empty(client, namespace):
    async def empty():
        for resource in (POD, WORKLOAD, *KINDS):
            assert [key_of(each) for each in await client.items(resource.path(namespace))] == []
        return True

    await until(empty)


class Queued(Submitted):
    def __init__(self, rig, made):
        super().__init__(rig, made)
        self.kind = made["kind"].lower()
        self.path = KINDS.of(made).resource.path(self.namespace, self.name)
        self.selector = f"{labels.JOB_NAME}={self.name},{labels.JOB_KIND}={self.kind}"

    async def pods(self, count):
        """As the hub shows them."""
        query = {"labelSelector": self.selector}
        return await running_pods(self._rig.hub.client, self.namespace, count, query)

    async def _report(self, name):
        path = JOB_REPORTS.path(self.namespace, self.name, name)
        return await self._rig.hub.client.get(path, {"kind": self.kind})
