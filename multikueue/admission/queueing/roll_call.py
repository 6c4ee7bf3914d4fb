"""One pass down the waitlist, which calls those next in turn until they would fill the room."""

from collections.abc import Callable, Iterable, Sequence

from multikueue.admission.fitting.supplies import CLOSED, Headroom, Room, Supply
from multikueue.admission.queueing.entries import Entry
from multikueue.admission.queueing.keepers import Keepers, Yielding, yielding
from multikueue.admission.queueing.lanes import Shelf
from multikueue.admission.queueing.ordering import Head, Standings, first_in_turn, standings
from multikueue.admission.queueing.rivals import Rivals
from multikueue.admission.queueing.waitlist import Waitlist
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Node

Call = Callable[[Shelf], Head | None]
"""Drops and wakes a shelf. Returns the head of its line, if that was tried."""


class RollCall:
    """All lists take part together, since those that lack different things want the same room."""

    def __init__(self, graph: QuotaGraph, waitlist: Waitlist, keepers: Keepers) -> None:
        self._graph = graph
        self._waitlist = waitlist
        self._keepers = keepers
        self._rooms = waitlist.take_stirred()
        self._unreduced: dict[Supply, Sequence[Room]] = {}  # of those that a head takes from
        self._fronts: dict[Supply, dict[Rivals, Entry]] = {}
        for supply in self._rooms:
            self._advance(supply, waitlist.lists_for(supply))

    def run(self, call: Call) -> None:
        while any(self._fronts.values()):
            rivals, entry = self._first()
            supply = entry.lack.supply
            is_shut_out = entry.shelf in self._waitlist and self._keepers.call_ahead_of(entry)
            if is_shut_out and isinstance(supply, Yielding):
                del self._fronts[supply][rivals]  # as are all behind it
                continue
            if entry.shelf not in self._waitlist:
                pass  # it was called for another supply, or as a keeper
            elif is_shut_out:
                self._waitlist.replace(entry, yielding(entry.shelf.queue, entry.lack))
            elif head := call(entry.shelf):
                self._set_aside(entry, head)
            self._advance(supply, [rivals])

    def _first(self) -> tuple[Rivals, Entry]:
        best: dict[Node | None, tuple[Rivals, Entry]] = {}  # of each rivalry
        for fronts in self._fronts.values():
            for rivals, entry in fronts.items():
                if entry.shelf not in self._waitlist:
                    return rivals, entry
                if (other := best.get(entry.rivalry)) is None or entry < other[1]:
                    best[entry.rivalry] = rivals, entry
        if len(best) == 1:
            return best.popitem()[1]
        return best[first_in_turn({among: self._standings(*x) for among, x in best.items()})]

    def _standings(self, rivals: Rivals, entry: Entry) -> Standings:
        known, basis = rivals.standings.get(entry.serial), _usage_above(entry)
        if known is None or known[0] != basis:
            shelf = entry.shelf
            found = standings(shelf.queue, shelf.firsts[0], entry.lack.usage)
            known = rivals.standings[entry.serial] = basis, found
        return known[1]

    def _set_aside(self, entry: Entry, head: Head) -> None:
        """What the one that was called is about to take."""
        if head.nomination.assignment.fits:
            crowded = [
                supply
                for supply, fronts in self._fronts.items()
                if supply == entry.lack.supply or _is_crowded_out(supply, fronts.values(), entry)
            ]
            for supply in crowded:
                self._waitlist.look_again(supply)  # since it may yet leave some
            self._reduce(crowded, entry.lack.amount)
        elif head.nomination.victims and entry.lack.counts_victims:
            self._waitlist.claim(entry)
            self._reduce([entry.lack.supply], entry.lack.amount)
            if any(each.queue is not head.queue for each in head.nomination.victims):
                self._put_off_behind(entry)

    def _put_off_behind(self, by: Entry) -> None:
        """The next would mostly find the same victims, so all wait in turn for another pass."""
        for supply, fronts in self._fronts.items():
            if _is_crowded_out(supply, fronts.values(), by):
                self._waitlist.look_again(supply)
                self._rooms[supply] = [CLOSED]
                fronts.clear()

    def _reduce(self, supplies: Sequence[Supply], taken: int) -> None:
        for supply in supplies:
            self._unreduced.setdefault(supply, self._rooms[supply])
            self._rooms[supply] = [room.less(taken) for room in self._rooms[supply]]
        for supply in supplies:
            self._advance(supply, list(self._fronts[supply]))

    def _advance(self, supply: Supply, lists: Iterable[Rivals]) -> None:
        fronts, rooms = self._fronts.setdefault(supply, {}), self._rooms[supply]
        if not self._waitlist.may_help(supply, rooms):
            fronts.clear()
            return
        for rivals in lists:
            entry = self._waitlist.next_of(rivals, rooms)
            if entry and self._is_outbid(entry):
                self._waitlist.look_again(supply)
                entry = None
            if entry:
                fronts[rivals] = entry
            else:
                fronts.pop(rivals, None)

    def _is_outbid(self, entry: Entry) -> bool:
        """It would seek no victims while there is free room, but that is for those ahead of it."""
        if not (entry.lack.counts_victims and self._unreduced):
            return False
        return any(
            lack.is_met_by(rooms) and not lack.is_met_by(self._rooms[lack.supply])
            for lack in self._waitlist.lacks_of(entry.shelf)
            if not lack.needs_victims and (rooms := self._unreduced.get(lack.supply))
        )


def _usage_above(entry: Entry) -> list[int]:
    """Of the cohorts between its queue and the root."""
    node, used = entry.rivalry, []
    while node and node.parent:
        used += [each.used for each in node.accounts.values()]
        node = node.parent
    return used


def _is_crowded_out(supply: Supply, fronts: Iterable[Entry], by: Entry) -> bool:
    """Whether what the other takes is likely to come out of this supply too."""
    limits = (each.node for each in supply.sources if isinstance(each, Headroom))
    is_same_pair = any(each.lack.pair == by.lack.pair for each in fronts)
    return is_same_pair and all(x in by.shelf.queue.path() for x in limits)
