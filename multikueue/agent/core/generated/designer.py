"""What the generated objects should now be, given the nodes and what exists already."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from multikueue.admission.nodes import Node
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Pair
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.generated import fitting, objects
from multikueue.agent.core.generated.levels import gaps, usual_levels
from multikueue.agent.core.generated.objects import QUEUE_NAME, TOPOLOGY_NAME, is_generated
from multikueue.agent.core.generated.ratchet import Ratchet
from multikueue.agent.core.generated.settings import Generate
from multikueue.agent.core.generated.sorting import CPU, NodeKind, Notice, Sorter, notice
from multikueue.agent.core.residents import Reserved
from multikueue.model.hardware.capacity import capacity_of
from multikueue.model.hardware.colocation import LENT_FLAVORS, LENT_NAMES
from multikueue.model.hardware.node_labels import lasting_taints
from multikueue.model.kueue.setup import MOST_TOLERATIONS
from multikueue.model.labels import GENERATED_PREFIX, HOLDS_NODES
from multikueue.model.objects import Object, dig, key_of, labels_of
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, RESOURCE_FLAVOR, TOPOLOGY, Resource

_UNCOUNTED = {"pods", *LENT_NAMES.values()}
_STORAGE = "ephemeral-storage"
_COUNTED = (
    "count in Cohort {}, so " + QUEUE_NAME + " has no quota for them. To use that queue, delete the"
    " Cohort, its ClusterQueues and their LocalQueues, and run `cluster add --bootstrap` again"
)


@dataclass
class Design:
    objects: list[Object] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    due: float | None = None
    """When it will change, if nothing else does."""
    awaits_holders: bool = False
    """Whether some flavor has no nodes, and so may go when a Workload ends."""


class Designer:
    def __init__(
        self, settings: Generate, graph: QuotaGraph, caches: Mapping[Resource, Cache]
    ) -> None:
        self._settings = settings
        self._graph = graph
        self._caches = caches
        self._sorter = Sorter(settings)
        self._ratchet: Ratchet | None = None
        self._missed_since: dict[str, float] = {}

    def design(
        self, nodes: Mapping[str, Node], reserved: Reserved, lent: Mapping[Pair, int], now: float
    ) -> Design:
        """`lent` is colocation's quota."""
        kinds, notices = self._kinds(nodes, now)
        names = self._names(kinds)
        members = {name: kinds[kind] for kind, name in names.items()}
        flavors = [self._flavor(name, dict(k.labels), kinds[k]) for k, name in names.items()]
        flavors += self._lingering(members, now)
        design = Design([*objects.priority_classes(), *flavors], notices)
        self._add_topology(design, [node for each in kinds.values() for node in each])
        ends = [
            self._sorter.due,
            *(at + self._settings.grace for at in self._missed_since.values()),
        ]
        if self._settings.queue and (cohort := self._cohort_of_the_nodes()):
            self._ratchet = None
            self._add_queue(design, dict(lent), members)
            design.notices += [notice(sorted(nodes), _COUNTED.format(cohort))] if nodes else []
        elif self._settings.queue:
            ratchet = self._ratchet = self._ratchet or Ratchet(self._settings.grace, self._quota())
            ratchet.follow(_measured(members, reserved), now)
            self._add_queue(design, _quotas(ratchet, flavors, lent), members)
            ends.append(ratchet.due)
        design.due = min((at for at in ends if at is not None and at > now), default=None)
        design.awaits_holders = bool(self._missed_since)
        return design

    def _kinds(
        self, nodes: Mapping[str, Node], now: float
    ) -> tuple[dict[NodeKind, list[Node]], list[Notice]]:
        """The nodes that count, and why others do not."""
        kinds, notices = {}, []
        for kind, alike in self._sorter.sort(nodes, now).items():
            kept, about_the_rest = fitting.tolerable(alike)
            notices += about_the_rest
            if kept:
                kinds[kind] = kept
        return kinds, [*self._sorter.notices(nodes), *notices]

    def _names(self, kinds: Mapping[NodeKind, object]) -> dict[NodeKind, str]:
        """A kind keeps the name that it has. A plain one that is taken gives way to a digest's."""
        names: dict[NodeKind, str] = {}
        for kind in sorted(kinds):
            plain = GENERATED_PREFIX + kind.stem
            exact = f"{plain}-{hashlib.sha256(repr(kind.labels).encode()).hexdigest()[:6]}"
            found = self._existing(RESOURCE_FLAVOR, plain)
            is_its = is_generated(found) and objects.selector_of(found) == dict(kind.labels)
            is_free = not (found or self._existing(RESOURCE_FLAVOR, exact))
            is_free &= plain not in (*names.values(), *LENT_FLAVORS.values())
            names[kind] = plain if is_its or is_free else exact
        return names

    def _flavor(self, name: str, selector: dict[str, str], nodes: list[Node]) -> Object:
        """It keeps what tolerations it has room for, since tainted nodes may only be away."""
        had = dig(self._existing(RESOURCE_FLAVOR, name), "spec", "tolerations") or ()
        keys = lasting_taints(taint for node in nodes for taint in node.taints)
        away = sorted({each["key"] for each in had if "key" in each} - keys)
        keys.update(away[: MOST_TOLERATIONS - len(keys)])
        return objects.flavor(name, selector, keys, placed=self._settings.topology_aware)

    def _lingering(self, present: Mapping[str, object], now: float) -> Iterator[Object]:
        """The flavors with no nodes, until their grace is over and no Workload has them."""
        before, self._missed_since = self._missed_since, {}
        for (_, name), flavor in self._caches[RESOURCE_FLAVOR].objects.items():
            if name in present or name in LENT_FLAVORS.values() or not is_generated(flavor):
                continue
            self._missed_since[name] = since = before.get(name, now)
            if now < since + self._settings.grace or is_held(self._graph, name):
                yield self._flavor(name, objects.selector_of(flavor), [])

    def _add_topology(self, design: Design, nodes: list[Node]) -> None:
        """Its levels cannot be changed, so unless they are set, the first choice stands."""
        existing, levels = self._existing(TOPOLOGY, TOPOLOGY_NAME), self._settings.topology_levels
        if existing and not levels:
            levels = tuple(level["nodeLabel"] for level in existing["spec"]["levels"])
        if levels or nodes:
            levels = levels or usual_levels(nodes)
            design.objects.insert(0, objects.topology(levels))
            design.notices += gaps(TOPOLOGY_NAME, levels, nodes)

    def _add_queue(
        self, design: Design, quotas: dict[Pair, int], members: Mapping[str, list[Node]]
    ) -> None:
        kept = fitting.in_one_group(quotas, {resource for _, resource in self._quota()})
        design.objects.append(objects.queue(kept))
        design.notices += fitting.omissions([pair for pair in quotas if pair not in kept], members)

    def _cohort_of_the_nodes(self) -> str | None:
        """One that `cluster bootstrap` made before there was a generated queue."""
        cohorts = self._caches[COHORT].objects.items()
        return min((key[1] for key, obj in cohorts if HOLDS_NODES in labels_of(obj)), default=None)

    def _quota(self) -> dict[Pair, int]:
        """As it is stored, perhaps by an earlier leader."""
        queue = self._graph.queues.get(QUEUE_NAME)
        if queue is None or not is_generated(self._existing(CLUSTER_QUEUE, QUEUE_NAME)):
            return {}
        return {pair: quota.nominal for pair, quota in queue.quotas.items()}

    def _existing(self, resource: Resource, name: str) -> Object | None:
        return self._caches[resource].objects.get(("", name))


def is_held(graph: QuotaGraph, flavor: str) -> bool:
    tallies = (queue.tally.reserved_usage for queue in graph.queues.values())
    return any(name == flavor for usage in tallies for name, _ in usage)


def _measured(members: Mapping[str, list[Node]], reserved: Reserved) -> Counter[Pair]:
    amounts = Counter[Pair]()
    for flavor, nodes in members.items():
        for node in nodes:
            for resource, amount in node.allocatable.items():
                if amount and resource not in _UNCOUNTED:
                    amounts[flavor, resource] += max(0, amount - reserved[node.name, resource])
    return amounts


def _quotas(ratchet: Ratchet, flavors: list[Object], lent: Mapping[Pair, int]) -> dict[Pair, int]:
    """In the order in which a job is to try them: lent, CPU and then accelerators, spot last."""

    def order(flavor: Object) -> tuple[bool, bool, bool, str]:
        name, selector = key_of(flavor)[1], objects.selector_of(flavor)
        has_devices = not name.startswith(GENERATED_PREFIX + CPU)
        return has_devices, capacity_of(selector) == "spot", has_devices and not selector, name

    places = {key_of(each)[1]: place for place, each in enumerate(sorted(flavors, key=order))}
    for name in {name for name, _ in ratchet.amounts} - places.keys():
        ratchet.forget(name)
    own = dict(sorted(ratchet.amounts.items(), key=lambda each: places[each[0][0]]))
    # No disk is lent, and a job that asks for some must not be kept from lent CPUs by that.
    storage = sum(amount for (_, resource), amount in own.items() if resource == _STORAGE)
    return {**lent, **{(name, _STORAGE): storage for name, _ in lent if storage}, **own}
