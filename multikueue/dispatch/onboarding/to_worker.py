"""`cluster bootstrap`: what a worker needs to match the hub. It changes nothing that is there.

The hub divides the quota among teams. So a new queue on a worker has none of its own, and borrows
from a cohort that holds the worker's capacity. No capacity is then counted twice.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Cohort, Queue
from multikueue.admission.quota.tree import Node, Pair
from multikueue.dispatch.onboarding.gaps import missing_classes, missing_namespaces, routes_to
from multikueue.dispatch.onboarding.nodes import survey
from multikueue.dispatch.onboarding.quotas import resource_groups
from multikueue.dispatch.onboarding.reports import Proposal
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.errors import Problem
from multikueue.model.hardware.colocation import COHORT_NAME
from multikueue.model.labels import GENERATED_QUEUE, HOLDS_NODES, NAMESPACE_NAME
from multikueue.model.objects import Key, Object
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    COHORT,
    LOCAL_QUEUE,
    NAMESPACE,
    PRIORITY_CLASS,
    RESOURCE_FLAVOR,
    Resource,
)
from multikueue.model.selectors import matches

_COHORT = "multikueue"


class _Pool(NamedTuple):
    """What new queues borrow from."""

    cohort: str
    pairs: Iterable[Pair]
    note: str
    objects: tuple[Object, ...] = ()


def needs_nodes(mirror: Mirror) -> bool:
    return _existing_pool(mirror.graph) is None


def bootstrap(world: World, mirror: Mirror, nodes: Iterable[Object]) -> Proposal:
    """`nodes` is read only if `needs_nodes`. Raises a Problem if there is no capacity to offer."""
    graph, local_queues, new_queues = mirror.graph, dict[Key, str](), dict[str, None]()
    for key, ours in routes_to(world, mirror):
        if local := graph.catalog.local_queues.get(key):
            name = local.cluster_queue
        else:
            name = local_queues[key] = _queue_for(graph, key[0], ours.name)
        if name and not (name in graph.queues and graph.queues[name].declared):
            new_queues[name] = None
    pool = (_existing_pool(graph) or _pool_of(nodes, world, mirror)) if new_queues else None
    objects = [
        *map(NAMESPACE.manifest, missing_namespaces(world, mirror)),
        *_classes(missing_classes(world, mirror)),
        *(_queues_in(pool, new_queues) if pool else ()),
        *(
            LOCAL_QUEUE.manifest(name, namespace, spec={"clusterQueue": queue})
            for (namespace, name), queue in local_queues.items()
        ),
    ]
    return Proposal(tuple(objects), (pool.note,) if pool else ())


def _classes(values: Mapping[tuple[Resource, str], int]) -> Iterator[Object]:
    """A pod's class orders the queues. To let it evict pods is for the worker's owner to choose."""
    for (resource, name), value in values.items():
        policy = {"preemptionPolicy": "Never"} if resource is PRIORITY_CLASS else {}
        yield resource.manifest(name, value=value) | policy


def _queue_for(graph: QuotaGraph, namespace: str, ours: str) -> str:
    """Queues that are in no cohort cannot lend, so the largest that is open to it is shared."""
    if ours in graph.queues or _existing_pool(graph):
        return ours
    labels = graph.catalog.namespaces.get(namespace, {NAMESPACE_NAME: namespace})
    queues = graph.queues.values()
    usable = [q for q in queues if q.namespaces is not None and matches(q.namespaces, labels)]
    if largest := _largest(q for q in usable if not q.inactive):
        return largest.name
    # An agent that has only just started has yet to fill its queue.
    return GENERATED_QUEUE if any(q.name == GENERATED_QUEUE for q in usable) else ours


def _existing_pool(graph: QuotaGraph) -> _Pool | None:
    # A flavor behind an admission check, such as for provisioning, must not be had without it.
    queues = (queue for queue in graph.queues.values() if queue.parent and not queue.checks)
    cohorts = (cohort for cohort in graph.cohorts.values() if cohort.name != COHORT_NAME)
    if (model := _largest([*cohorts, *queues])) is None:
        return None
    cohort = model if isinstance(model, Cohort) else model.parent
    assert cohort
    note = f"New ClusterQueues have no quota of their own, and borrow from Cohort {cohort.name}."
    return _Pool(cohort.name, list(model.quotas), note)


def _largest(nodes: Iterable[Queue | Cohort]) -> Node | None:
    def size(node: Node) -> tuple[int, int, str]:
        return len(node.quotas), sum(quota.nominal for quota in node.quotas.values()), node.name

    return max((node for node in nodes if node.quotas), key=size, default=None)


def _pool_of(nodes: Iterable[Object], world: World, mirror: Mirror) -> _Pool:
    if (generated := mirror.graph.queues.get(GENERATED_QUEUE)) and generated.declared:
        advice = "open it to the hub's namespaces and point their LocalQueues at it"
        raise Problem(f"{mirror.name}'s nodes count in its queue {GENERATED_QUEUE}; {advice}")
    flavors, amounts = survey(nodes, world.policy.accelerators, mirror.graph.catalog.flavors)
    if not amounts:
        raise Problem(f"{mirror.name} has no quota to borrow and no usable node; give it a Cohort")
    note = f"Cohort {_COHORT} holds all that the nodes have now. Raise it for pools that autoscale"
    note += ", and lower it by what else runs there."
    cohort = COHORT.manifest(_COHORT, spec={"resourceGroups": resource_groups(amounts)})
    cohort["metadata"]["labels"] = {HOLDS_NODES: "true"}
    return _Pool(_COHORT, list(amounts), note, (*_new_flavors(flavors, mirror), cohort))


def _new_flavors(specs: Mapping[str, Object], mirror: Mirror) -> Iterator[Object]:
    known = mirror.graph.catalog.flavors
    return (RESOURCE_FLAVOR.manifest(n, spec=spec) for n, spec in specs.items() if n not in known)


def _queues_in(pool: _Pool, names: Iterable[str]) -> Iterator[Object]:
    yield from pool.objects
    for name in names:
        groups = resource_groups(dict.fromkeys(pool.pairs, 0))
        spec = {"cohortName": pool.cohort, "namespaceSelector": {}, "resourceGroups": groups}
        yield CLUSTER_QUEUE.manifest(name, spec=spec)
