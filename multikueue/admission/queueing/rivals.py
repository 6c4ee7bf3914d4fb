"""One list of the waitlist: parked shelves in turn, indexed by the room that each could use."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sortedcontainers import SortedKeyList, SortedList

from multikueue.admission.fitting.supplies import Precedence, Room
from multikueue.admission.queueing.entries import NO_TURN, Entry
from multikueue.admission.queueing.ordering import Standings
from multikueue.admission.queueing.shelters import Shelters


class _Due:
    """Entries that need about the same amount, and have not failed since the last news."""

    def __init__(self) -> None:
        self.shelters = Shelters()
        self._in_turn: SortedList[Entry] = SortedList()
        self._by_precedence: SortedKeyList[Entry, tuple[Precedence, float]] = SortedKeyList(
            key=lambda entry: (entry.lack.precedence, entry.serial)
        )

    def add(self, entry: Entry) -> None:
        self._in_turn.add(entry)
        self.shelters.add(entry)
        if entry.lack.precedence:
            self._by_precedence.add(entry)

    def remove(self, entry: Entry) -> None:
        self._in_turn.remove(entry)
        self.shelters.remove(entry)
        if entry.lack.precedence:
            self._by_precedence.remove(entry)

    def first(self, rooms: Sequence[Room], least: int) -> Entry | None:
        """The first in turn that has enough. None of them needs less than `least`."""

        if not self._in_turn:
            return None
        if (first := self._in_turn[0]).lack.is_met_by(rooms):
            return first

        def helped(entries: Iterable[Entry]) -> Iterator[Entry]:
            return (entry for entry in entries if entry.lack.is_met_by(rooms))

        short = next((room for room in rooms if room.largest < least), None)
        if short is rooms[0]:
            return None
        if short is None:
            return next(helped(self._in_turn), None)
        ahead = self._by_precedence.irange_key(max_key=(short.after, math.inf))
        return min(helped(ahead), default=None)


class Rivals:
    """The queues of one rivalry that lack one supply."""

    def __init__(self) -> None:
        self.size = 0
        self.tried: dict[int, Entry] = {}
        """By serial: those that have failed since the last news."""
        # A roll call asks every list, and few have changed since the last.
        self.standings: dict[int, tuple[object, Standings]] = {}
        """By serial, those that were worked out, after what they depend on."""
        self._sheltered = 0
        self._enough = 0  # for any of them
        self._firsts: dict[int, Entry | None] = {}  # by the room, if that is the same for all
        self._due: defaultdict[int, _Due] = defaultdict(_Due)  # by magnitude

    def add(self, entry: Entry, *, is_due: bool) -> None:
        self.size += 1
        self._enough = max(self._enough, entry.lack.least)
        self._sheltered += bool(entry.shelters)
        self._firsts.clear()
        if is_due:
            self._due[entry.lack.least.bit_length()].add(entry)
        else:
            self.tried[entry.serial] = entry

    def remove(self, entry: Entry) -> bool:
        """Returns whether it was due."""
        self.size -= 1
        self._sheltered -= bool(entry.shelters)
        self._firsts.clear()
        self.standings.pop(entry.serial, None)
        if is_due := self.tried.pop(entry.serial, None) is None:
            self._due[entry.lack.least.bit_length()].remove(entry)
        return is_due

    def first(self, rooms: Sequence[Room]) -> Entry | None:
        """Of those that are due and that these rooms may help."""
        if len(rooms) > 1 or self._sheltered:
            return self._find_first(rooms)
        if (room := min(rooms[0].largest, self._enough)) not in self._firsts:
            self._firsts[room] = self._find_first(rooms)
        return self._firsts[room]

    def _find_first(self, rooms: Sequence[Room]) -> Entry | None:
        most = max(0, rooms[0].largest).bit_length()
        helped = [
            (first, due)
            for x, due in self._due.items()
            if x <= most and (first := due.first(rooms, 2**x // 2))
        ]
        if not helped:
            return None
        best = min(helped)[0]
        for _, due in helped if self._sheltered else ():
            best = due.shelters.sooner(best, rooms)
        return None if best.standing[0] == NO_TURN else best
