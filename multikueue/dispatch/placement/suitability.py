"""Which of one worker's flavors suit one shape, whatever is running there now."""

import math
from collections.abc import Hashable, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.fitting.feasibility import why_never
from multikueue.admission.fitting.needs import Need
from multikueue.admission.quota.priorities import Priority
from multikueue.admission.quota.queues import Flavor, Queue
from multikueue.admission.reasons import Barred, Reason, Remark
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.loans import why_never_lent
from multikueue.dispatch.placement import flavors
from multikueue.dispatch.placement.flavors import Hardware
from multikueue.dispatch.placement.stock import Stock
from multikueue.dispatch.world import World
from multikueue.model.durations import format_duration
from multikueue.model.hardware.capacity import MOST_PROVISIONED_NODES
from multikueue.model.pods.pod_sets import PodSet


class Cost(NamedTuple):
    provisioned: bool
    place: int
    """Of its kind of capacity, in the configured order."""
    price: float


class Terms(NamedTuple):
    """Which of a worker's flavors a job may have just now."""

    charged: Assignment | None
    """The global flavors that they must match. None for any of the queue's."""
    waited: float
    patient: bool = False
    """Whether it would wait for provisioned nodes, if they are of a kind that comes earlier."""
    excluded: frozenset[str] = frozenset()

    def order(self, cost: Cost) -> tuple[float, ...]:
        return (cost.place, cost.provisioned, cost.price) if self.patient else cost


class Findings(NamedTuple):
    """All that depends on the queue that a job would be in there, and not on whose job it is."""

    suits: dict[tuple[str, str], dict[str, list[str]] | str]
    """By pod set and flavor, as far as anyone has asked."""
    never: tuple[Reason, ...]
    least_delay: float


Alike = dict[Queue | Barred, Findings]
"""By a worker's queue, for all shapes of one `likeness`."""


def likeness(queue: Queue, shape: Shape) -> Hashable:
    """All that findings depend on at the hub. A thousand teams may have only a few."""
    most = tuple([queue.account(pair).potential() for pair in queue.quotas])
    return shape.pod_sets, shape.extra, tuple(queue.flavors_for.items()), tuple(queue.quotas), most


class Suitability:
    """Good until configuration changes, on the worker or at the hub."""

    def __init__(
        self, world: World, stock: Stock, queue: Queue, shape: Shape, alike: Alike
    ) -> None:
        self.mirror = mirror = stock.mirror
        self._world = world
        self._global_queue = queue
        self._constraints = constraints_of(shape)
        self._unprovisioned = dict(self._constraints.unprovisioned).get(mirror.name)
        self._suits: dict[tuple[str, str], dict[str, list[str]] | str] = {}
        self._stock = stock
        self.hardware = stock.hardware
        self.shape = replace(shape, local_queue=mirror.queue_for(shape.local_queue))
        """In the worker's own names and priorities."""
        self.priority = Priority(0)
        self.least_delay = 0.0
        self.never = self._why_barred()
        """Why the worker could not run it even if idle."""
        if not self.never:
            theirs = mirror.graph.route(self.shape.local_queue)
            if theirs not in alike or not isinstance(theirs, Queue):  # workers may be barred alike
                alike[theirs] = self._findings()
            self._suits, self.never, self.least_delay = alike[theirs]

    @property
    def queue(self) -> Queue:
        queue = self.mirror.graph.route(self.shape.local_queue)
        assert isinstance(queue, Queue)
        return queue

    def _cost(self, flavor: str) -> Cost:
        place, price = self.hardware[flavor].cost or (0, math.inf)
        return Cost(bool(self.queue.checks and self.queue.checks_for([flavor])), place, price)

    def _veto(
        self, terms: Terms, pod_set: PodSet, amounts: Mapping[str, int], flavor: Flavor
    ) -> str | None:
        theirs, key = self.hardware[flavor.name], (pod_set.name, flavor.name)
        if key not in self._suits:
            self._suits[key] = self._suit(pod_set, amounts, theirs)
        if isinstance(suits := self._suits[key], str):
            return suits
        if theirs.delay > terms.waited:
            return f"it is kept for jobs that have waited {format_duration(theirs.delay)}"
        if terms.charged and self._unprovisioned and self._cost(flavor.name).provisioned:
            return f"its last request for nodes failed: {self._unprovisioned}"
        for charged in terms.charged.pod_sets if terms.charged else ():
            if charged.name == pod_set.name and any(
                charged.flavors.get(resource, names[0]) not in names
                for resource, names in suits.items()
            ):
                return "it is not the flavor in which the hub has quota free"
        return "a cheaper one fits" if flavor.name in terms.excluded else None

    def _suit(
        self, pod_set: PodSet, amounts: Mapping[str, int], theirs: Hardware
    ) -> dict[str, list[str]] | str:
        """By resource, the global flavors that could ever be charged for it, or why none could."""
        if unwanted := flavors.why_unwanted(self._constraints, pod_set, amounts, theirs):
            return unwanted
        pods = sum(each.min_count or each.count for each in self.shape.pod_sets)
        on_request = theirs.capacity == "flex-start" or self._cost(theirs.flavor.name).provisioned
        if on_request and pods > MOST_PROVISIONED_NODES:
            return f"it gives up to {MOST_PROVISIONED_NODES} nodes, and the job has {pods} pods"
        queue, known, suits = self._global_queue, self._world.graph.catalog.flavors, {}
        need, each = Need((pod_set,), {}, ()), dict(pod_set.requests, pods=1)
        for resource in (name for name in amounts if name in queue.flavors_for):
            least = each.get(resource, 0) * (pod_set.min_count or pod_set.count)
            group = queue.flavors_for[resource]
            suits[resource] = [
                name
                for name in self._stock.counterparts(group, theirs.flavor.name, amounts)
                if least <= queue.account((name, resource)).potential()
                and not need.why_not(known[name], None)
            ]
            if not suits[resource]:
                return f"it matches no flavor in which the hub's queue has that much {resource}"
        return suits

    def _why_barred(self) -> tuple[Reason, ...]:
        if not self.mirror.sees(namespace := self.shape.local_queue[0]):
            fix = f"an admin can allow that with `multikueue cluster add {self.mirror.name}`"
            return (Remark(f"it does not let the hub into namespace {namespace}; {fix}"),)
        if unsupported := self.mirror.support.why_not(self._constraints):
            return (Remark(unsupported),)
        if missing := self.mirror.inventory.why_not(namespace, self._constraints.references):
            return tuple(map(Remark, missing))
        constraints, priority_for = self._constraints, self.mirror.priority_for
        priority = priority_for(constraints.workload_class, constraints.pod_classes)
        for found in (priority, *(priority_for(None, [name]) for name in constraints.pod_classes)):
            if isinstance(found, Barred):
                return (found,)
        assert not isinstance(priority, Barred)
        self.priority, self.shape = priority, replace(self.shape, priority=priority.value)
        return ()

    def _findings(self) -> Findings:
        graph = self.mirror.graph
        mismatches = (flavors.why_no_node(pod_set, graph) for pod_set in self.shape.pod_sets)
        never = tuple(map(Remark, filter(None, mismatches))) or why_never_lent(graph, self.shape)
        # A job may have to wait for the only flavors that could hold it.
        for delay in () if never else sorted({x.delay for x in self.hardware.values()} or {0.0}):
            veto = partial(self._veto, Terms(None, delay))
            if not (never := why_never(graph, self.shape, veto=veto)):
                return Findings(self._suits, (), delay)
        return Findings(self._suits, never, 0.0)
