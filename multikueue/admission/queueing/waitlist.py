"""Parked workloads by what they lack, so that freed room is offered only to those next in turn.

Otherwise each release would try every queue of a cohort, to admit one.
"""

from collections.abc import Iterable, Sequence
from itertools import count

from multikueue.admission.fitting.supplies import Lack, Room, Source, Supply
from multikueue.admission.queueing.entries import Entry, place_of
from multikueue.admission.queueing.lanes import Shelf
from multikueue.admission.queueing.lines import Line
from multikueue.admission.queueing.ordering import rivalry
from multikueue.admission.queueing.rivals import Rivals
from multikueue.admission.queueing.sources import Sources, is_sifted
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Node


class Waitlist:
    def __init__(self, graph: QuotaGraph) -> None:
        self.sources = Sources()
        self._graph = graph
        self._rivals: dict[Supply, dict[Node | None, Rivals]] = {}
        self._least: dict[Supply, int] = {}  # none that waits for it needs less
        self._entries: dict[Shelf, dict[Supply, Entry]] = {}
        self._claims: dict[Line, dict[Supply, int]] = {}
        """What preemptors are about to take. Their victims still hold it, so it looks to be had."""
        self._stirred: dict[Supply, None] = {}
        self._news: dict[Source, int] = {}
        """Each with its serial. Much comes at once, so whom it helps is found only when asked."""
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
        for entry in self._entries.pop(shelf, {}).values():
            self._unlist(entry)

    def replace(self, entry: Entry, lack: Lack) -> None:
        self._unlist(self._entries[entry.shelf].pop(entry.lack.supply))
        self.add(entry.shelf, [lack])

    def lacks_of(self, shelf: Shelf) -> list[Lack]:
        return [entry.lack for entry in self._entries.get(shelf, {}).values()]

    def stir(self, source: Source) -> None:
        """Those that have failed so far are due again."""
        if source in self.sources:
            self._news[source] = next(self._serials)

    def look_again(self, supply: Supply) -> None:
        """In the next roll call, for those that are due already."""
        if is_sifted(supply):
            self._news.setdefault(supply.sources[0], 0)  # by then, it may not be worth a count
        else:
            self._stirred[supply] = None

    @property
    def is_stirred(self) -> bool:
        if not self._stirred:
            self._follow_news()
        return bool(self._stirred)

    def claim(self, entry: Entry) -> None:
        self._claims.setdefault(entry.shelf.lane.line, {})[entry.lack.supply] = entry.lack.amount

    def end_claims(self, line: Line) -> None:
        """Its head may no longer be the preemptor that was called."""
        self._stirred.update(dict.fromkeys(self._claims.pop(line, ())))

    def counts_victims(self, shelf: Shelf) -> bool:
        return any(lack.counts_victims for lack in self.lacks_of(shelf))

    def move_up(self, shelf: Shelf) -> bool:
        """After a release in its own queue. False if that may help it in other ways too."""
        for entry in list(self._entries.get(shelf, {}).values()) if shelf.firsts else ():
            accounts = map(shelf.queue.account, entry.lack.usage)
            if entry.lack.follows_queue or any(each.private for each in accounts):
                return False
            if place_of(self._graph, shelf, entry.lack) != (entry.standing, entry.shelters):
                self._enter(shelf, entry.lack)
        return True

    def is_met(self, shelf: Shelf) -> bool:
        return any(lack.is_met for lack in self.lacks_of(shelf))

    def take_stirred(self) -> dict[Supply, Sequence[Room]]:
        """What each of them has, less what is claimed."""
        self._follow_news()
        stirred, self._stirred = self._stirred, {}
        found = {supply: supply.rooms() for supply in stirred if supply in self._rivals}
        for claims in self._claims.values():
            for supply in claims.keys() & found.keys():
                found[supply] = [room.less(claims[supply]) for room in found[supply]]
        return found

    def may_help(self, supply: Supply, rooms: Sequence[Room]) -> bool:
        """If not, none of its lists need be asked. There may be one for each cohort."""
        return supply in self._least and rooms[0].largest >= self._least[supply]

    def lists_for(self, supply: Supply) -> list[Rivals]:
        return list(self._rivals.get(supply, {}).values())

    def next_of(self, rivals: Rivals, rooms: Sequence[Room]) -> Entry | None:
        while entry := rivals.first(rooms):
            if not entry.shelf.firsts:
                self.drop(entry.shelf)
            elif entry.basis != _basis_of(entry.shelf):  # as when its queue has had a turn
                self._enter(entry.shelf, entry.lack)
            else:
                break
        return entry

    def _follow_news(self) -> None:
        for supply in self.sources.helped_by(*self._news) if self._news else ():
            self._stirred[supply] = None
            for rivals in (each for each in self._rivals[supply].values() if each.tried):
                before = self._mark_for(supply)
                for entry in [x for x in rivals.tried.values() if x.serial < before]:
                    rivals.remove(entry)
                    rivals.add(entry, is_due=True)
        self._news.clear()

    def _mark_for(self, supply: Supply) -> int:
        """Its entries from before this have news that is yet to be followed."""
        return max([0, *(self._news.get(each, 0) for each in supply.sources)]) if self._news else 0

    def _enter(self, shelf: Shelf, lack: Lack) -> None:
        """In place of any entry that it has for that supply, at its standing now."""
        supply, among = lack.supply, rivalry(self._graph, shelf.queue)
        entries = self._entries.setdefault(shelf, {})
        if supply not in self._rivals:
            self.sources.add(supply)
        self._least[supply] = min(lack.least, self._least.get(supply, lack.least))
        rivals = self._rivals.setdefault(supply, {}).setdefault(among, Rivals())
        old = entries.get(supply)
        was_due = old is not None and (rivals.remove(old) or old.serial < self._mark_for(supply))
        standing, shelters = place_of(self._graph, shelf, lack)
        serial, basis = next(self._serials), _basis_of(shelf)
        entries[supply] = Entry(standing, serial, shelf, lack, shelters, among, basis)
        rivals.add(entries[supply], is_due=was_due)

    def _unlist(self, entry: Entry) -> None:
        lists = self._rivals[supply := entry.lack.supply]
        lists[entry.rivalry].remove(entry)
        if not lists[entry.rivalry].size:
            del lists[entry.rivalry]
        if not lists:
            del self._rivals[supply], self._least[supply]
            self.sources.remove(supply)


def _basis_of(shelf: Shelf) -> object:
    return shelf.queue.changes, shelf.firsts[0].arrival


def _either(one: Lack, other: Lack) -> Lack:
    """What is met whenever one of them is."""
    return (other if other.least < one.least else one)._replace(
        precedence=min(one.precedence, other.precedence),
        follows_queue=one.follows_queue or other.follows_queue,
        if_covered=one.if_covered and other.if_covered,
    )
