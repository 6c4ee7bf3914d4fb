"""A hub, and one real control plane whose simulated nodes are fully reserved by services."""

import json
from contextlib import asynccontextmanager
from functools import partial

from multikueue.agent.core.generated.objects import QUEUE_NAME
from multikueue.model import labels
from multikueue.model.hardware.colocation import NODE_METRICS, POD_METRICS
from multikueue.model.objects import key_of, labels_of, merge_patch
from multikueue.model.quantity import to_amount
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    JOB,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    POD,
    RESOURCE_FLAVOR,
    WORKLOAD_PRIORITY_CLASS,
)
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import ClusterSpec, running_worker
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.nodes.metrics import simulated_metrics
from multikueue.sandbox.nodes.pools import NodePool
from multikueue.sandbox.nodes.script import RUN_SECONDS
from multikueue.sandbox.nodes.usage import PERCENT
from multikueue.sandbox.watching import until_all
from tests.agent.cluster import Cluster
from tests.hub.builders import job, queue

CORES = 32
OPTED_IN = {"tier": "batch"}
LOW, HIGH = "multikueue-low", "multikueue-high"


class Scene:
    def __init__(self, hub, worker, nodes):
        self.hub, self.worker, self.nodes = hub, worker, nodes

    async def submit(self, name, cpu, **constraints):
        await self.hub.client.create(JOB.path("default"), job(name, cpu, **constraints))

    async def load(self, percent):
        """Of the services on every node."""
        notes = {"metadata": {"annotations": {PERCENT["cpu"]: str(percent)}}}
        for name in self.nodes:
            await self.worker.client.patch(POD.path("default", f"web-{name}"), notes)

    async def running(self):
        """The jobs' pods, by job."""
        query = {"fieldSelector": "status.phase=Running", "labelSelector": labels.POD_SET}
        pods = await self.worker.client.items(POD.path("default"), query)
        return {labels_of(pod)["job-name"]: pod for pod in pods}

    async def use(self):
        """Of the nodes' CPU, by `metrics.k8s.io`: each node's share, and the services' of all."""
        nodes = await self.worker.client.items(NODE_METRICS.path())
        pods = await self.worker.client.items(POD_METRICS.path())
        webs = (pod["containers"][0] for pod in pods if key_of(pod)[1].startswith("web-"))
        return [*map(_share, nodes)], sum(map(_share, webs)) / len(nodes)


@asynccontextmanager
async def scene(folder, nodes, notes, colocation, *, spare=0):
    """`notes` annotate the services. A node of `spare` CPUs has none, and lends nothing."""
    pools = [NodePool("web", {"cpu": CORES, "memory": "128Gi"}, nodes)]
    if spare:
        taints = [{"key": "sku", "effect": "NoSchedule"}]
        pools.append(NodePool("spare", {"cpu": spare, "memory": "8Gi"}, taints=taints))
    names = [f"web-{number}" for number in range(nodes)]
    services = [_service(name, notes) for name in names]
    agent = partial(_agent, services, generate={"queue": True}, colocation=colocation)
    config = folder / "hub.yaml"
    config.write_text(json.dumps({"colocationProfiles": [{"labels": OPTED_IN}]}))
    async with (
        running_worker(
            folder / "worker", ClusterSpec("worker", pools, [_main(QUEUE_NAME)]), agent
        ) as worker,
        simulated_metrics(worker.plane),
        launchers.hub(
            folder / "hub", {"worker": worker.plane.kubeconfig}, ["--config", str(config)]
        ) as hub,
    ):
        await create_missing(hub.client, _hub_objects())
        await until_all(hub.client, MULTIKUEUE_CLUSTER, ["worker"], "Active")
        await until_all(worker.client, CLUSTER_QUEUE, [QUEUE_NAME], "Active")
        yield Scene(hub, worker, names)


@asynccontextmanager
async def _agent(services, plane, **settings):
    """Under the role that its chart grants for these settings."""
    await create_missing(plane.client, services)
    cluster = await Cluster.with_account(plane, config=settings)
    async with cluster.agent(**settings) as process:
        yield process


def _service(node, notes):
    container = {"name": "web", "image": "web", "resources": {"requests": {"cpu": CORES}}}
    pod = POD.manifest(f"web-{node}", "default", spec={"nodeName": node, "containers": [container]})
    return merge_patch(pod, {"metadata": {"annotations": {RUN_SECONDS: "infinity"} | notes}})


def _main(cluster_queue):
    return LOCAL_QUEUE.manifest("main", "default", spec={"clusterQueue": cluster_queue})


def _hub_objects():
    return [
        RESOURCE_FLAVOR.manifest("general", spec={}),
        CLUSTER_QUEUE.manifest("all", spec=queue(10_000)),
        _main("all"),
        WORKLOAD_PRIORITY_CLASS.manifest(LOW, value=100),
        WORKLOAD_PRIORITY_CLASS.manifest(HIGH, value=1000),
    ]


def _share(measure):
    return to_amount("cpu", measure["usage"]["cpu"]) / (1000 * CORES)
