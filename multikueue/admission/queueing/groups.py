"""Waiting workloads, grouped by shape, with what the last try of each group found."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import msgspec
from sortedcontainers import SortedList

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.quota.holders import WorkloadId
from multikueue.admission.reasons import Reason

if TYPE_CHECKING:
    from multikueue.admission.queueing.lanes import Lane, Shelf


class Waiting(msgspec.Struct, frozen=True, order=True, gc=False):
    """Ordered by priority, time and arrival. There may be a million, so the GC skips them."""

    minus_priority: int
    queued_at: float
    arrival: int
    key: WorkloadId
    shape: Shape

    @property
    def seniority(self) -> tuple[int, float, int]:
        return self.minus_priority, self.queued_at, self.arrival


class Verdict(NamedTuple):
    """Why the first workload of a shape did not go, when it was last tried."""

    waiting: Waiting
    reasons: tuple[Reason, ...]
    nomination: Nomination


class Preemption(NamedTuple):
    """One that is under way, with everyone who was evicted for it."""

    preemptor: Waiting
    victims: set[WorkloadId]
    has_claim: bool = False
    """The caller holds its room, so the free quota that it counts on is held too."""


class Group:
    """The workloads of one shape. Only the first is ever tried, and its verdict is everyone's."""

    __slots__ = ("_rest", "first", "lane", "preemption", "scouts_for", "shelf", "size", "verdict")

    def __init__(self, first: Waiting, lane: Lane):
        self.first = first
        self.lane = lane
        self.size = 1
        self.shelf: Shelf | None = None  # set while it is parked
        self.scouts_for: Shelf | None = None
        self.verdict: Verdict | None = None
        self.preemption: Preemption | None = None
        self._rest: SortedList[Waiting] | None = None  # a sorted list is large for a lone workload

    def add(self, waiting: Waiting) -> None:
        if waiting < self.first:
            self.first, waiting = waiting, self.first
        if self._rest is None:
            self._rest = SortedList()
        self._rest.add(waiting)
        self.size += 1

    def remove(self, waiting: Waiting) -> None:
        self.size -= 1
        if self._rest and waiting is self.first:
            self.first = self._rest.pop(0)
        elif self._rest:
            self._rest.remove(waiting)
