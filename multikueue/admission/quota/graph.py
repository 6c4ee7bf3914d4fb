"""The quota graph: one cluster's configuration, or the fleet's, and who holds quota in it."""

from functools import cached_property
from typing import Literal

import msgspec

from multikueue.admission.quota.consumption import Consumption, Record, UsagePolicy
from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.ledger import Ledger
from multikueue.admission.quota.priorities import Priorities
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.terrain import Terrain
from multikueue.admission.reasons import Barred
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
_NAMED_BY_QUEUES = (resources.RESOURCE_FLAVOR, resources.TOPOLOGY, resources.ADMISSION_CHECK)
_SHAPING_THE_TREE = (*_NAMED_BY_QUEUES, resources.COHORT, resources.CLUSTER_QUEUE)
CONFIGURATION = (resources.NAMESPACE, *_PRIORITY_CLASSES, *_SHAPING_THE_TREE, resources.LOCAL_QUEUE)
"""The resources that `QuotaGraph.apply` takes."""


class QuotaGraph(Ledger):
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
        super().__init__(fair_sharing=fair_sharing, heeds_topology=heeds_topology, terrain=terrain)
        self.strategies = strategies
        self.consumption = Consumption(usage_policy) if usage_policy else None
        self.priorities = Priorities()
        self.revision = 0
        """Counts the changes of configuration."""
        self._essences: dict[tuple[Resource, Key], bytes] = {}
        self._routes: dict[Key, Queue] = {}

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
        vars(self).pop("has_preemption", None)
        if resource in _NAMED_BY_QUEUES:
            self._compiler.edit_all()
        return True

    @cached_property
    def has_preemption(self) -> bool:
        return any(queue.can_preempt for queue in self.queues.values())

    def layout(self, flavor: str) -> Layout | None:
        levels = self.catalog.levels_of(flavor)
        if not (self.terrain and levels):
            return None
        return self.terrain.layout(self.catalog.flavors[flavor], levels)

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

    def usage_score(self, local_queue: Key, queue: Queue) -> float:
        """What a LocalQueue has lately consumed, if `queue` orders by that, and otherwise 0."""
        if self.consumption is None or not queue.orders_by_usage:
            return 0.0
        local = self.catalog.local_queues.get(local_queue)
        return self.consumption.score(local_queue, local.weight if local else 1.0)

    def _configure(self, resource: Resource, key: Key, obj: Object | None) -> None:
        spec = dig(obj, "spec") or {}
        if resource is resources.CLUSTER_QUEUE:
            queue = self._compiler.edit_queue(key[1])
            terminating = bool(dig(obj, "metadata", "deletionTimestamp"))
            typed = None if obj is None else decode(spec, ClusterQueueSpec, "spec")
            queue.configure(typed, terminating=terminating)
        elif resource is resources.COHORT:
            cohort = None if obj is None else decode(spec, CohortSpec, "spec")
            self._compiler.edit_cohort(key[1], cohort)
        elif resource in _PRIORITY_CLASSES:
            self.priorities.apply(resource, key[1], obj)
        elif obj is None:
            self.catalog.remove(resource, key)
        else:
            self.catalog.add(resource, key, obj)
        if resource is resources.RESOURCE_FLAVOR:
            users = (q for q in self._hierarchy.queues.values() if key[1] in q.flavors)
            self._compiler.wakes.update(dict.fromkeys(users, True))
        elif resource is resources.LOCAL_QUEUE:
            self.stale_statuses[resource, key] = None
            self._recall_consumption(key, obj)

    def _recall_consumption(self, key: Key, local_queue: Object | None) -> None:
        """Its status carries the history over a restart."""
        if self.consumption is None:
            return
        if local_queue is None:
            self.consumption.records.pop(key, None)
        elif saved := dig(local_queue, "status", "fairSharing", "admissionFairSharingStatus"):
            self.consumption.records.setdefault(key, Record.from_status(saved))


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
