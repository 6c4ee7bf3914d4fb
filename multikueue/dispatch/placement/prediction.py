"""What one worker would answer for one shape, by the admission engine over its mirror.

It is only a hint, since a worker's Kueue configuration is not in its API.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.quota.queues import Flavor
from multikueue.admission.quota.tree import Trial
from multikueue.admission.reasons import Reason, Remark
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.placement import flavors
from multikueue.dispatch.placement.flavors import Hardware
from multikueue.dispatch.placement.suitability import Cost, Suitability, Terms
from multikueue.dispatch.remote.copies import Pin
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.pods.pod_sets import PodSet

_BEHIND_NATIVES = Remark("its own workloads are ahead in a StrictFIFO queue")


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

    @property
    def size(self) -> int:
        return sum(pod_set.count for pod_set in self.assignment.pod_sets)

    @property
    def is_trusted(self) -> bool:
        """False while the worker is doubted for a refusal, so that nobody is preempted for it."""
        only_provisioning = dict(constraints_of(self.predictor.shape).doubted).get(self.mirror.name)
        return only_provisioning is None or (only_provisioning and not self.is_provisioned)

    def may_race_with(self, others: Iterable[Offer]) -> bool:
        """A race has one ticket on a worker, and at most one that could evict anybody."""
        return not any(
            other.mirror is self.mirror or (other.could_evict and self.could_evict)
            for other in others
        )


class Predictor(Suitability):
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
                if not isinstance(found, Offer) or found.size < best.size:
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
