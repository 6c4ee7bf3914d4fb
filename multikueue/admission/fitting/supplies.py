"""The things that a parked workload may be waiting for, and how much of one it needs."""

from bisect import bisect_left
from collections.abc import Sequence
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


CLOSED = Room(-1, -1)
"""Not even for a workload that needs no free room."""


class Supply(Protocol):
    @property
    def quota(self) -> "Headroom | None":
        """That on which it depends. None if it lies outside the graph."""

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
    floor: int = 1
    """Victims that did not do before will not do until something is free."""
    follows_queue: bool = False
    """It holds only until something in its own queue ends."""

    @property
    def least(self) -> int:
        """The room with which it is worth another try."""
        return max(self.floor, self.amount - self.from_victims)

    @property
    def is_met(self) -> bool:
        return self.is_met_by(self.supply.rooms())

    def is_met_by(self, rooms: Sequence[Room]) -> bool:
        return self.least <= room_for(self.precedence, rooms).largest


class Headroom(NamedTuple):
    """What is left below a node's borrowing limit, or of a root's quota."""

    node: Node
    pair: Pair

    @property
    def quota(self) -> "Headroom":
        return self

    def rooms(self) -> Sequence[Room]:
        account = self.node.account(self.pair)
        limit = account.borrowing_limit if account.parent else 0
        left = max(0, account.subtree + (limit or 0) - account.used)
        return [Room(left, left)]
