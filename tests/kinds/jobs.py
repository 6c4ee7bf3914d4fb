"""Jobs of any kind on the hub, driven as their users would."""

from multikueue.dispatch.reports.job_reports import JOB_REPORTS
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.table import KINDS as BUILT_IN
from multikueue.model.objects import controller_of, dig, key_of, merge_patch
from multikueue.model.resources import LOCAL_QUEUE, POD, WORKLOAD
from tests.hub.submitted import Submitted
from tests.hub.workers import ON_KUEUE
from tests.kinds.examples import EXAMPLES, KINDS
from tests.support.waiting import until

WORKER = "onprem"
ADMITTED_KINDS = [kind for kind in EXAMPLES if not (ON_KUEUE and kind == "Sweep")]
ON_WORKERS = [each for each in KINDS if each is not POD_GROUP.resource]
CHECKED = [each for each in ON_WORKERS if each in BUILT_IN]
"""Those whose copies the checker of the guarantees can read."""


def quota(cpus):
    """A ClusterQueue's spec, in which a higher priority preempts."""
    amounts = {"cpu": str(cpus), "memory": "1Ti"}
    resources = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
    groups = [
        {"coveredResources": [*amounts], "flavors": [{"name": "general", "resources": resources}]}
    ]
    preemption = {"withinClusterQueue": "LowerPriority"}
    return {"namespaceSelector": {}, "resourceGroups": groups, "preemption": preemption}


async def let_hub_use(worker, resource):
    """As docs/reference/kinds.md has it."""
    name, verbs = f"hub-{resource.plural}", "--verb=get,list,watch,create,patch,delete"
    await worker.kubectl("create", "clusterrole", name, f"--resource={resource.name}", verbs)
    account = "--serviceaccount=multikueue-system:multikueue-hub"
    await worker.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", account)


async def new_team(fleet, hub=100, worker=100):
    """Its namespace has a default queue on the worker, which must take no copy and no child."""
    team = await fleet.team(quota(hub), **{WORKER: quota(worker)})
    spec = {"clusterQueue": team.name}
    await fleet.create(WORKER, LOCAL_QUEUE, "default", spec, namespace=team.name)
    return team


def manifests(kind, change=None):
    queued = {"metadata": {"labels": {labels.QUEUE_NAME: "main"}}}
    return [merge_patch(merge_patch(each, queued), change or {}) for each in EXAMPLES[kind].read()]


def resource_of(obj):
    return POD if obj["kind"] == POD.kind else KINDS.of(obj).resource


async def submit(team, kind, change=None):
    """Its example, with this merge patch."""
    hub = team.fleet.hub.client
    for obj in manifests(kind, change):
        made = await hub.create(resource_of(obj).path(team.name), obj)
    if group := controller_of(made):
        made = await hub.get(resource_of(group).path(team.name, group["name"]))
    if resource_of(made) in CHECKED:
        team.fleet.checker.acknowledged(made)
    return Queued(team.fleet, made)


async def running_pods(client, namespace, count, query=None, *, but_gated=False):
    """Waits until just so many are live, and all of those run."""

    async def found():
        pods = await client.items(POD.path(namespace), query)
        live = [p for p in pods if dig(p, "status", "phase") not in ("Succeeded", "Failed")]
        live = [pod for pod in live if not (but_gated and pod["spec"].get("schedulingGates"))]
        going = ["deletionTimestamp" in pod["metadata"] for pod in live]
        assert [dig(pod, "status", "phase") for pod in live] == ["Running"] * count
        return not any(going) and [live]

    return (await until(found))[0]


async def end(client, pods, phase="Succeeded", **status):
    """As their kubelet would report it."""
    for pod in pods:
        await client.patch(POD.path(*key_of(pod), "status"), {"status": {"phase": phase} | status})


async def until_empty(client, namespace):
    async def empty():
        for resource in (POD, WORKLOAD, *ON_WORKERS):
            assert [key_of(each) for each in await client.items(resource.path(namespace))] == []
        return True

    await until(empty)


class Queued(Submitted):
    def __init__(self, fleet, made, resource=None):
        super().__init__(fleet, made)
        self.kind = made["kind"].lower()
        self.path = (resource or resource_of(made)).path(self.namespace, self.name)
        self.selector = f"{labels.JOB_NAME}={self.name},{labels.JOB_KIND}={self.kind}"

    async def pods(self, count):
        """As the hub shows them."""
        query = {"labelSelector": self.selector}
        return await running_pods(self._fleet.hub.client, self.namespace, count, query)

    async def _report(self, name):
        path = JOB_REPORTS.path(self.namespace, self.name, name)
        return await self._fleet.hub.client.get(path, {"kind": self.kind})
