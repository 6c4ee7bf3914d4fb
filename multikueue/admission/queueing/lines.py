"""The waiting workloads of one ClusterQueue: a lane for each LocalQueue, and groups by shape.

A group is either in contention, or parked on a shelf with the rest of its family.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import msgspec
from sortedcontainers import SortedDict, SortedList

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.queueing.families import Families
from multikueue.admission.quota.holders import WorkloadId
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred, Reason
from multikueue.model.objects import Key

FEW_SHAPES = 8
"""With more on a shelf, they are no longer all tried whenever there is room."""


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


class Shelf:
    """A crowded one is woken a group at a time: when its scout has had a turn, the next follows."""

    __slots__ = ("firsts", "hopeless", "key", "lane", "scout", "sizes")

    def __init__(self, key: Hashable, lane: Lane, *, hopeless: bool):
        self.key = key
        self.lane = lane
        self.hopeless = hopeless
        self.firsts: SortedList[Waiting] = SortedList()  # of its groups
        self.scout: Group | None = None
        self.sizes: list[SortedList[int]] = []  # of its groups, once it is crowded

    @property
    def is_crowded(self) -> bool:
        return bool(self.sizes)

    @property
    def queue(self) -> Queue:
        assert isinstance(self.lane.route, Queue)
        return self.lane.route


class Lane:
    """Its route and its score are everyone's, so a change to them costs the same for any number."""

    def __init__(self, key: Key, line: Line, route: Queue | Barred, families: Families):
        self.key = key
        self.line = line
        self.route = route
        self.score = 0.0  # its LocalQueue's recent usage
        self.members: SortedList[Waiting] = SortedList()
        self.groups: dict[Shape, Group] = {}
        self.shelves: dict[Hashable, Shelf] = {}
        self.parked = 0  # of its members
        self.contending: SortedDict[Waiting, Group] = SortedDict()
        self._families = families

    def add(self, waiting: Waiting, group: Group | None) -> Group:
        """A group that gets a new first is in contention: being older, that may preempt more."""
        self.members.add(waiting)
        if group and waiting > group.first:
            group.add(waiting)
            self.parked += group.shelf is not None
            return group
        if group:
            self._take_out(group)
            group.add(waiting)
        else:
            group = self.groups[waiting.shape] = Group(waiting, self)
        self._contend(group)
        return group

    def remove(self, waiting: Waiting, group: Group) -> None:
        self.members.remove(waiting)
        shelf = group.shelf
        if waiting is not group.first:
            group.remove(waiting)
            self.parked -= shelf is not None
            return
        self._take_out(group)
        group.remove(waiting)
        if not group.size:
            del self.groups[waiting.shape]
        elif shelf:
            self._shelve(group, shelf)
        else:
            self._contend(group)

    def offer(self, group: Group) -> None:
        """Put a group in contention, at the place of its first workload."""
        if group.shelf:
            self._take_out(group)
            self._contend(group)

    def park(self, group: Group, *, hopeless: bool, in_crowd: bool = False) -> Shelf:
        self._take_out(group)
        if self.line.sticky is not None and self.line.sticky[0] is group:
            self.line.sticky = None
        key = self._families.of(group.first.shape), hopeless
        shelf = self.shelves.get(key) or Shelf(key, self, hopeless=hopeless)
        self._shelve(group, shelf, in_crowd=in_crowd)
        return shelf

    def wake(self, shelf: Shelf) -> None:
        if not shelf.is_crowded:
            for first in list(shelf.firsts):
                self.offer(self.groups[first.shape])
        elif shelf.firsts and not (shelf.scout and shelf.scout.first < shelf.firsts[0]):
            self._send_scout(shelf, self.groups[shelf.firsts[0].shape])

    def recall_scout(self, shelf: Shelf) -> None:
        """With no one to follow it."""
        assert shelf.scout
        scout, shelf.scout.scouts_for, shelf.scout = shelf.scout, None, None
        self._take_out(scout)
        self._shelve(scout, shelf)

    def least_of(self, shelf: Shelf) -> Waiting:
        """Its scout, shrunk until it is as easy to admit as any group behind it."""
        assert shelf.scout
        first = shelf.scout.first
        both = zip(self._families.sizes(first.shape), shelf.sizes, strict=True)
        least = (min(own, others[0]) if others else own for own, others in both)
        return msgspec.structs.replace(first, shape=self._families.resized(first.shape, least))

    def _contend(self, group: Group) -> None:
        self.contending[group.first] = group
        self.line.changed[self] = None

    def _shelve(self, group: Group, shelf: Shelf, *, in_crowd: bool = False) -> None:
        self.shelves[shelf.key] = group.shelf = shelf
        shelf.firsts.add(group.first)
        self.parked += group.size
        if shelf.is_crowded:
            group.verdict = None  # it would go out of date, as the group is not tried again
            for others, size in self._sizes(group, shelf):
                others.add(size)
        elif in_crowd or len(shelf.firsts) > FEW_SHAPES:
            rows = (self._families.sizes(first.shape) for first in shelf.firsts)
            shelf.sizes = [SortedList(column) for column in zip(*rows, strict=True)]

    def _take_out(self, group: Group) -> None:
        if shelf := group.shelf:
            shelf.firsts.remove(group.first)
            group.shelf = None
            self.parked -= group.size
            for others, size in self._sizes(group, shelf) if shelf.is_crowded else ():
                others.remove(size)
        else:
            del self.contending[group.first]
            self.line.changed[self] = None
            if shelf := group.scouts_for:
                following = next(shelf.firsts.irange(group.first), None)
                self._send_scout(shelf, self.groups[following.shape] if following else None)
        if shelf and not (shelf.firsts or shelf.scout):
            self.shelves.pop(shelf.key, None)

    def _send_scout(self, shelf: Shelf, group: Group | None) -> None:
        if shelf.scout:
            shelf.scout.scouts_for = None
        shelf.scout = group
        if group:
            self.offer(group)
            group.scouts_for = shelf

    def _sizes(self, group: Group, shelf: Shelf) -> zip[tuple[SortedList[int], int]]:
        return zip(shelf.sizes, self._families.sizes(group.first.shape), strict=True)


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
