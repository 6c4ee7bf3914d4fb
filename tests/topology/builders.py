"""Small builders for nodes, topologies and the workloads that ask for them."""

from multikueue.model.labels import HOSTNAME
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    NODE,
    POD,
    RESOURCE_FLAVOR,
    TOPOLOGY,
    WORKLOAD,
)
from tests.agent.builders import GPU, template

ZONE, BLOCK, RACK, POOL = (f"example.com/{name}" for name in ("zone", "block", "rack", "pool"))
NAMESPACE = "ml"


def node(name, gpus=8, labels=None, *, cpu=64, pods=110, ready=True, **spec):
    room = {GPU: str(gpus), "cpu": str(cpu), "pods": str(pods)}
    status = {"allocatable": room, "conditions": [{"type": "Ready", "status": str(ready)}]}
    built = NODE.manifest(name, spec=spec, status=status)
    built["metadata"]["labels"] = {HOSTNAME: name, POOL: "gpu"} | (labels or {})
    return built


def racks(**sizes):
    """`racks(a=2)` is the nodes a0 and a1, in rack a."""
    return [node(f"{rack}{i}", 8, {RACK: rack}) for rack, n in sizes.items() for i in range(n)]


def topology(name="racks", levels=(RACK, HOSTNAME)):
    return TOPOLOGY.manifest(name, spec={"levels": [{"nodeLabel": level} for level in levels]})


def flavor(name="gpu", topology="racks", labels=None, **spec):
    spec |= {"nodeLabels": labels or {POOL: "gpu"}} | (
        {"topologyName": topology} if topology else {}
    )
    return RESOURCE_FLAVOR.manifest(name, spec=spec)


def queue(name="main", flavors=("gpu",), gpus=1000, namespace=NAMESPACE, **spec):
    """A ClusterQueue and a LocalQueue of one name."""
    quotas = [{"name": GPU, "nominalQuota": gpus}, {"name": "cpu", "nominalQuota": 100_000}]
    listed = [{"name": each, "resources": quotas} for each in flavors]
    groups = [{"coveredResources": [GPU, "cpu"], "flavors": listed}]
    return [
        CLUSTER_QUEUE.manifest(
            name, spec={"namespaceSelector": {}, "resourceGroups": groups} | spec
        ),
        LOCAL_QUEUE.manifest(name, namespace, spec={"clusterQueue": name}),
    ]


def pod_set(count=1, gpus=8, name="main", *, cpu=0, pod=None, **request):
    """`request` has the fields of its `topologyRequest`."""
    built = {"name": name, "count": count, "template": template(gpus, **pod or {})}
    if cpu:
        built["template"]["spec"]["containers"][0]["resources"]["requests"] = {"cpu": str(cpu)}
    return built | ({"topologyRequest": request} if request else {})


def workload(name, *pod_sets, queue="main", namespace=NAMESPACE, priority=0):
    spec = {"queueName": queue, "podSets": list(pod_sets), "priority": priority}
    return WORKLOAD.manifest(name, namespace, spec=spec)


def bound_pod(name, host, gpus, namespace=NAMESPACE):
    """One that no queue knows of."""
    return POD.manifest(name, namespace, **template(gpus, nodeName=host))
