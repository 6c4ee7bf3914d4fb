"""The waiting workloads of one LocalQueue.

Each group of them is either in contention, or parked on a shelf with the rest of its family.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING

import msgspec
from sortedcontainers import SortedDict, SortedList

from multikueue.admission.assignment import Shape
from multikueue.admission.queueing.families import Families
from multikueue.admission.queueing.groups import Group, Waiting
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.model.objects import Key

if TYPE_CHECKING:
    from multikueue.admission.queueing.lines import Line

FEW_SHAPES = 8
"""With more on a shelf, they are no longer all tried whenever there is room."""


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
