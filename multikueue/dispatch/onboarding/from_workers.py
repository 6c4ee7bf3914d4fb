"""`cluster import`: hub queues with the sum of the workers' quota, each amount counted once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Node, Pair
from multikueue.dispatch.onboarding.quotas import GENERAL, flavor_name, resource_groups
from multikueue.dispatch.onboarding.reports import Proposal
from multikueue.dispatch.placement.flavors import hardware_of, is_filler
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model import resources
from multikueue.model.hardware.accelerators import PORTABLE_LABEL
from multikueue.model.hardware.node_labels import TPU_TOPOLOGY
from multikueue.model.objects import Key, Object
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, Resource

_NOTE = "Limits, weights and preemption policies are not carried over."


def imported(world: World, mirrors: Iterable[Mirror], *, everything: bool) -> Proposal:
    """Only what the hub lacks. With `everything`, also the queues and cohorts that it has."""
    merger = _Merger(world)
    for mirror in mirrors:
        merger.add(mirror)
    objects = (*merger.surroundings(), *merger.tenants(everything), *merger.local_queues())
    return Proposal(objects, (_NOTE,) if objects else ())


class _Merger:
    def __init__(self, world: World) -> None:
        self._world = world
        self._hub = world.graph
        self._routes = {k: each.cluster_queue for k, each in self._hub.catalog.local_queues.items()}
        self._flavors: dict[str, Object] = {}
        self._classes: dict[str, int] = {}
        self._quotas: defaultdict[tuple[Resource, str], Counter[Pair]] = defaultdict(Counter)
        self._parents: dict[tuple[Resource, str], str | None] = {}

    def add(self, mirror: Mirror) -> None:
        names = self._hub_names(mirror)
        for cohort in mirror.graph.cohorts.values():
            self._take((COHORT, cohort.name), cohort, self._amounts(mirror, cohort))
        for queue in mirror.graph.queues.values():
            if name := names.get(queue.name):
                self._take((CLUSTER_QUEUE, name), queue, self._amounts(mirror, queue))
            elif queue.parent:  # no team of the hub's is in it, but they may borrow from it
                lent = self._amounts(mirror, queue, lent=True)
                self._quotas[COHORT, queue.parent.name].update(lent)
        ours = _reversed(mirror.settings.priority_class_names)
        for (resource, name), value in mirror.graph.priorities.values.items():
            if resource is resources.WORKLOAD_PRIORITY_CLASS:
                self._classes.setdefault(ours.get(name, name), value)

    def surroundings(self) -> Iterator[Object]:
        catalog, kind = self._hub.catalog, resources.WORKLOAD_PRIORITY_CLASS
        namespaces = {namespace for namespace, _ in self._routes} - catalog.namespaces.keys()
        yield from map(resources.NAMESPACE.manifest, sorted(namespaces))
        for name, value in sorted(self._classes.items()):
            if (kind, name) not in self._hub.priorities.values:
                yield kind.manifest(name, value=value)
        for name in sorted(self._flavors.keys() - catalog.flavors.keys()):
            yield resources.RESOURCE_FLAVOR.manifest(name, spec=self._flavors[name])

    def tenants(self, everything: bool) -> Iterator[Object]:
        for resource, name in sorted(self._parents, key=lambda key: (key[0] is not COHORT, key[1])):
            if everything or not _has(self._hub, resource, name):
                spec: Object = {} if resource is COHORT else {"namespaceSelector": {}}
                if parent := self._parents[resource, name]:
                    spec["parentName" if resource is COHORT else "cohortName"] = parent
                if groups := resource_groups(dict(sorted(self._quotas[resource, name].items()))):
                    spec["resourceGroups"] = groups
                yield resource.manifest(name, spec=spec)

    def local_queues(self) -> Iterator[Object]:
        for namespace, name in sorted(self._routes.keys() - self._hub.catalog.local_queues.keys()):
            spec = {"clusterQueue": self._routes[namespace, name]}
            yield resources.LOCAL_QUEUE.manifest(name, namespace, spec=spec)

    def _hub_names(self, mirror: Mirror) -> dict[str, str]:
        """Of its ClusterQueues. Those behind one LocalQueue are one, whatever each is called."""
        ours, graph, names = _reversed(mirror.settings.queue_names), mirror.graph, dict[str, str]()
        leads: dict[Key, str] = {
            (namespace, ours.get(name, name)): local.cluster_queue
            for (namespace, name), local in sorted(graph.catalog.local_queues.items())
            if _has(graph, CLUSTER_QUEUE, local.cluster_queue)
        }
        for key in sorted(leads, key=lambda key: key not in self._routes):
            name = self._routes.setdefault(key, names.get(leads[key], leads[key]))
            names.setdefault(leads[key], name)
        return names

    def _take(self, key: tuple[Resource, str], node: Node, amounts: Counter[Pair]) -> None:
        self._quotas[key].update(amounts)
        self._parents[key] = self._parents.get(key) or node.parent_name

    def _amounts(self, mirror: Mirror, node: Node, *, lent: bool = False) -> Counter[Pair]:
        """By the hub's flavors, which stand for an accelerator on any cloud."""
        amounts = Counter[Pair]()
        for (theirs, resource), quota in node.quotas.items():
            flavor = mirror.graph.catalog.flavors.get(theirs)
            if flavor is None or resource == "pods" or is_filler(mirror.graph, (theirs, resource)):
                continue
            model = hardware_of(flavor, mirror.settings, self._world.policy).model
            name, labels = flavor_name(resource, model, flavor.labels), {}
            if model and name != GENERAL:
                topology = {
                    key: flavor.labels[key] for key in flavor.labels.keys() & {TPU_TOPOLOGY}
                }
                labels = {PORTABLE_LABEL: model} | topology
            self._flavors[name] = {"nodeLabels": labels} if labels else {}
            is_limited = lent and quota.lending_limit is not None
            amounts[name, resource] += (quota.lending_limit or 0) if is_limited else quota.nominal
        return amounts


def _has(graph: QuotaGraph, resource: Resource, name: str) -> bool:
    node = graph.cohorts.get(name) if resource is COHORT else graph.queues.get(name)
    return node is not None and node.declared


def _reversed(names: Mapping[str, str]) -> dict[str, str]:
    return {theirs: ours for ours, theirs in names.items()}
