"""What one worker would answer for one shape, by the admission engine over its mirror.

It is only a hint, since a worker's Kueue configuration is not in its API.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.fitting.feasibility import why_never
from multikueue.admission.fitting.needs import Need
from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.quota.priorities import Priority
from multikueue.admission.quota.queues import Flavor, Queue
from multikueue.admission.quota.tree import Trial
from multikueue.admission.reasons import Barred, Reason, Remark
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.loans import why_never_lent
from multikueue.dispatch.placement import flavors
from multikueue.dispatch.placement.flavors import Hardware
from multikueue.dispatch.remote.copies import Pin
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.durations import format_duration
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.hardware.capacity import MOST_PROVISIONED_NODES
from multikueue.model.pods.pod_sets import PodSet

_BEHIND_NATIVES = Remark("its own workloads are ahead in a StrictFIFO queue")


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


class Offer(NamedTuple):
    """A worker is expected to admit a job like this."""

    predictor: Predictor
    terms: Terms
    assignment: Assignment
    victims: int
    cost: Cost
    could_evict: bool

    @property
    def mirror(self) -> Mirror:
        return self.predictor.mirror

    @property
    def is_provisioned(self) -> bool:
        return self.cost.provisioned

    @property
    def height(self) -> int:
        """What colocation lends is in no team's quota, so to use it is not to borrow."""
        return 0 if self.cost[1:] == flavors.LENT_COST else self.assignment.height

    def may_race_with(self, others: Iterable[Offer]) -> bool:
        """A race has one ticket on a worker, and at most one that could evict anybody."""
        return not any(
            other.mirror is self.mirror or (other.could_evict and self.could_evict)
            for other in others
        )


class Predictor:
    """Good until configuration changes, on the worker or at the hub."""

    def __init__(self, world: World, mirror: Mirror, queue: Queue, shape: Shape) -> None:
        self.mirror = mirror
        self._world = world
        self._global_queue = queue
        self._constraints = constraints_of(shape)
        self._unprovisioned = dict(self._constraints.unprovisioned).get(mirror.name)
        self._suits: dict[tuple[str, str], dict[str, list[str]] | str] = {}
        self.hardware = {
            name: flavors.hardware_of(flavor, mirror.settings, world.policy)
            for name, flavor in mirror.graph.catalog.flavors.items()
        }
        self.shape = replace(shape, local_queue=mirror.queue_for(shape.local_queue))
        """In the worker's own names and priorities."""
        self.priority = Priority(0)
        self.least_delay = 0.0
        self.never = self._why_barred() or self._why_too_small()
        """Why the worker could not run it even if idle."""

    @property
    def queue(self) -> Queue:
        queue = self.mirror.graph.route(self.shape.local_queue)
        assert isinstance(queue, Queue)
        return queue

    def predict(self, terms: Terms, *, preempt: bool = False) -> Offer | tuple[Reason, ...]:
        """The cheapest way in which it would be admitted now, or why it would not."""
        if self.queue.is_strict and self.mirror.has_natives_ahead(self.queue, self.shape.priority):
            return (_BEHIND_NATIVES,)
        return self._cheapest(terms, preempt)

    def predict_idle(self, terms: Terms) -> Offer | tuple[Reason, ...]:
        """As if nothing were running."""
        with Trial() as trial:
            trial.vacate(self.queue)
            return self._cheapest(terms, preempt=False)

    def pins(self, offer: Offer) -> dict[str, Pin]:
        """Only where the worker could choose something else than the hub or the job wants."""
        pins: dict[str, Pin] = {}
        for pod_set, assigned in zip(self.shape.pod_sets, offer.assignment.pod_sets, strict=True):
            for name in dict.fromkeys(assigned.flavors.values()):
                amounts = {r: assigned.usage[r] for r, f in assigned.flavors.items() if f == name}
                chosen, group = self.hardware[name], self.queue.flavors_for[next(iter(amounts))]
                rivals = [self.hardware[other] for other in group if other != name]
                veto = partial(self._veto, offer.terms, pod_set, amounts)
                asked = self._constraints.accelerators and wants_accelerator(amounts)
                is_lent = chosen.cost == flavors.LENT_COST  # the pin is what opts the copy in
                if (
                    asked
                    or is_lent
                    or any(veto(r.flavor) or self._differs(chosen, r) for r in rivals)
                ):
                    pin = pins.setdefault(pod_set.name, Pin({}, set()))
                    flavors.pin_to(chosen.flavor, (rival.flavor for rival in rivals), pin)
        return pins

    def _differs(self, one: Hardware, other: Hardware) -> bool:
        costs = self._cost(one.flavor.name), self._cost(other.flavor.name)
        patches = one.settings.pod_template_patch, other.settings.pod_template_patch
        return patches[0] != patches[1] or costs[0] != costs[1]

    def _cheapest(self, terms: Terms, preempt: bool) -> Offer | tuple[Reason, ...]:
        """The worker would take its first flavor that fits, so try again without dearer ones."""
        best = self._ask(terms, preempt)
        for group in dict.fromkeys(self.queue.flavors_for.values()):
            while isinstance(best, Offer) and len(group) > 1:
                costs = {name: terms.order(self._cost(name)) for name in group}
                used = (costs[name] for name, _ in best.assignment.usage if name in costs)
                ceiling = max(used, default=())
                dearer = {name for name in group if costs[name] >= ceiling}
                if len(dearer) == len(group):
                    break
                found = self._ask(terms._replace(excluded=best.terms.excluded | dearer), preempt)
                if not isinstance(found, Offer) or size_of(found) < size_of(best):
                    break
                best = found
        return best

    def _ask(self, terms: Terms, preempt: bool) -> Offer | tuple[Reason, ...]:
        shape = self.shape
        if terms.charged and any(pod_set.min_count for pod_set in shape.pod_sets):
            pairs = zip(shape.pod_sets, terms.charged.pod_sets, strict=True)
            shape = replace(shape, pod_sets=tuple(replace(p, count=a.count) for p, a in pairs))
        found = nominate(self.mirror.graph, shape, veto=partial(self._veto, terms), preempt=preempt)
        holders = [victim.holder for victim in found.victims]
        victims = sum(not (each.evicted or each.key in self.mirror.leaving) for each in holders)
        if not (found.assignment.fits or victims):
            return found.assignment.reasons
        if stray := self._why_astray(shape, found.assignment):
            return (stray,)
        usage = found.assignment.usage
        used = [flavor for flavor, _ in usage]
        # A job's accelerators set its price, and not the CPUs beside them.
        priced = [f for (f, r), amount in usage.items() if wants_accelerator({r: amount})] or used
        _, place, price = max(map(self._cost, priced), default=(False, 0, 0.0))
        cost = Cost(bool(self.queue.checks_for(used)), place, price)
        could_evict = not cost.provisioned and self.queue.can_preempt
        return Offer(self, terms, found.assignment, victims, cost, could_evict)

    def _why_astray(self, shape: Shape, wanted: Assignment) -> Reason | None:
        """The worker would charge a flavor that no pin rules out, while pods select the other."""
        used = {name for name, _ in wanted.usage}
        hidden = {
            rival: name
            for name, resource in wanted.usage
            for rival in self.queue.flavors_for[resource]
            if rival not in used
            and flavors.is_within(self.hardware[rival].flavor, self.hardware[name].flavor)
            and self._cost(rival) != self._cost(name)
        }
        if not hidden:
            return None

        def pinned(_: PodSet, __: Mapping[str, int], flavor: Flavor) -> str | None:
            return None if flavor.name in used or flavor.name in hidden else "it is ruled out"

        taken = nominate(self.mirror.graph, shape, veto=pinned, preempt=False).assignment
        for rival, _ in taken.usage if taken.fits else ():
            if name := hidden.get(rival):
                return Remark(f"it takes flavor {rival} before {name}, and no label rules that out")
        return None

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
            group = [known[name] for name in queue.flavors_for[resource]]
            suits[resource] = [
                name
                for name in flavors.counterparts(group, theirs, amounts, self._world.policy)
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
        graph, constraints, priority_for = (
            self.mirror.graph,
            self._constraints,
            self.mirror.priority_for,
        )
        priority = priority_for(constraints.workload_class, constraints.pod_classes)
        for found in (priority, *(priority_for(None, [name]) for name in constraints.pod_classes)):
            if isinstance(found, Barred):
                return (found,)
        assert not isinstance(priority, Barred)
        self.priority, self.shape = priority, replace(self.shape, priority=priority.value)
        mismatches = (flavors.why_no_node(pod_set, graph) for pod_set in self.shape.pod_sets)
        return tuple(map(Remark, filter(None, mismatches))) or why_never_lent(graph, self.shape)

    def _why_too_small(self) -> tuple[Reason, ...]:
        """Also finds how long a job must have waited to get any flavor that could hold it."""
        reasons: tuple[Reason, ...] = ()
        for delay in sorted({each.delay for each in self.hardware.values()} or {0.0}):
            veto = partial(self._veto, Terms(None, delay))
            if not (reasons := why_never(self.mirror.graph, self.shape, veto=veto)):
                self.least_delay = delay
                break
        return reasons


def size_of(offer: Offer) -> int:
    return sum(pod_set.count for pod_set in offer.assignment.pod_sets)
