"""Parked workloads by what they lack, so that freed room is offered only to those next in turn.

Otherwise each release would try every queue of a cohort, to admit one.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count

from multikueue.admission.fitting.supplies import Headroom, Lack, Room, Supply
from multikueue.admission.queueing.lines import Shelf
from multikueue.admission.queueing.ordering import (
    Prospect,
    is_ordered_overall,
    prospect,
    prospect_overall,
    rivalry,
)
from multikueue.admission.queueing.rivals import Entry, Rivals
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node

WouldGo = Callable[[Shelf], bool]


class Waitlist:
    def __init__(self, graph: QuotaGraph) -> None:
        self.stirred: dict[Supply, None] = {}
        self._graph = graph
        self._rivals: dict[Supply, dict[Node | None, Rivals]] = {}
        self._entries: dict[Shelf, dict[Supply, Entry]] = {}
        self._by_quota: dict[Headroom | None, dict[Supply, None]] = {}
        self._serials = count()

    def __contains__(self, shelf: Shelf) -> bool:
        return shelf in self._entries

    @property
    def quotas(self) -> Collection[Headroom | None]:
        """Those on which its supplies depend."""
        return self._by_quota

    def add(self, shelf: Shelf, lacks: Iterable[Lack]) -> None:
        """On a shelf, the least that any group lacks counts."""
        for lack in lacks:
            known = self._entries.get(shelf, {}).get(lack.supply)
            self._enter(shelf, _either(known.lack, lack) if known else lack)

    def drop(self, shelf: Shelf) -> None:
        for supply, entry in self._entries.pop(shelf, {}).items():
            lists = self._rivals[supply]
            lists[entry.rivalry].remove(entry)
            if not lists[entry.rivalry].size:
                del lists[entry.rivalry]
            if not lists:
                del self._rivals[supply], self._by_quota[supply.quota][supply]
                if not self._by_quota[supply.quota]:
                    del self._by_quota[supply.quota]

    def stir(self, quota: Headroom | None) -> None:
        """It may have more room. None stands for all that lies outside the graph."""
        for supply in self._by_quota.get(quota, ()):
            self.stirred[supply] = None
            for rivals in self._rivals[supply].values():
                for entry in list(rivals.tried.values()):
                    rivals.remove(entry)
                    rivals.add(entry, is_due=True)

    def move_up(self, shelf: Shelf) -> bool:
        """After a release in its own queue. False if that may help it in other ways too."""
        for entry in list(self._entries.get(shelf, {}).values()) if shelf.firsts else ():
            accounts = map(_queue_of(shelf).account, entry.lack.usage)
            if entry.lack.follows_queue or any(each.private for each in accounts):
                return False
            self._enter(shelf, entry.lack)
        return True

    def is_met(self, shelf: Shelf) -> bool:
        return any(entry.lack.is_met for entry in self._entries.get(shelf, {}).values())

    def call_up(self, would_go: WouldGo) -> None:
        """Goes down each list, until those that would go are enough to fill the room.

        `would_go` must drop the shelf.
        """
        for supply in list(self.stirred):
            contests: dict[Node | None, list[Rivals]] = {}
            for among, rivals in self._rivals.get(supply, {}).items():
                is_apart = not is_ordered_overall(self._graph, among)
                contests.setdefault(among if is_apart else None, []).append(rivals)
            rooms, is_contested = supply.rooms() if contests else (), False
            for lists in contests.values():
                is_contested |= self._fill(rooms, lists, would_go)
            if not is_contested:  # or else they may yet leave some of it
                del self.stirred[supply]

    def _fill(self, rooms: Sequence[Room], lists: list[Rivals], would_go: WouldGo) -> bool:
        any_goes, heap = False, list[tuple[object, Entry, Rivals]]()

        def enter(rivals: Rivals) -> None:
            if entry := self._next_of(rivals, rooms):
                is_alone = len(lists) == 1
                place = (
                    () if is_alone else self._standing(entry.shelf, entry.lack, prospect_overall)
                )
                heapq.heappush(heap, (place, entry, rivals))

        for rivals in lists:
            enter(rivals)
        while heap:
            _, entry, rivals = heapq.heappop(heap)
            if entry.shelf in self and entry.lack.is_met_by(rooms) and would_go(entry.shelf):
                rooms, any_goes = [_less(room, entry.lack.amount) for room in rooms], True
            enter(rivals)
        return any_goes

    def _next_of(self, rivals: Rivals, rooms: Sequence[Room]) -> Entry | None:
        while entry := rivals.first(rooms):
            if not entry.shelf.firsts:
                self.drop(entry.shelf)
            elif self._standing(entry.shelf, entry.lack) > entry.standing:  # its queue had a turn
                self._enter(entry.shelf, entry.lack)
            else:
                break
        return entry

    def _standing(self, shelf: Shelf, lack: Lack, by: Prospect = prospect) -> tuple[object, ...]:
        return by(self._graph, _queue_of(shelf), shelf.firsts[0], lack.usage)

    def _enter(self, shelf: Shelf, lack: Lack) -> None:
        """In place of any entry that it has for that supply, at its standing now."""
        supply, among = lack.supply, rivalry(self._graph, _queue_of(shelf))
        entries = self._entries.setdefault(shelf, {})
        rivals = self._rivals.setdefault(supply, {}).setdefault(among, Rivals())
        was_due = supply in entries and rivals.remove(entries[supply])
        standing = self._standing(shelf, lack)
        entries[supply] = Entry(standing, next(self._serials), shelf, lack, among)
        rivals.add(entries[supply], is_due=was_due)
        self._by_quota.setdefault(supply.quota, {})[supply] = None


def _either(one: Lack, other: Lack) -> Lack:
    """What is met whenever one of them is."""
    return (other if other.least < one.least else one)._replace(
        precedence=min(one.precedence, other.precedence),
        follows_queue=one.follows_queue or other.follows_queue,
    )


def _less(room: Room, taken: int) -> Room:
    total = max(0, room.total - taken)
    return Room(min(room.largest, total), total, room.after)


def _queue_of(shelf: Shelf) -> Queue:
    assert isinstance(shelf.lane.route, Queue)
    return shelf.lane.route
