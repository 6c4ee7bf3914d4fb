"""The waiting workloads of one ClusterQueue: which of its LocalQueues' lanes has the head."""

from sortedcontainers import SortedList

from multikueue.admission.queueing.groups import Group, Waiting
from multikueue.admission.queueing.lanes import Lane, Shelf
from multikueue.admission.quota.queues import Queue


class Line:
    def __init__(self, name: str):
        self.name = name
        self.size = 0
        self.lanes: dict[Lane, None] = {}
        self.changed: dict[Lane, None] = {}
        """The lanes whose first contender, score or route may not be what `head` last saw."""
        self.sticky: tuple[Group, Waiting] | None = None
        """The last to preempt, which goes first so that nobody takes the room it made."""
        self.held_up: Shelf | None = None
        """In a StrictFIFO line that rests, this stands for its head on the waitlist."""
        self.blocker: Group | None = None
        """In a StrictFIFO line, the last head that failed but has hope."""
        self._fronts: SortedList[tuple[float, Waiting, Group]] = SortedList()
        self._front_of: dict[Lane, tuple[float, Waiting, Group]] = {}

    def head(self) -> tuple[Group, Waiting] | None:
        if self.changed:
            self._rank_changed()
        if not self._fronts:
            return None
        score, first, group = self._fronts[0]
        if self.sticky is not None and self.sticky[0].lane.score <= score:
            return self.sticky
        return group, first

    def ahead_of(self, group: Group, waiting: Waiting) -> int:
        """How many go before it, parked or not."""
        mine, ahead = group.lane.score, 0
        for lane in self.lanes:
            if lane.score <= mine:
                members = lane.members
                ahead += len(members) if lane.score < mine else members.bisect_left(waiting)
        if self.sticky is not None and self.sticky == self.head():
            first_group, first = self.sticky
            if first is waiting:
                return 0
            ahead += (first_group.lane.score, first) > (mine, waiting)
        return ahead

    def _rank_changed(self) -> None:
        for lane in self.changed:
            if front := self._front_of.pop(lane, None):
                self._fronts.remove(front)
        for lane in self.changed:
            if lane.contending and lane.line is self and isinstance(lane.route, Queue):
                front = self._front_of[lane] = lane.score, *lane.contending.peekitem(0)
                self._fronts.add(front)
        self.changed.clear()
