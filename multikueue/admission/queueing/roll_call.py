"""One pass down the waitlist, which calls those next in turn until they would fill the room."""

from collections.abc import Callable

from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.fitting.supplies import Headroom, Supply
from multikueue.admission.queueing.lanes import Shelf
from multikueue.admission.queueing.ordering import Standings, first_in_turn, standings
from multikueue.admission.queueing.rivals import Entry, Rivals
from multikueue.admission.queueing.waitlist import Waitlist
from multikueue.admission.quota.graph import QuotaGraph

Call = Callable[[Shelf], Nomination | None]
"""Drops and wakes a shelf. Returns what the head of its line would get, if that was tried."""


class RollCall:
    """All lists take part together, since those that lack different things want the same room."""

    def __init__(self, graph: QuotaGraph, waitlist: Waitlist) -> None:
        self._graph = graph
        self._waitlist = waitlist
        self._rooms = waitlist.take_stirred()
        self._fronts: dict[Rivals, Entry] = {}
        for supply in self._rooms:
            for rivals in waitlist.lists_for(supply):
                self._advance(rivals, supply)

    def run(self, call: Call) -> None:
        while self._fronts:
            entry = self._fronts[rivals := self._first()]
            found = call(entry.shelf) if entry.shelf in self._waitlist else None
            if found and found.assignment.fits:
                self._take(entry, [x for x in self._fronts.values() if _is_crowded_out(x, entry)])
            elif found and found.victims and entry.lack.counts_victims:
                self._waitlist.claim(entry)
                self._reduce(entry.lack.supply, entry.lack.amount)
            self._advance(rivals, entry.lack.supply)

    def _first(self) -> Rivals:
        if len(self._fronts) == 1:
            return next(iter(self._fronts))
        for rivals, entry in self._fronts.items():
            if entry.shelf not in self._waitlist:
                return rivals  # it was called for another supply
        return first_in_turn({each: self._standings(each) for each in self._fronts})

    def _standings(self, rivals: Rivals) -> Standings:
        shelf, usage = (entry := self._fronts[rivals]).shelf, entry.lack.usage
        above = list(shelf.queue.path())[1:-1]
        basis = entry.serial, [each.used for node in above for each in node.accounts.values()]
        if rivals.front[0] != basis:
            rivals.front = basis, standings(self._graph, shelf.queue, shelf.firsts[0], usage)
        return rivals.front[1]

    def _take(self, entry: Entry, others: list[Entry]) -> None:
        for supply in dict.fromkeys(each.lack.supply for each in (entry, *others)):
            self._waitlist.stirred[supply] = None  # since it may yet leave some
            self._reduce(supply, entry.lack.amount)

    def _reduce(self, supply: Supply, taken: int) -> None:
        rooms = self._rooms[supply] = [room.less(taken) for room in self._rooms[supply]]
        for rivals, entry in list(self._fronts.items()):
            if entry.lack.supply == supply and not entry.lack.is_met_by(rooms):
                self._advance(rivals, supply)

    def _advance(self, rivals: Rivals, supply: Supply) -> None:
        self._fronts.pop(rivals, None)
        if entry := self._waitlist.next_of(rivals, self._rooms[supply]):
            self._fronts[rivals] = entry


def _is_crowded_out(entry: Entry, by: Entry) -> bool:
    """Whether what the other takes is likely to come out of its supply too."""
    limits = (each.node for each in entry.lack.supply.sources if isinstance(each, Headroom))
    return entry.lack.pair == by.lack.pair and all(x in by.shelf.queue.path() for x in limits)
