"""The things that a parked workload may be waiting for, and how much of one it needs."""

from bisect import bisect_left
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import NamedTuple, Protocol

from multikueue.admission.quota.tree import Node, Pair, Usage

Precedence = tuple[float, ...]
"""A supply may have less for some workloads than for others. Lower never gets less."""


class Room(NamedTuple):
    """What is free, in pieces of which a workload must fit into one."""

    largest: int
    total: int
    after: Precedence = ()
    """It is all that is left for those that come after this."""
    second: int = 0
    """No other piece than the largest has more."""

    def less(self, taken: int) -> "Room":
        total = max(0, self.total - taken)
        largest = self.largest if self.second >= taken else max(self.second, self.largest - taken)
        return Room(min(self.largest, largest, total), total, self.after, self.second)


NO_ROOM = Room(0, 0)
CLOSED = Room(-1, -1)
"""Not even for a workload that needs no free room."""


Source = Hashable
"""A kind of news. See `news_of` for those that a holder's coming or going is."""
OUTSIDE: Source = "outside"
"""Something that lies outside the graph may have more room."""


class Supply(Protocol):
    @property
    def sources(self) -> Sequence[Source]:
        """The news after which it may have more."""

    def rooms(self) -> Sequence[Room]:
        """For everyone, and then for ever later precedences. It may err only by saying too much."""


def room_for(precedence: Precedence, rooms: Sequence[Room]) -> Room:
    return rooms[bisect_left(rooms, precedence, lo=1, key=attrgetter("after")) - 1]


class Lack(NamedTuple):
    supply: Supply
    pair: Pair
    amount: int
    usage: Usage
    """What its queue would be charged, which sets its turn among other queues."""
    precedence: Precedence = ()
    from_victims: int = 0
    """The most that preemption could make up."""
    follows_queue: bool = False
    """It holds only until something in its own queue ends."""
    counts_victims: bool = False
    """Its supply is what preemption would free, and it is worked out for its queue's usage."""
    if_covered: bool = False
    """It counts only while a cohort below the root has quota of its own for its pair."""

    @property
    def least(self) -> int:
        """The room with which it is worth another try."""
        return max(0, self.amount - self.from_victims)

    @property
    def is_open_ended(self) -> bool:
        """Victims might make up all of it, so it needs no free room."""
        return self.from_victims >= self.amount

    @property
    def needs_victims(self) -> bool:
        return bool(self.from_victims) or self.counts_victims

    @property
    def is_met(self) -> bool:
        return self.is_met_by(self.supply.rooms())

    def is_met_by(self, rooms: Sequence[Room]) -> bool:
        return self.least <= room_for(self.precedence, rooms).largest


class AnyChange(NamedTuple):
    """For one that has what it was known to lack, and failed all the same."""

    root: Node

    @property
    def sources(self) -> Sequence[Source]:
        return (self,)

    def rooms(self) -> Sequence[Room]:
        return [NO_ROOM]


class Headroom(NamedTuple):
    """What is left below a node's borrowing limit, or of a root's quota."""

    node: Node
    pair: Pair

    @property
    def sources(self) -> Sequence[Source]:
        return (self,)

    def rooms(self) -> Sequence[Room]:
        left = max(0, self.node.account(self.pair).headroom())
        return [Room(left, left)]


def news_of(queue: Node) -> list[Source]:
    """What a change in its holders bears on."""
    limits = (Headroom(node, pair) for node in queue.path() for pair in node.accounts)
    return [AnyChange(queue.root), *limits]
