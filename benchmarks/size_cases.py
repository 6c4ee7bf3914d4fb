"""Each case does one whole piece of work at a given size, and leaves nothing behind."""

import asyncio
from itertools import count

import msgspec

from benchmarks.backlog import TABLE, completed
from multikueue.model import labels, resources
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.gates import is_gated
from multikueue.model.objects import dig, key_of, merge_patch
from multikueue.model.resources import BY_KIND, JOB, POD, WORKLOAD
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.watching import until_all
from tests.dispatch.instant_fleet import Quota, gpu_job, setup
from tests.hub.builders import GPU, manifest

TEAM, GROUPS = "team", POD_GROUP.resource


class Bench:
    def __init__(self, hub, worker):
        self.hub, self.worker = hub, worker
        self._numbers = count()

    async def set_up(self):
        for client in (self.worker, self.hub):
            await create_missing(client, setup([TEAM], Quota(10**6)))
        await until_all(self.hub, resources.MULTIKUEUE_CLUSTER, ["one"], "Active")
        await self.run_job()  # which loads what the first job needs

    def name(self):
        return f"n{next(self._numbers)}"

    def job(self, patch=None):
        job = gpu_job(self.name())
        job["metadata"]["namespace"] = TEAM
        return merge_patch(job, patch or {})

    async def run_job(self, patch=None):
        """Submits it, shows it, edits it, sees it through on the worker, and deletes it."""
        job = await self.hub.create(JOB.path(TEAM), self.job(patch))
        name, path = job["metadata"]["name"], JOB.path(*key_of(job))
        await self.hub.request("GET", JOB.path(TEAM), headers=TABLE)
        await self.hub.get(WORKLOAD.path(TEAM))
        await until(self.worker, JOB, name, lambda copy: not copy["spec"]["suspend"])
        await self.hub.patch(path, {"metadata": {"labels": {"edited": "yes"}}})
        await self.worker.patch(f"{path}/status", {"status": completed()})
        await until(self.hub, JOB, name, lambda job: dig(job, "status", "completionTime"))
        await self.hub.delete(path)
        while await self.worker.find(path):
            await asyncio.sleep(0.02)

    def pod(self, group=None, size=1, role=0):
        pod = gpu_job("", memory=1024 + role)["spec"]["template"]
        marks = {labels.QUEUE_NAME: "main"} | ({labels.POD_GROUP: group} if group else {})
        notes = {labels.POD_GROUP_SIZE: str(size)} if group else {}
        return pod | {"metadata": {"name": self.name(), "labels": marks, "annotations": notes}}

    async def run_group(self, size, roles=1):
        """One pod at a time, as kubectl creates and deletes them, and as kubelets report."""
        group = self.name()
        pods = [self.pod(group, size, number % roles) for number in range(size)]
        for pod in pods:
            await self.hub.create(POD.path(TEAM), pod)
        paths = [POD.path(TEAM, pod["metadata"]["name"]) for pod in pods]
        await until(self.worker, POD, pods[-1]["metadata"]["name"], lambda pod: not is_gated(pod))
        while any(map(is_gated, await self.worker.items(POD.path(TEAM)))):
            await asyncio.sleep(0.2)
        for phase in ("Running", "Succeeded"):
            for path in paths:
                await self.worker.patch(f"{path}/status", {"status": {"phase": phase}})
        await until(self.hub, GROUPS, group, POD_GROUP.result)
        for path in paths:
            await self.hub.delete(path)
        while await self.worker.items(POD.path(TEAM)):
            await asyncio.sleep(0.2)


async def until(client, resource, name, holds):
    """By a watch, since asking again and again would cost the hub more the longer it took."""
    query = {"watch": "1", "fieldSelector": f"metadata.name={name}"}
    async with client.stream(resource.path(TEAM), query) as events:
        async for line in events:
            if holds(msgspec.json.decode(line)["object"]):
                return


def in_pod(**fields):
    return {"spec": {"template": {"spec": fields}}}


def in_container(**fields):
    [main] = gpu_job("")["spec"]["template"]["spec"]["containers"]
    return in_pod(containers=[main | fields])


async def body(bench, size):
    await bench.run_job(in_container(args=["x" * 97] * (size // 100)))


async def containers(bench, size):
    [main] = gpu_job("")["spec"]["template"]["spec"]["containers"]
    await bench.run_job(in_pod(containers=[main | {"name": f"c{n}"} for n in range(size)]))


async def variables(bench, size):
    await bench.run_job(in_container(env=[{"name": f"V{n}", "value": "1"} for n in range(size)]))


async def job_labels(bench, size):
    marks = {"metadata": {"labels": {f"label-{n}": "1" for n in range(size)}}}
    await bench.run_job(marks | {"spec": {"template": marks}})


async def tolerations(bench, size):
    each = [{"key": f"taint-{n}", "operator": "Exists"} for n in range(size)]
    await bench.run_job(in_pod(tolerations=each))


async def parallelism(bench, size):
    await bench.run_job({"spec": {"parallelism": size, "completions": size}})


async def pod_sets(bench, size):
    await bench.run_group(18, roles=size)


async def group_pods(bench, size):
    await bench.run_group(size)


async def lone_pods(bench, size):
    """They wait, in a queue that does not exist."""
    for _ in range(size):
        pod = merge_patch(bench.pod(), {"metadata": {"labels": {labels.QUEUE_NAME: "none"}}})
        await bench.hub.create(POD.path(TEAM), pod)
    await bench.hub.request("DELETE", GROUPS.path(TEAM))


async def watchers(bench, size):
    async def watch():
        async with bench.hub.stream(JOB.path(TEAM), {"watch": "1"}) as events:
            await opened.wait()
            async for line in events:
                if line.startswith(b'{"type":"DELETED"'):
                    return

    opened = asyncio.Barrier(size + 1)
    async with asyncio.TaskGroup() as tasks:
        for _ in range(size):
            tasks.create_task(watch())
        await opened.wait()
        await bench.run_job()


async def selectors(bench, size):
    """Terms that every one of 100 waiting jobs passes."""
    held = {"metadata": {"labels": {labels.QUEUE_NAME: "none"}}}
    for _ in range(100):
        await bench.hub.create(JOB.path(TEAM), bench.job(held))
    query = {"labelSelector": ",".join(f"k{n}!=v" for n in range(size))}
    for _ in range(10):
        await bench.hub.get(JOB.path(TEAM), query)
    await bench.hub.request("DELETE", JOB.path(TEAM), query=query)


async def queues(bench, size):
    """Makes them in one cohort, on the hub and on the worker, and runs a job beside them."""
    made, quota = [], setup([TEAM], Quota(1))
    [spec] = (each["spec"] for each in quota if each["kind"] == "ClusterQueue")
    for name in (bench.name() for _ in range(size)):
        made.append(manifest(resources.CLUSTER_QUEUE, name, spec | {"cohortName": "many"}))
        made.append(manifest(resources.LOCAL_QUEUE, name, {"clusterQueue": name}, namespace=TEAM))
    await run_job_with(bench, made, name)


async def flavors(bench, size):
    """Only the last of them has quota."""
    names, queue = [bench.name() for _ in range(size)], bench.name()
    made = [manifest(resources.RESOURCE_FLAVOR, n, {"nodeLabels": {"pool": n}}) for n in names]

    def offer(name):
        amounts = {GPU: int(name == names[-1]), "memory": "1Ti"}
        return {
            "name": name,
            "resources": [{"name": key, "nominalQuota": each} for key, each in amounts.items()],
        }

    group = {"coveredResources": [GPU, "memory"], "flavors": [*map(offer, names)]}
    spec = {"namespaceSelector": {}, "resourceGroups": [group]}
    made.append(manifest(resources.CLUSTER_QUEUE, queue, spec))
    made.append(manifest(resources.LOCAL_QUEUE, queue, {"clusterQueue": queue}, namespace=TEAM))
    await run_job_with(bench, made, queue)


async def run_job_with(bench, objects, queue):
    for client in (bench.worker, bench.hub):
        await create_missing(client, objects)
    await bench.run_job({"metadata": {"labels": {labels.QUEUE_NAME: queue}}})
    for client in (bench.hub, bench.worker):
        for each in reversed(objects):
            await client.delete(BY_KIND[each["kind"]].path(*key_of(each)))


CASES = {
    "body": (body, 100_000, 1_000_000),
    "containers": (containers, 100, 1000),
    "variables": (variables, 1000, 10_000),
    "labels": (job_labels, 500, 5000),
    "tolerations": (tolerations, 100, 1000),
    "parallelism": (parallelism, 10_000, 100_000),
    "pod-sets": (pod_sets, 2, 18),
    "group-pods": (group_pods, 100, 1000),
    "lone-pods": (lone_pods, 200, 2000),
    "watchers": (watchers, 100, 1000),
    "selectors": (selectors, 50, 500),
    "queues": (queues, 50, 500),
    "flavors": (flavors, 6, 60),
}
"""Each with its two sizes."""
