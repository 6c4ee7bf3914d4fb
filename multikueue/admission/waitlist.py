"""Parked workloads by what they lack, so that freed room is offered only to those next in turn.

Otherwise each release would try every queue of a cohort, to admit one.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from sortedcontainers import SortedList

from multikueue.admission.graph import QuotaGraph
from multikueue.admission.lines import Shelf
from multikueue.admission.ordering import prospect
from multikueue.admission.queues import Queue
from multikueue.admission.supplies import Headroom, Lack, Supply


class _Entry(NamedTuple):
    standing: tuple[object, ...]
    serial: int
    shelf: Shelf
    lack: Lack


class _Rivals:
    """Children of one cohort that lack about as much of one supply.

    Their order follows from each one's own usage, so another's admission does not change it.
    """

    def __init__(self) -> None:
        self.due: SortedList[_Entry] = SortedList()
        self.tried: dict[int, _Entry] = {}  # by serial: those that failed since the last news


class Waitlist:
    def __init__(self, graph: QuotaGraph) -> None:
        self.stirred: dict[Supply, None] = {}
        self._graph = graph
        self._rivals: dict[Supply, dict[Hashable, _Rivals]] = {}
        self._entries: dict[Shelf, dict[Supply, tuple[Hashable, _Entry]]] = {}
        self._outside: dict[Supply, None] = {}
        self._serials = count()

    @property
    def supplies(self) -> Collection[Supply]:
        return self._rivals

    def add(self, shelf: Shelf, lacks: Iterable[Lack]) -> None:
        """On a shelf, the least that any group lacks counts."""
        for lack in lacks:
            entries = self._entries.setdefault(shelf, {})
            if known := entries.get(lack.supply):
                if known[1].lack.least <= lack.least:
                    continue
                self._strike(*known)
            kind = _queue_of(shelf).parent, lack.least.bit_length()
            entry = _Entry(self._standing(shelf, lack), next(self._serials), shelf, lack)
            rivals = self._rivals.setdefault(lack.supply, {}).setdefault(kind, _Rivals())
            rivals.tried[entry.serial] = entry
            entries[lack.supply] = kind, entry
            if not isinstance(lack.supply, Headroom):
                self._outside[lack.supply] = None

    def drop(self, shelf: Shelf) -> None:
        for kind, entry in self._entries.pop(shelf, {}).values():
            self._strike(kind, entry)

    def stir(self, supply: Supply) -> None:
        """It may have more room."""
        for rivals in self._rivals.get(supply, {}).values():
            self.stirred[supply] = None
            if rivals.tried:
                rivals.due.update(rivals.tried.values())
                rivals.tried.clear()

    def stir_outside(self) -> None:
        """Any supply but the graph's own quota may have more room."""
        for supply in self._outside:
            self.stir(supply)

    def __contains__(self, shelf: Shelf) -> bool:
        return shelf in self._entries

    def is_met(self, shelf: Shelf) -> bool:
        lacks = (entry.lack for _, entry in self._entries.get(shelf, {}).values())
        return any(lack.least <= max(lack.supply.rooms(), default=0) for lack in lacks)

    def call_up(self, would_go: Callable[[Shelf], bool | None]) -> None:
        """Goes down each list, until those that would go are enough to fill the room.

        `would_go` must drop the shelf. It answers None to leave the rest for later.
        """
        for supply in list(self.stirred):
            rooms, is_contested = supply.rooms(), False
            for rivals in list(self._rivals.get(supply, {}).values()):
                left = sum(rooms)
                for entry in self._in_order(rivals, max(rooms, default=0)):
                    if (goes := would_go(entry.shelf)) is None:
                        return
                    if goes and (left := left - entry.lack.amount) <= 0:
                        is_contested = True  # they may yet leave some of it
                        break
            if not is_contested:
                del self.stirred[supply]

    def _in_order(self, rivals: _Rivals, room: int) -> Iterator[_Entry]:
        index = 0
        while index < len(rivals.due):
            entry = rivals.due[index]
            if entry.lack.least.bit_length() > room.bit_length():
                return
            if not entry.shelf.groups:
                self.drop(entry.shelf)
            elif entry.lack.least > room:
                index += 1
            elif (standing := self._standing(entry.shelf, entry.lack)) > entry.standing:
                # Its queue has had a turn since.
                entries, moved = self._entries[entry.shelf], entry._replace(standing=standing)
                entries[entry.lack.supply] = entries[entry.lack.supply][0], moved
                del rivals.due[index]
                rivals.due.add(moved)
            else:
                yield entry
                index = rivals.due.bisect_left(entry)

    def _standing(self, shelf: Shelf, lack: Lack) -> tuple[object, ...]:
        return prospect(self._graph, _queue_of(shelf), shelf.groups.peekitem(0)[0], lack.usage)

    def _strike(self, kind: Hashable, entry: _Entry) -> None:
        kinds = self._rivals[entry.lack.supply]
        rivals = kinds[kind]
        if rivals.tried.pop(entry.serial, None) is None:
            rivals.due.remove(entry)
        if not (rivals.due or rivals.tried):
            del kinds[kind]
        if not kinds:
            del self._rivals[entry.lack.supply]
            self._outside.pop(entry.lack.supply, None)


def _queue_of(shelf: Shelf) -> Queue:
    assert isinstance(shelf.lane.route, Queue)
    return shelf.lane.route
