"""What a workload would get if it went next: its flavors, its size and its victims."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Fit, Shape, impossible
from multikueue.admission.fitting.flavors import Positions, Scan, with_prospects
from multikueue.admission.fitting.needs import Veto
from multikueue.admission.fitting.sites import with_sites
from multikueue.admission.fitting.supplies import Lack
from multikueue.admission.preemption.search import Contender, Eligible, Victim
from multikueue.admission.preemption.victims import search_victims
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.reasons import Barred, Reason
from multikueue.admission.topology.shortfall import NoDomain
from multikueue.model.pods.pod_sets import PodSet

_MOST_ATTEMPTS = 128  # several pod sets can go round their flavors out of step for very long


class Nomination(msgspec.Struct, frozen=True):
    assignment: Assignment
    victims: tuple[Victim, ...] = ()
    payload: Any = None
    """The caller's own, carried to the decision."""
    hopeless: bool = False
    """It can never run anywhere, so it must block nobody, even in a StrictFIFO queue."""
    lacks: tuple[Lack, ...] = ()
    """If any are given, it cannot succeed until it has one of them, or its own queue changes."""

    @property
    def succeeds(self) -> bool:
        return self.assignment.fits or bool(self.victims)


def refused(
    reasons: Iterable[Reason], *, hopeless: bool = False, payload: Any = None
) -> Nomination:
    """The nomination of a workload that cannot go now, and holds no quota back meanwhile."""
    return Nomination(impossible(reasons, never=hopeless), (), payload, hopeless)


def nominate(
    graph: QuotaGraph,
    shape: Shape,
    *,
    queued_at: float = math.inf,
    veto: Veto | None = None,
    preempt: bool = True,
    eligible: Eligible | None = None,
) -> Nomination:
    """Kueue's answer for a workload at the head of its queue. Nothing is changed.

    If the first flavors fail, at every size that the workload allows, later ones are tried.
    """
    queue = graph.route(shape.local_queue)
    if isinstance(queue, Barred):
        return Nomination(impossible([queue], never=True))
    attempts = _Attempts(
        Contender(graph, queue, shape.priority, queued_at, eligible), veto, preempt
    )
    failures: dict[Positions, Assignment] = {}
    starts: Positions = ()
    while starts not in failures and len(failures) < _MOST_ATTEMPTS:
        full, following = attempts.at_size(shape.pod_sets, starts)
        if success := full if full.succeeds else attempts.reduced(shape.pod_sets, starts):
            return success
        failures[starts], starts = full.assignment, following
    blocked = (each for each in failures.values() if each.fit is Fit.NEEDS_PREEMPTION)
    failure = next(blocked, failures[()])
    if queue.levels:  # each attempt has looked at the nodes of its own flavors alone
        others = (r for each in failures.values() for r in each.reasons if isinstance(r, NoDomain))
        failure = replace(failure, reasons=tuple(dict.fromkeys((*failure.reasons, *others))))
    return Nomination(with_prospects(graph, shape, failure))


class _Attempts:
    def __init__(self, contender: Contender, veto: Veto | None, preempt: bool):
        self._contender = contender
        self._scan = Scan(contender, veto, preempt)
        self._preempt = preempt

    def at_size(
        self, pod_sets: Sequence[PodSet], starts: Positions
    ) -> tuple[Nomination, Positions]:
        assignment, following = self._scan.assign(pod_sets, starts)
        victims: tuple[Victim, ...] = ()
        terrain = self._contender.queue.levels and self._contender.graph.terrain
        if terrain and assignment.fit is not Fit.IMPOSSIBLE:
            assignment, victims = with_sites(
                self._contender, terrain, pod_sets, assignment, preempt=self._preempt
            )
        elif self._preempt and assignment.fit is Fit.NEEDS_PREEMPTION:
            victims = search_victims(self._contender, assignment.usage, assignment.contested)
        return Nomination(assignment, victims), following

    def reduced(self, pod_sets: Sequence[PodSet], starts: Positions) -> Nomination | None:
        """Partial admission: bisect for the smallest cut that succeeds."""
        elastic = next((p for p in pod_sets if p.min_count and p.min_count < p.count), None)
        if elastic is None or elastic.min_count is None:
            return None
        best, low, high = None, 0, elastic.count - elastic.min_count + 1
        while low < high:
            cut = (low + high) // 2
            smaller = [replace(p, count=p.count - cut) if p is elastic else p for p in pod_sets]
            nomination, _ = self.at_size(smaller, starts)
            if nomination.succeeds:
                best, high = nomination, cut
            else:
                low = cut + 1
        return best
