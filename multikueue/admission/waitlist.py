"""Parked workloads by what they lack, so that freed room is offered only to those next in turn.

Otherwise each release would try every queue of a cohort, to admit one.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import count
from typing import NamedTuple

from sortedcontainers import SortedList

from multikueue.admission.graph import QuotaGraph
from multikueue.admission.lacks import Headroom, Lack, Supply
from multikueue.admission.lines import Shelf
from multikueue.admission.ordering import prospect
from multikueue.admission.queues import Queue
from multikueue.admission.tree import Node


class _Entry(NamedTuple):
    standing: tuple[object, ...]
    serial: int
    shelf: Shelf
    lack: Lack
    cohort: Node | None


class _Rivals:
    """The children of one cohort that lack one supply.

    Their order follows from each one's own usage, so another's admission does not change it.
    """

    def __init__(self) -> None:
        self.size = 0
        self.tried: dict[int, _Entry] = {}
        """By serial: those that have failed since the last news."""
        self._due: defaultdict[int, SortedList[_Entry]] = defaultdict(SortedList)  # by magnitude

    def add(self, entry: _Entry, *, is_due: bool) -> None:
        self.size += 1
        if is_due:
            self._due[entry.lack.least.bit_length()].add(entry)
        else:
            self.tried[entry.serial] = entry

    def remove(self, entry: _Entry) -> bool:
        """Returns whether it was due."""
        self.size -= 1
        if is_due := self.tried.pop(entry.serial, None) is None:
            self._due[entry.lack.least.bit_length()].remove(entry)
        return is_due

    def first(self, room: int) -> _Entry | None:
        """Of those that are due and that this room may help."""
        lists = (due for magnitude, due in self._due.items() if magnitude <= room.bit_length())
        firsts = (next((each for each in due if each.lack.least <= room), None) for due in lists)
        return min(filter(None, firsts), default=None)


class Waitlist:
    def __init__(self, graph: QuotaGraph) -> None:
        self.stirred: dict[Supply, None] = {}
        self._graph = graph
        self._rivals: dict[Supply, dict[Node | None, _Rivals]] = {}
        self._entries: dict[Shelf, dict[Supply, _Entry]] = {}
        self._outside: dict[Supply, None] = {}
        self._serials = count()

    def __contains__(self, shelf: Shelf) -> bool:
        return shelf in self._entries

    @property
    def supplies(self) -> Collection[Supply]:
        return self._rivals

    def add(self, shelf: Shelf, lacks: Iterable[Lack]) -> None:
        """On a shelf, the least that any group lacks counts."""
        for lack in lacks:
            known = self._entries.get(shelf, {}).get(lack.supply)
            if known is None or lack.least < known.lack.least:
                self._enter(shelf, lack)

    def drop(self, shelf: Shelf) -> None:
        for supply, entry in self._entries.pop(shelf, {}).items():
            by_cohort = self._rivals[supply]
            by_cohort[entry.cohort].remove(entry)
            if not by_cohort[entry.cohort].size:
                del by_cohort[entry.cohort]
            if not by_cohort:
                del self._rivals[supply]
                self._outside.pop(supply, None)

    def stir(self, supply: Supply) -> None:
        """It may have more room."""
        for rivals in self._rivals.get(supply, {}).values():
            self.stirred[supply] = None
            for entry in list(rivals.tried.values()):
                rivals.remove(entry)
                rivals.add(entry, is_due=True)

    def stir_outside(self) -> None:
        """Any supply but the graph's own quota may have more room."""
        for supply in self._outside:
            self.stir(supply)

    def move_up(self, shelf: Shelf) -> bool:
        """After a release in its own queue. False if that may help it in other ways too."""
        for entry in list(self._entries.get(shelf, {}).values()) if shelf.groups else ():
            accounts = map(_queue_of(shelf).account, entry.lack.usage)
            if entry.lack.may_preempt or any(each.private for each in accounts):
                return False
            self._enter(shelf, entry.lack)
        return True

    def is_met(self, shelf: Shelf) -> bool:
        lacks = (entry.lack for entry in self._entries.get(shelf, {}).values())
        return any(lack.least <= max(lack.supply.rooms(), default=0) for lack in lacks)

    def call_up(self, would_go: Callable[[Shelf], bool | None]) -> None:
        """Goes down each list, until those that would go are enough to fill the room.

        `would_go` must drop the shelf. It answers None to leave the rest for later.
        """
        for supply in list(self.stirred):
            rooms, is_contested = supply.rooms(), False
            largest, total = max(rooms, default=0), sum(rooms)
            for rivals in list(self._rivals.get(supply, {}).values()) if total else ():
                left = total
                while entry := self._next_of(rivals, min(largest, left)):
                    if (goes := would_go(entry.shelf)) is None:
                        return
                    if goes:
                        left, is_contested = max(0, left - entry.lack.amount), True
            if not is_contested:  # or else they may yet leave some of it
                del self.stirred[supply]

    def _next_of(self, rivals: _Rivals, room: int) -> _Entry | None:
        while entry := rivals.first(room):
            if not entry.shelf.groups:
                self.drop(entry.shelf)
            elif self._standing(entry.shelf, entry.lack) > entry.standing:  # its queue had a turn
                self._enter(entry.shelf, entry.lack)
            else:
                break
        return entry

    def _standing(self, shelf: Shelf, lack: Lack) -> tuple[object, ...]:
        return prospect(self._graph, _queue_of(shelf), shelf.groups.peekitem(0)[0], lack.usage)

    def _enter(self, shelf: Shelf, lack: Lack) -> None:
        """In place of any entry that it has for that supply, at its standing now."""
        supply, cohort = lack.supply, _queue_of(shelf).parent
        entries = self._entries.setdefault(shelf, {})
        rivals = self._rivals.setdefault(supply, {}).setdefault(cohort, _Rivals())
        was_due = supply in entries and rivals.remove(entries[supply])
        standing = self._standing(shelf, lack)
        entries[supply] = _Entry(standing, next(self._serials), shelf, lack, cohort)
        rivals.add(entries[supply], is_due=was_due)
        if not isinstance(supply, Headroom):
            self._outside[supply] = None


def _queue_of(shelf: Shelf) -> Queue:
    assert isinstance(shelf.lane.route, Queue)
    return shelf.lane.route
