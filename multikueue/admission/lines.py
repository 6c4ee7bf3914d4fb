"""The waiting workloads of one ClusterQueue, grouped by shape."""

from typing import NamedTuple

import msgspec
from sortedcontainers import SortedDict, SortedList

from multikueue.admission.assignment import Shape
from multikueue.admission.holders import WorkloadId
from multikueue.admission.nomination import Nomination
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Barred, Reason


class Waiting(msgspec.Struct, frozen=True, order=True, gc=False):
    """Ordered by time, then by arrival. There may be a million, so the collector skips them."""

    queued_at: float
    arrival: int
    key: WorkloadId
    shape: Shape


class Verdict(NamedTuple):
    """Why the first workload of a shape did not go, when it was last tried."""

    waiting: Waiting
    reasons: tuple[Reason, ...]
    nomination: Nomination


class Preemption(NamedTuple):
    """One that is under way, with everyone who was evicted for it."""

    preemptor: Waiting
    victims: set[WorkloadId]


_Rank = tuple[float, int, float, int]


class Group:
    """The workloads of one shape. Only the first is ever tried, and its verdict is everyone's."""

    __slots__ = ("line", "members", "preemption", "rank", "route", "score", "shape", "verdict")

    def __init__(self, shape: Shape, line: "Line", route: Queue | Barred):
        self.shape = shape
        self.line = line
        self.route = route
        self.members: SortedList[Waiting] = SortedList()
        self.score = 0.0  # its LocalQueue's recent usage
        self.rank: _Rank | None = None  # set while it is in contention
        self.verdict: Verdict | None = None
        self.preemption: Preemption | None = None


class Line:
    def __init__(self, name: str):
        self.name = name
        self.size = 0
        self.groups: dict[Group, None] = {}
        self.sticky: tuple[Group, Waiting] | None = None
        """The last to preempt, which goes first so that nobody takes the room it made."""
        self._contending: SortedDict[_Rank, Group] = SortedDict()
        self._short_of_room: dict[Group, None] = {}
        self._hopeless: dict[Group, None] = {}

    def head(self) -> tuple[Group, Waiting] | None:
        if not self._contending:
            return None
        first = self._contending.peekitem(0)[1]
        if self.sticky is not None and self.sticky[0].score <= first.score:
            return self.sticky
        return first, first.members[0]

    def offer(self, group: Group) -> None:
        """Put a group in contention, at the place of its first workload."""
        self._unlist(group)
        first = group.members[0]
        group.rank = group.score, -group.shape.priority, first.queued_at, first.arrival
        self._contending[group.rank] = group

    def withdraw(self, group: Group) -> None:
        self._unlist(group)
        if self.sticky is not None and self.sticky[0] is group:
            self.sticky = None

    def park(self, group: Group, *, hopeless: bool) -> None:
        self.withdraw(group)
        (self._hopeless if hopeless else self._short_of_room)[group] = None

    def wake(self, *, hopeless: bool) -> bool:
        """Returns whether anything is now in contention."""
        for group in [*self._short_of_room, *(self._hopeless if hopeless else ())]:
            self.offer(group)
        return bool(self._contending)

    def ahead_of(self, group: Group, waiting: Waiting) -> int:
        """How many go before it, parked or not. The cost follows the number of shapes."""
        mine = group.score, -group.shape.priority
        ahead = 0
        for other in self.groups:
            theirs = other.score, -other.shape.priority
            if theirs <= mine:
                ahead += len(other.members) if theirs < mine else other.members.bisect_left(waiting)
        if self.sticky is not None and self.sticky == self.head():
            first_group, first = self.sticky
            if first is waiting:
                return 0
            ahead += (first_group.score, -first.shape.priority, first) > (*mine, waiting)
        return ahead

    def _unlist(self, group: Group) -> None:
        if group.rank is None:
            self._short_of_room.pop(group, None)
            self._hopeless.pop(group, None)
        else:
            del self._contending[group.rank]
            group.rank = None
