"""Supplies that count on preemption in other queues."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Protocol

from multikueue.admission.fitting.supplies import (
    CLOSED,
    NO_ROOM,
    OUTSIDE,
    Headroom,
    Room,
    Source,
    Supply,
)
from multikueue.admission.preemption.branches import nested_spoils
from multikueue.admission.preemption.spoils import Taker, spoils_of
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.tree import NO_SHARE, Node, Pair

_FEW_VICTIMS = 8

Pieces = Mapping[str, float]
"""By name, at least as much as each piece of some ground has free."""


class Ground(Protocol):
    """Room outside the graph, in pieces, of which victims must free one as well as the quota."""

    def largest_without(self, gone: Sequence[Holder], wanted: int) -> int:
        """If that is less than is `wanted`, it may say more, but still less than that."""

    def pieces(self) -> Pieces:
        """As they are now. One that has nothing free may be left out."""

    def pieces_without(self, gone: Sequence[Holder], pieces: Pieces) -> Pieces:
        """Those on which these holders lie, with the most that they could free."""


@dataclass(frozen=True, slots=True)
class Spoils:
    """What would be free in a cohort, were all gone that fair sharing gives up to a taker."""

    graph: QuotaGraph
    cohort: Node
    taker: Taker
    ground: Ground | None
    queue: Node | None = None
    """Given if it is for this queue alone, and has its `own` victims too."""
    own: Sequence[Holder] = field(default=(), compare=False)
    wanted: int = 0
    """With less than this, it need not be exact."""

    @property
    def sources(self) -> Sequence[Source]:
        return Headroom(self.cohort.root, self.taker.pair), *([OUTSIDE] if self.ground else [])

    def rooms(self) -> Sequence[Room]:
        return [self._room_without(self.of_others())]

    def has(self, amount: int) -> bool:
        """A low share may take from hundreds, of which the first few are mostly enough."""
        others, some, most = self.of_others(), list[Holder](), _FEW_VICTIMS
        while True:
            some += islice(others, most - len(some))
            if self._room_without(some).largest >= amount:
                return True
            if len(some) < most:
                return False
            most *= 4

    def of_others(self) -> Iterator[Holder]:
        if self.taker.usages:
            return iter(nested_spoils(self.graph, self.cohort, self.taker, self.queue))
        return chain.from_iterable(spoils_of(self.graph, self.cohort, self.taker, self.queue))

    def _room_without(self, others: Iterable[Holder]) -> Room:
        if not (gone := [*self.own, *others]):
            return CLOSED
        pair = self.taker.pair
        total = max(0, self.cohort.account(pair).available() + held_by(gone, pair))
        ground = self.ground if total >= self.wanted else None  # or it is too little anywhere
        largest = min(total, ground.largest_without(gone, self.wanted)) if ground else total
        return Room(largest, total, second=largest)


def held_by(holders: Iterable[Holder], pair: Pair) -> int:
    return sum([each.usage.get(pair, 0) for each in holders])


@dataclass(frozen=True, slots=True)
class Unborrowed:
    """What a cohort has left of its own quota, which its queues may take back from outside it."""

    cohort: Node
    pair: Pair

    @property
    def sources(self) -> Sequence[Source]:
        return (Headroom(self.cohort, self.pair),)

    def rooms(self) -> Sequence[Room]:
        account = self.cohort.account(self.pair)
        left = max(0, account.subtree - account.used)
        return [Room(left, left)]


@dataclass(frozen=True, slots=True)
class FromHigherShares:
    """A supply for the children of a cohort that might take from a sibling. Precedence is share."""

    supply: Supply
    graph: QuotaGraph
    cohort: Node

    @property
    def sources(self) -> Sequence[Source]:
        return self.supply.sources

    def rooms(self) -> Sequence[Room]:
        highest = self.graph.borrowers_of(self.cohort).highest_taker or NO_SHARE
        return [NO_ROOM, CLOSED._replace(after=highest)]


@dataclass(frozen=True, slots=True)
class FromOtherBranches:
    """A supply for queues whose cohort might take from a sibling. Precedence is what they add."""

    supply: Supply
    graph: QuotaGraph
    cohort: Node
    pair: Pair

    @property
    def sources(self) -> Sequence[Source]:
        return self.supply.sources

    def rooms(self) -> Sequence[Room]:
        most = reach_of(self.graph, self.cohort, self.pair)
        return [NO_ROOM, CLOSED._replace(after=(most,))]


def reach_of(graph: QuotaGraph, cohort: Node, pair: Pair) -> float:
    """At least as much as it could add to its usage, and still take from one of its siblings."""
    assert cohort.parent
    highest = graph.borrowers_of(cohort.parent).highest_taker
    return cohort.room_up_to(highest, pair) if highest else -math.inf


@dataclass(frozen=True, slots=True)
class FromDebtors:
    """A supply for those that outrank a borrower's holder. Precedence is minus the priority."""

    supply: Supply
    graph: QuotaGraph

    @property
    def sources(self) -> Sequence[Source]:
        return self.supply.sources

    def rooms(self) -> Sequence[Room]:
        return [NO_ROOM, CLOSED._replace(after=(-self.graph.debtors.lowest_priority() - 1,))]
