from multikueue.model.conditions import find_condition
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
    RESOURCE_FLAVOR,
)
from multikueue.sandbox.manifests import create_missing
from tests.support.helm import Helm
from tests.support.names import unique
from tests.support.sandbox_jobs import result_of, simulated_job, submit
from tests.support.waiting import until

IMAGE = {"repository": "registry.invalid/multikueue"}
AGENT_NAMESPACE = "admission"
AGENT_VALUES = {"image": IMAGE, "replicas": 1, "config": {"leaseSeconds": 60}}


async def restricted(plane, namespace):
    """Helm, for a new namespace under the strictest Pod Security Standard."""
    obj = NAMESPACE.manifest(namespace)
    modes = ("enforce", "warn")
    obj["metadata"]["labels"] = {f"pod-security.kubernetes.io/{m}": "restricted" for m in modes}
    await plane.client.create(NAMESPACE.path(), obj)
    return Helm(plane, namespace)


async def new_team(*clients):
    """A namespace with a queue of one CPU, in no cohort, on each of them."""
    name = unique("team")
    flavors = [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 1}]}]
    groups = [{"coveredResources": ["cpu"], "flavors": flavors}]
    only = {"matchLabels": {"kubernetes.io/metadata.name": name}}
    objects = [
        NAMESPACE.manifest(name),
        RESOURCE_FLAVOR.manifest("any", spec={}),
        CLUSTER_QUEUE.manifest(name, spec={"namespaceSelector": only, "resourceGroups": groups}),
        LOCAL_QUEUE.manifest("default", name, spec={"clusterQueue": name}),
    ]
    for client in clients:
        await create_missing(client, objects)
    return name


async def runs_a_job(hub, namespace, **constraints):
    return (
        await result_of(hub, await submit(hub, simulated_job(namespace, **constraints)))
    ).succeeded


async def until_link_says(hub, cluster, words):
    """The message of the worker's `Active` condition, once it has those words."""

    async def says():
        active = find_condition(await hub.get(MULTIKUEUE_CLUSTER.path(name=cluster)), "Active")
        assert active and words in active["message"]
        return active["message"]

    return await until(says)
