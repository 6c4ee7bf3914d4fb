"""The quota graph: one cluster's configuration, or the fleet's, and who holds quota in it."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from multikueue.admission.catalog import Catalog
from multikueue.admission.consumption import Consumption, Record, UsagePolicy
from multikueue.admission.feuds import Feuds
from multikueue.admission.hierarchy import Hierarchy
from multikueue.admission.holders import Holder, Tally, WorkloadId
from multikueue.admission.priorities import Priorities
from multikueue.admission.queues import Cohort, Queue
from multikueue.admission.reasons import Barred
from multikueue.admission.topology.layout import Layout
from multikueue.admission.topology.terrain import Terrain
from multikueue.admission.tree import Node, Pair, Usage
from multikueue.model import resources
from multikueue.model.conditions import is_true
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.kueue.queues import ClusterQueueSpec, CohortSpec
from multikueue.model.objects import Key, Object, dig, labels_of
from multikueue.model.resources import Resource

Strategy = Literal["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
BOTH_STRATEGIES: tuple[Strategy, ...] = ("LessThanOrEqualToFinalShare", "LessThanInitialShare")

_PRIORITY_CLASSES = (resources.WORKLOAD_PRIORITY_CLASS, resources.PRIORITY_CLASS)
_SHAPING_THE_TREE = (
    resources.RESOURCE_FLAVOR,
    resources.TOPOLOGY,
    resources.ADMISSION_CHECK,
    resources.COHORT,
    resources.CLUSTER_QUEUE,
)
CONFIGURATION = (resources.NAMESPACE, *_PRIORITY_CLASSES, *_SHAPING_THE_TREE, resources.LOCAL_QUEUE)
"""The resources that `QuotaGraph.apply` takes."""


class QuotaGraph:
    """Edits are cheap: the trees are compiled when they are next asked about.

    So do not keep a Queue across an `apply`. Ask `route` or `queues` for it again.
    """

    def __init__(
        self,
        *,
        fair_sharing: bool = False,
        strategies: tuple[Strategy, ...] = BOTH_STRATEGIES,
        usage_policy: UsagePolicy | None = None,
        heeds_topology: bool = False,
        terrain: Terrain | None = None,
    ):
        """To heed topology is to match requests with flavors. With a `terrain`, pods are placed."""
        self.terrain = terrain
        self._heeds_topology = heeds_topology or terrain is not None
        self._roots_on_terrain: dict[Node, None] = {}
        self._has_more_terrain = False
        self.fair_sharing = fair_sharing
        self.strategies = strategies
        self.consumption = Consumption(usage_policy) if usage_policy else None
        self.catalog = Catalog()
        self.priorities = Priorities()
        self.holders: dict[WorkloadId, Holder] = {}
        self.local_tallies: dict[Key, Tally] = {}
        self.feuds: defaultdict[Node, Feuds] = defaultdict(Feuds)  # by root
        self.revision = 0
        """Counts the changes of configuration."""
        self.stale_statuses: dict[tuple[Resource, Key], None] = {}
        self._hierarchy = Hierarchy()
        self._essences: dict[tuple[Resource, Key], bytes] = {}
        self._routes: dict[Key, Queue] = {}
        self._wakes: dict[Node, bool] = {}
        self._newcomers: dict[Queue, int] = {}
        self._by_priority: Counter[int] = Counter()  # of the holders
        self._spare: dict[Pair, int] | None = None  # counted only once someone has asked
        self._compiled = True

    def apply(self, resource: Resource, key: Key, obj: Object | None) -> bool:
        """Take in an object, or its deletion. Returns whether anything changed that matters here.

        An object that cannot be read counts as absent, and the reasons that name it say why.
        """
        essence = None if obj is None else _essence(resource, obj)
        if essence == self._essences.get((resource, key)):
            return False
        if essence is None:
            del self._essences[resource, key]
        else:
            self._essences[resource, key] = essence
        self.catalog.unreadable.pop((resource, key), None)
        try:
            self._configure(resource, key, obj)
        except FieldError as error:
            self._configure(resource, key, None)
            self.catalog.unreadable[resource, key] = str(error)
        self.revision += 1
        self._spare = None if resource in _SHAPING_THE_TREE else self._spare
        self._routes.clear()
        self._compiled &= resource not in _SHAPING_THE_TREE
        return True

    @property
    def queues(self) -> Mapping[str, Queue]:
        """Those that are not `declared` are here only because they still have holders."""
        self._compile()
        return self._hierarchy.queues

    @property
    def cohorts(self) -> Mapping[str, Cohort]:
        self._compile()
        return self._hierarchy.cohorts

    @property
    def roots_on_terrain(self) -> Mapping[Node, None]:
        """The trees that have a flavor with a topology, and so may compete for the same nodes."""
        self._compile()
        return self._roots_on_terrain

    def layout(self, flavor: str) -> Layout | None:
        levels = self.catalog.levels_of(flavor)
        if not (self.terrain and levels):
            return None
        return self.terrain.layout(self.catalog.flavors[flavor], levels)

    def terrain_changed(self) -> None:
        """Its nodes may have more room."""
        self._has_more_terrain = True

    def route(self, local_queue: Key) -> Queue | Barred:
        """The ClusterQueue that may admit a namespace's workloads sent to this LocalQueue."""
        if (known := self._routes.get(local_queue)) is not None:
            return known
        queue = self.follow(local_queue)
        if isinstance(queue, Barred):
            return queue
        if unselected := self.catalog.why_unselected(local_queue[0], queue):
            return unselected
        self._routes[local_queue] = queue
        return queue

    def follow(self, local_queue: Key) -> Queue | Barred:
        """As `route`, whatever the ClusterQueue's namespace selector says."""
        self._compile()
        return self.catalog.follow(local_queue, self._hierarchy.queues)

    def check_cohort(self, cohort: Object) -> None:
        """Raises FieldError, with the cycle spelled out, if this Cohort would close one."""
        name, parent = cohort["metadata"]["name"], dig(cohort, "spec", "parentName")
        if parent and (cycle := self._hierarchy.cycle_with(name, parent)):
            raise FieldError("spec.parentName", f"would close a cycle: {' -> '.join(cycle)}")

    def hold(self, holder: Holder) -> None:
        """Charge a holder, in place of any of the same key. No limit is checked."""
        old = self.holders.get(holder.key)
        if old == holder:
            return
        if old is not None:
            self._count(old, -1)
            self._has_more_terrain |= _is_smaller(holder.footprint, old.footprint)
            if _may_make_room(old, holder):
                self._wakes[self._hierarchy.queue(old.queue)] = True
        self.holders[holder.key] = holder
        self._count(holder, 1)
        queue = self._hierarchy.queue(holder.queue)
        if queue.can_preempt and (old is None or old.usage != holder.usage):
            self._newcomers[queue] = min(
                holder.priority, self._newcomers.get(queue, holder.priority)
            )

    def release(self, key: WorkloadId) -> Holder | None:
        holder = self.holders.pop(key, None)
        if holder is not None:
            self._count(holder, -1)
            self._has_more_terrain |= bool(holder.footprint)
            queue = self._hierarchy.queue(holder.queue)
            self._wakes.setdefault(queue, False)
            if not holder.evicted:
                self.feuds.pop(queue.root, None)
        return holder

    def note_freed(self, queue: Queue) -> None:
        """As after a release there, of quota that was kept and never held."""
        self._wakes.setdefault(queue, False)

    def resize(self, key: WorkloadId, usage: Usage) -> None:
        self.hold(replace(self.holders[key], usage=usage))

    def mark_admitted(self, key: WorkloadId, admitted: bool = True) -> None:
        self.hold(replace(self.holders[key], admitted=admitted))

    def mark_evicted(self, key: WorkloadId, evicted: bool = True) -> None:
        self.hold(replace(self.holders[key], evicted=evicted))

    def usage_score(self, local_queue: Key, queue: Queue) -> float:
        """What a LocalQueue has lately consumed, if `queue` orders by that, and otherwise 0."""
        if self.consumption is None or not queue.orders_by_usage:
            return 0.0
        local = self.catalog.local_queues.get(local_queue)
        return self.consumption.score(local_queue, local.weight if local else 1.0)

    @property
    def spare(self) -> Mapping[Pair, int]:
        """The quota that no one holds, which is at least what any one queue could be given.

        It stays up to date until the next `apply`. Under the flavor "" is the sum of all flavors.
        """
        self._compile()
        if self._spare is None:
            self._spare = {}
            for account in (x for node in self._hierarchy.nodes() for x in node.accounts.items()):
                self._add_spare(account[0], account[1].spare())
        return self._spare

    @property
    def lowest_priority(self) -> float:
        """Of any holder."""
        return min(self._by_priority, default=math.inf)

    def take_newcomers(self) -> dict[Queue, int]:
        """The queues that may have new victims, each with the lowest priority among those."""
        newcomers, self._newcomers = self._newcomers, {}
        return newcomers

    def take_wakes(self) -> dict[Node, bool]:
        """The nodes whose trees may have more room, each with whether a release is not all."""
        self._compile()
        wakes, self._wakes = self._wakes, {}
        if self._has_more_terrain:
            self._has_more_terrain = False
            return dict.fromkeys(self._roots_on_terrain, False) | wakes
        return wakes

    def _configure(self, resource: Resource, key: Key, obj: Object | None) -> None:
        spec = dig(obj, "spec") or {}
        if resource is resources.CLUSTER_QUEUE:
            queue = self._hierarchy.queue(key[1])
            self._note_reconfigured(queue)
            terminating = bool(dig(obj, "metadata", "deletionTimestamp"))
            typed = None if obj is None else decode(spec, ClusterQueueSpec, "spec")
            queue.configure(typed, terminating=terminating)
        elif resource is resources.COHORT:
            cohort = self._hierarchy.cohort(key[1])
            self._note_reconfigured(cohort)
            cohort.configure(None if obj is None else decode(spec, CohortSpec, "spec"))
        elif resource in _PRIORITY_CLASSES:
            self.priorities.apply(resource, key[1], obj)
        elif obj is None:
            self.catalog.remove(resource, key)
        else:
            self.catalog.add(resource, key, obj)
        if resource is resources.RESOURCE_FLAVOR:
            users = (q for q in self._hierarchy.queues.values() if key[1] in q.flavors)
            self._wakes.update(dict.fromkeys(users, True))
        elif resource is resources.LOCAL_QUEUE:
            self.stale_statuses[resource, key] = None
            self._recall_consumption(key, obj)

    def _note_reconfigured(self, node: Node) -> None:
        self._wakes[node] = self._wakes[node.root] = True  # it may be about to leave that tree
        self._note_status(node)

    def _note_status(self, node: Node) -> None:
        resource = resources.CLUSTER_QUEUE if isinstance(node, Queue) else resources.COHORT
        self.stale_statuses[resource, ("", node.name)] = None

    def _recall_consumption(self, key: Key, local_queue: Object | None) -> None:
        """Its status carries the history over a restart."""
        if self.consumption is None:
            return
        if local_queue is None:
            self.consumption.records.pop(key, None)
        elif saved := dig(local_queue, "status", "fairSharing", "admissionFairSharingStatus"):
            self.consumption.records.setdefault(key, Record.from_status(saved))

    def _count(self, holder: Holder, sign: int) -> None:
        if holder.queue not in self._hierarchy.queues:
            self._compiled = False
        queue = self._hierarchy.queue(holder.queue)
        self._count_spare(queue, holder.usage, -1)
        (queue.add if sign > 0 else queue.remove)(holder)
        self._count_spare(queue, holder.usage, 1)
        self._by_priority[holder.priority] += sign
        if not self._by_priority[holder.priority]:
            del self._by_priority[holder.priority]
        if holder.footprint and self.terrain:
            self.terrain.booked.charge(holder.footprint, sign)
        tally = self.local_tallies.get(holder.local_queue) or Tally()
        tally.count(holder, sign)
        if tally.reserving:
            self.local_tallies[holder.local_queue] = tally
        else:
            del self.local_tallies[holder.local_queue]
        if holder.local_queue in self.catalog.local_queues:
            self.stale_statuses[resources.LOCAL_QUEUE, holder.local_queue] = None
        for node in queue.path() if self.fair_sharing else (queue,):
            self._note_status(node)

    def _count_spare(self, queue: Queue, usage: Usage, sign: int) -> None:
        for pair in usage if self._spare is not None else ():
            self._add_spare(pair, sign * sum(node.account(pair).spare() for node in queue.path()))

    def _add_spare(self, pair: Pair, amount: int) -> None:
        assert self._spare is not None
        for key in (pair, ("", pair[1])):
            self._spare[key] = self._spare.get(key, 0) + amount

    def _compile(self) -> None:
        if self._compiled:
            return
        self._compiled = True
        self.feuds.clear()
        self._note_shares()
        self._hierarchy.link()
        self._note_shares()
        for queue in self._hierarchy.queues.values():
            inactive = self.catalog.why_inactive(queue)
            if inactive != queue.inactive:
                queue.inactive = inactive
                self._note_reconfigured(queue)
        self._hierarchy.measure_heights()
        if self._heeds_topology:
            self._note_topologies()
        for key, local in self.catalog.local_queues.items():
            if (resources.CLUSTER_QUEUE, ("", local.cluster_queue)) in self.stale_statuses:
                self.stale_statuses[resources.LOCAL_QUEUE, key] = None
        self._wakes = {
            node: self._wakes[node] for node in self._hierarchy.nodes() if node in self._wakes
        }

    def _note_topologies(self) -> None:
        self._roots_on_terrain = {}
        for queue in self._hierarchy.queues.values():
            levels = {name: its for name in queue.flavors if (its := self.catalog.levels_of(name))}
            if levels != queue.levels:
                self._note_reconfigured(queue)
            queue.heeds_topology, queue.levels = True, levels
            if levels and self.terrain:
                self._roots_on_terrain[queue.root] = None

    def _note_shares(self) -> None:
        """A borrower's share depends on every quota in its tree."""
        if self.fair_sharing:
            for node in self._hierarchy.nodes():
                if node.overdrawn:
                    self._note_status(node)


def _essence(resource: Resource, obj: Object) -> bytes:
    """All that admission reads of an object."""
    match resource:
        case resources.NAMESPACE:
            essence: object = labels_of(obj)
        case resources.ADMISSION_CHECK:
            essence = obj.get("spec"), is_true(obj, "Active")
        case resources.WORKLOAD_PRIORITY_CLASS | resources.PRIORITY_CLASS:
            essence = obj.get("value"), obj.get("globalDefault")
        case _:
            essence = obj.get("spec"), dig(obj, "metadata", "deletionTimestamp")
    return msgspec.json.encode(essence, order="sorted")


def _may_make_room(old: Holder, new: Holder) -> bool:
    return (
        (old.queue, old.priority) != (new.queue, new.priority)
        or old.evicted > new.evicted
        or _is_smaller(new.usage, old.usage)
    )


def _is_smaller(new: Usage, old: Usage) -> bool:
    return any(new.get(pair, 0) < amount for pair, amount in old.items())
