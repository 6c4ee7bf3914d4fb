"""Flavor assignment: one flavor for each pod set and resource group, in the queue's own order."""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from multikueue.admission.assignment import (
    AssignedPodSet,
    Assignment,
    Fit,
    Shape,
    impossible,
)
from multikueue.admission.fitting.feasibility import why_never
from multikueue.admission.fitting.needs import Need, Veto, needs_of, totals
from multikueue.admission.preemption.search import Contender, Eligible
from multikueue.admission.preemption.victims import search_victims
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Pair, Trial
from multikueue.admission.reasons import Barred, Reason
from multikueue.model.pods.pod_sets import PodSet

Positions = tuple[tuple[int, int], ...]
"""For each need that has untried flavors: its index, and that of the first of them."""


def assign_flavors(
    graph: QuotaGraph,
    shape: Shape,
    *,
    queued_at: float = math.inf,
    veto: Veto | None = None,
    preempt: bool = True,
    eligible: Eligible | None = None,
) -> Assignment:
    """The flavors that a workload would get now, at its full size. Nothing is changed.

    With `preempt` off, no flavor is chosen for the victims that it has.
    """
    queue = graph.route(shape.local_queue)
    if isinstance(queue, Barred):
        return impossible([queue], never=True)
    contender = Contender(graph, queue, shape.priority, queued_at, eligible)
    assignment, _ = Scan(contender, veto, preempt).assign(shape.pod_sets, ())
    return with_prospects(graph, shape, assignment)


def with_prospects(graph: QuotaGraph, shape: Shape, assignment: Assignment) -> Assignment:
    """If it could never fit, say that instead of why it does not fit now."""
    if assignment.fit is Fit.IMPOSSIBLE and (reasons := why_never(graph, shape)):
        return impossible(reasons, never=True)
    return assignment


class _Kind(IntEnum):
    BLOCKED = 1
    DISPLACES = 2  # workloads of its own queue
    RECLAIMS = 3  # from other queues only
    FITS = 4


class _Outcome(NamedTuple):
    kind: _Kind
    height: int = 0


class _Choice(NamedTuple):
    flavor: str
    outcomes: dict[Pair, _Outcome]
    worst: _Outcome


class Scan:
    def __init__(self, contender: Contender, veto: Veto | None, preempt: bool):
        self._contender = contender
        self._queue = contender.queue
        self._policy = contender.queue.spec.flavor_fungibility
        self._veto = veto
        self._preempt = preempt

    def assign(self, pod_sets: Sequence[PodSet], starts: Positions) -> tuple[Assignment, Positions]:
        """An assignment from these positions on, and where a further attempt would start."""
        needs = needs_of(self._queue, pod_sets)
        if isinstance(needs, Reason):
            return impossible([needs]), ()
        chosen: list[tuple[Need, _Choice]] = []
        usage: dict[Pair, int] = {}
        untried: dict[int, int] = {}
        reasons: list[Reason] = []
        for index, need in enumerate(needs):
            found: list[Reason] = []
            choice, following = self._choose(need, dict(starts).get(index, 0), usage, found)
            if choice is None:
                kept = tuple(p for p in untried.items() if needs[p[0]].pod_sets != need.pod_sets)
                return Assignment(Fit.IMPOSSIBLE, usage=usage, reasons=tuple(found)), kept
            chosen.append((need, choice))
            for pair in choice.outcomes:
                usage[pair] = usage.get(pair, 0) + need.amounts[pair[1]]
            if following < len(need.flavors):
                untried[index] = following
            if any(outcome.kind < _Kind.FITS for outcome in choice.outcomes.values()):
                reasons += found
        return self._assignment(pod_sets, chosen, usage, reasons), tuple(untried.items())

    def _assignment(
        self,
        pod_sets: Sequence[PodSet],
        chosen: list[tuple[Need, _Choice]],
        usage: dict[Pair, int],
        reasons: list[Reason],
    ) -> Assignment:
        flavors = {
            (pod_set.name, resource): choice.flavor
            for need, choice in chosen
            for pod_set in need.pod_sets
            for resource in need.amounts
        }
        assigned = []
        for pod_set in pod_sets:
            amounts = totals(self._queue, pod_set)
            its_flavors = {resource: flavors[pod_set.name, resource] for resource in amounts}
            assigned.append(AssignedPodSet(pod_set.name, pod_set.count, its_flavors, amounts))
        outcomes = [each for _, choice in chosen for each in choice.outcomes.items()]
        contested = tuple({pair: None for pair, outcome in outcomes if outcome.kind < _Kind.FITS})
        height = max((outcome.height for _, outcome in outcomes), default=0)
        fit = Fit.NEEDS_PREEMPTION if contested else Fit.FITS
        return Assignment(fit, tuple(assigned), usage, height, contested, tuple(reasons))

    def _choose(
        self, need: Need, start: int, taken: dict[Pair, int], reasons: list[Reason]
    ) -> tuple[_Choice | None, int]:
        """The flavor for a need, and the position after the last one visited."""
        best = None
        for position in range(start, len(need.flavors)):
            choice = self._try(need, need.flavors[position], taken, reasons)
            if choice is None:
                continue
            if self._ends_the_search(choice.worst):
                return choice, position + 1
            if best is None or self._rank(choice.worst) > self._rank(best.worst):
                best = choice
        return best, len(need.flavors)

    def _try(
        self, need: Need, flavor: str, taken: dict[Pair, int], reasons: list[Reason]
    ) -> _Choice | None:
        if refusal := need.why_not(self._contender.graph.catalog.flavors[flavor], self._veto):
            reasons.append(refusal)
            return None
        outcomes = {}
        for resource, amount in need.amounts.items():
            pair = flavor, resource
            account, amount = self._queue.account(pair), amount + taken.get(pair, 0)
            if not amount or amount <= account.available():
                outcomes[pair] = _Outcome(_Kind.FITS, account.borrowing_height(amount))
                continue
            too_large = amount > account.potential()
            reasons.append(need.shortage(self._queue, pair, amount, idle=too_large))
            if too_large or not self._may_preempt(pair, amount):
                return None
            outcomes[pair] = self._with_preemption(pair, amount)
        return _Choice(flavor, outcomes, min(outcomes.values(), key=self._rank))

    def _may_preempt(self, pair: Pair, amount: int) -> bool:
        fair_sharing = self._contender.graph.fair_sharing
        is_sought = self._queue.seeks_victims_for(pair, amount, fair_sharing=fair_sharing)
        return is_sought or self._queue.account(pair).is_covered(amount)

    def _with_preemption(self, pair: Pair, amount: int) -> _Outcome:
        account = self._queue.account(pair)
        victims = search_victims(self._contender, {pair: amount}, (pair,)) if self._preempt else ()
        if not victims:
            return _Outcome(_Kind.BLOCKED, account.borrowing_height(amount))
        with Trial() as trial:
            for victim in victims:
                trial.charge(victim.queue, victim.holder.usage, -1)
            height = account.borrowing_height(amount)
        displaces = any(victim.queue is self._queue for victim in victims)
        return _Outcome(_Kind.DISPLACES if displaces else _Kind.RECLAIMS, height)

    def _rank(self, outcome: _Outcome) -> tuple[bool, int, int]:
        """Higher is better."""
        if self._policy.preference == "PreemptionOverBorrowing":
            return outcome.kind > _Kind.BLOCKED, -outcome.height, outcome.kind
        return outcome.kind > _Kind.BLOCKED, outcome.kind, -outcome.height

    def _ends_the_search(self, outcome: _Outcome) -> bool:
        if outcome.kind is _Kind.BLOCKED:
            return False
        if outcome.kind is not _Kind.FITS and self._policy.when_can_preempt == "TryNextFlavor":
            return False
        return not outcome.height or self._policy.when_can_borrow == "MayStopSearch"
