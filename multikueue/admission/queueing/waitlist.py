"""Parked workloads by what they lack, so that freed room is offered only to those next in turn.

Otherwise each release would try every queue of a cohort, to admit one.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count

from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.fitting.supplies import Lack, Room, Source, Supply
from multikueue.admission.queueing.lines import Line, Shelf
from multikueue.admission.queueing.ordering import (
    Prospect,
    is_ordered_overall,
    prospect,
    prospect_overall,
    rivalry,
)
from multikueue.admission.queueing.rivals import Entry, Rivals
from multikueue.admission.queueing.sources import Sources
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node

Call = Callable[[Shelf], Nomination | None]
"""Drops and wakes a shelf. Returns what the head of its line would get, if that was tried."""


class Waitlist:
    def __init__(self, graph: QuotaGraph) -> None:
        self.stirred: dict[Supply, None] = {}
        self.sources = Sources()
        self._graph = graph
        self._rivals: dict[Supply, dict[Node | None, Rivals]] = {}
        self._entries: dict[Shelf, dict[Supply, Entry]] = {}
        self._claims: dict[Line, Counter[Supply]] = {}
        """What preemptors are about to take. Their victims still hold it, so it looks to be had."""
        self._serials = count()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, shelf: Shelf) -> bool:
        return shelf in self._entries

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
                del self._rivals[supply]
                self.sources.remove(supply)

    def stir(self, source: Source) -> None:
        for supply in self.sources.helped_by(source):
            self.stirred[supply] = None
            for rivals in self._rivals[supply].values():
                for entry in list(rivals.tried.values()):
                    rivals.remove(entry)
                    rivals.add(entry, is_due=True)

    def end_claims(self, line: Line) -> None:
        """Its head may no longer be the preemptor that was called."""
        self.stirred.update(dict.fromkeys(self._claims.pop(line, ())))

    def counts_victims(self, shelf: Shelf) -> bool:
        return any(entry.lack.counts_victims for entry in self._entries.get(shelf, {}).values())

    def move_up(self, shelf: Shelf) -> bool:
        """After a release in its own queue. False if that may help it in other ways too."""
        for entry in list(self._entries.get(shelf, {}).values()) if shelf.firsts else ():
            accounts = map(_queue_of(shelf).account, entry.lack.usage)
            if entry.lack.follows_queue or any(each.private for each in accounts):
                return False
            if self._standing(shelf, entry.lack) != entry.standing:
                self._enter(shelf, entry.lack)
        return True

    def is_met(self, shelf: Shelf) -> bool:
        return any(entry.lack.is_met for entry in self._entries.get(shelf, {}).values())

    def call_up(self, call: Call) -> None:
        """Goes down each list, until those that would go are enough to fill the room."""
        for supply in list(self.stirred):
            contests: dict[Node | None, list[Rivals]] = {}
            for among, rivals in self._rivals.get(supply, {}).items():
                is_apart = not is_ordered_overall(self._graph, among)
                contests.setdefault(among if is_apart else None, []).append(rivals)
            rooms, is_contested = supply.rooms() if contests else (), False
            if claimed := sum(each[supply] for each in self._claims.values()):
                rooms = [_less(room, claimed) for room in rooms]
            for lists in contests.values():
                is_contested |= self._fill(rooms, lists, call)
            if not is_contested:  # or else they may yet leave some of it
                del self.stirred[supply]

    def _fill(self, rooms: Sequence[Room], lists: list[Rivals], call: Call) -> bool:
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
            shelf, lack = entry.shelf, entry.lack
            found = call(shelf) if shelf in self and lack.is_met_by(rooms) else None
            if found and (found.assignment.fits or (found.victims and lack.counts_victims)):
                rooms = [_less(room, lack.amount) for room in rooms]
                any_goes |= found.assignment.fits
                if found.victims:
                    self._claims.setdefault(shelf.lane.line, Counter())[lack.supply] = lack.amount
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
        if supply not in self._rivals:
            self.sources.add(supply)
        rivals = self._rivals.setdefault(supply, {}).setdefault(among, Rivals())
        was_due = supply in entries and rivals.remove(entries[supply])
        standing = self._standing(shelf, lack)
        entries[supply] = Entry(standing, next(self._serials), shelf, lack, among)
        rivals.add(entries[supply], is_due=was_due)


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
