"""The objects that the agent generates, and which part of each is its own."""

from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy

from multikueue.admission.quota.tree import Pair
from multikueue.dispatch.onboarding.quotas import resource_groups
from multikueue.model import labels
from multikueue.model.hardware import colocation
from multikueue.model.hardware.node_labels import tolerations_of
from multikueue.model.labels import GENERATED_PREFIX
from multikueue.model.objects import Object, dig, labels_of
from multikueue.model.pods.lent_resources import LENT
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    COHORT,
    RESOURCE_FLAVOR,
    TOPOLOGY,
    WORKLOAD_PRIORITY_CLASS,
    Resource,
)

QUEUE_NAME = labels.GENERATED_QUEUE
TOPOLOGY_NAME = f"{GENERATED_PREFIX}default"

OWNED = {
    RESOURCE_FLAVOR: ("spec",),
    TOPOLOGY: ("spec",),
    WORKLOAD_PRIORITY_CLASS: ("value",),
    CLUSTER_QUEUE: ("spec", "resourceGroups"),
    COHORT: ("spec", "resourceGroups"),
}
"""The rest, such as a queue's stopPolicy or cohort, is the admin's to set."""

_PRIORITIES = {"low": 100, "medium": 500, "high": 1000}
_ANY_NODE = {"kubernetes.io/os": "linux"}  # a flavor that names a Topology must have some label


def is_generated(obj: Object | None) -> bool:
    return labels_of(obj or {}).get(labels.GENERATED) == "true"


def owned_part(resource: Resource, obj: Object) -> object:
    return dig(obj, *OWNED[resource]) or None


def priority_classes() -> Iterator[Object]:
    for word, value in _PRIORITIES.items():
        yield _marked(WORKLOAD_PRIORITY_CLASS, GENERATED_PREFIX + word, value=value)


def topology(levels: Iterable[str]) -> Object:
    return _marked(TOPOLOGY, TOPOLOGY_NAME, spec={"levels": [{"nodeLabel": x} for x in levels]})


def flavor(
    name: str, selector: Mapping[str, str], tolerated: Iterable[str] = (), *, placed: bool = False
) -> Object:
    spec = {
        "nodeLabels": dict(selector or (_ANY_NODE if placed else {})),
        "tolerations": tolerations_of(tolerated),
        "topologyName": placed and TOPOLOGY_NAME,
    }
    return _marked(RESOURCE_FLAVOR, name, spec={field: x for field, x in spec.items() if x})


def selector_of(flavor: Object | None) -> dict[str, str]:
    """As it was given to `flavor`."""
    selector = dig(flavor, "spec", "nodeLabels") or {}
    return {} if selector == _ANY_NODE else selector


def lent_flavors() -> Iterator[Object]:
    """No node has their label. The webhook takes it off a pod, or else that pod never runs."""
    return (
        flavor(name, {labels.COLOCATION: tier}) for tier, name in colocation.LENT_FLAVORS.items()
    )


def queue(amounts: Mapping[Pair, int]) -> Object:
    """All flavors are in one group, so that a pod's CPUs and devices come from the same nodes."""
    flavors, resources = dict.fromkeys(f for f, _ in amounts), {r for _, r in amounts}
    table = {(f, r): amounts.get((f, r), 0) for f in flavors for r in resources}
    spec = {"namespaceSelector": {}, "resourceGroups": resource_groups(table)}
    return _marked(CLUSTER_QUEUE, QUEUE_NAME, spec=spec)


def with_no_loans(queue: Object | None) -> Iterator[Object]:
    """A generated queue that is no longer kept, if it has lent quota, which would never fall."""
    groups = dig(queue, "spec", "resourceGroups") if is_generated(queue) else None
    emptied = deepcopy(groups)
    for flavor in (each for group in emptied or () for each in group["flavors"]):
        for quota in flavor["resources"]:
            if flavor["name"] in colocation.LENT_FLAVORS.values() and quota["name"] in LENT:
                quota["nominalQuota"] = "0"
    if emptied != groups:
        yield _marked(CLUSTER_QUEUE, QUEUE_NAME, spec={"resourceGroups": emptied})


def cohort(amounts: Mapping[Pair, int]) -> Object:
    spec = {"resourceGroups": resource_groups(amounts)}
    return _marked(COHORT, colocation.COHORT_NAME, spec=spec)


def _marked(resource: Resource, name: str, **fields: object) -> Object:
    obj = resource.manifest(name, "", **fields)
    obj["metadata"]["labels"] = {labels.GENERATED: "true"}
    return obj
