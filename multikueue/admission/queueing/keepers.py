"""Resting StrictFIFO heads that keep quota back, which a cycle calls only as far as they matter.

A head that is short of quota keeps it from every later head. There may be a thousand such heads,
but the first mostly leaves nothing, and the rest then change no one's fate. So they are called in
turn until each head that could go is shut out. Those whom they shut out are not called at all.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.fitting.stakes import Scarcity, ways_of
from multikueue.admission.fitting.supplies import Lack, Room, Source, Supply
from multikueue.admission.queueing.barrier import Barrier, needs_free_quota
from multikueue.admission.queueing.entries import Entry
from multikueue.admission.queueing.lanes import Shelf
from multikueue.admission.queueing.ordering import Head
from multikueue.admission.queueing.waitlist import Waitlist
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Usage


@dataclass(frozen=True, slots=True)
class Yielding:
    """A supply for those who need a pair of one root too, so that one keeper shuts out them all."""

    supply: Supply
    root: Node
    pair: Pair

    @property
    def sources(self) -> Sequence[Source]:
        return *self.supply.sources, self.root

    def rooms(self) -> Sequence[Room]:
        return self.supply.rooms()


def yielding(queue: Queue, lack: Lack) -> Lack:
    return lack._replace(supply=Yielding(lack.supply, queue.root, lack.pair))


class _Goer(NamedTuple):
    """A head that could go if nothing were kept back."""

    queue: Queue
    ways: dict[tuple[str, ...], Usage]
    freed: Counter[Pair]
    """By its victims."""


class Keepers:
    """For one cycle. A tournament of nested cohorts has none, as each head there bears on all."""

    def __init__(
        self, graph: QuotaGraph, stakes: Waitlist, call: Callable[[Shelf], Head | None]
    ) -> None:
        """`call` wakes a line, and returns its head if that was tried."""
        self._graph = graph
        self._stakes = stakes
        self._wake = call
        self._scarcities: dict[Node, dict[Scarcity, Sequence[Room]]] = {}
        self.barrier = Barrier(graph)

    def call_against(self, root: Node, heads: Iterable[Head | None]) -> None:
        """Calls all that bear on these heads' fate. One that was not tried might want anything."""
        if not (self._stakes and self._next(root)):
            return
        goers, pending = list[_Goer](), list(heads)
        while None not in pending:
            goers += (self._goer(head) for head in pending if head and head.nomination.succeeds)
            freed = sum((each.freed for each in goers), Counter[Pair]())
            obstacles = filter(None, (self._in_the_way_of(each, freed) for each in goers))
            if not (entry := min(obstacles, default=None)):
                return
            pending = [self._call(entry)]
        while entry := self._next(root):
            self._call(entry)

    def call_ahead_of(self, entry: Entry) -> bool:
        """Returns whether they leave it nothing of the pair that it lacks."""
        shelf, lack = entry.shelf, entry.lack
        if not (self._stakes and shelf is shelf.lane.line.held_up):
            return False
        queue = shelf.queue
        if not needs_free_quota(queue, shelf.firsts[0], lack):
            return False
        if queue.root.account(lack.pair).available() <= 0:  # there is nothing for them to keep
            return True
        while not self.barrier.is_closed(queue.root, lack.pair, entry.standing):
            keeper = self._next(queue.root, lack.pair[:1])
            if not (keeper and keeper.standing < entry.standing):
                return False
            self._call(keeper)
        return True

    def _goer(self, head: Head) -> _Goer:
        least = [replace(p, count=p.min_count or p.count) for p in head.waiting.shape.pod_sets]
        freed = sum((Counter(x.holder.usage) for x in head.nomination.victims), Counter[Pair]())
        return _Goer(head.queue, ways_of(self._graph, head.queue, least), freed)

    def _in_the_way_of(self, goer: _Goer, freed: Counter[Pair]) -> Entry | None:
        """The next keeper, unless those before it already leave the head no way to go."""
        queue, ways, _ = goer
        if not ways:
            return self._next(queue.root)
        for flavors, usage in ways.items():
            if (entry := self._next(queue.root, flavors)) and all(
                queue.account(pair).at_root(amount) - freed[pair]
                <= self.barrier.left(queue.root, pair, entry.standing)
                for pair, amount in usage.items()
            ):
                return entry
        return None

    def _next(self, root: Node, flavors: Collection[str] | None = None) -> Entry | None:
        """The first in turn that is short of quota, and may keep some in one of those flavors."""
        if root not in self._scarcities:
            self._stakes.stir(root)
            stirred = self._stakes.take_stirred().items()
            self._scarcities[root] = {x: rooms for x, rooms in stirred if isinstance(x, Scarcity)}
        firsts = (
            self._stakes.next_of(rivals, rooms)
            for scarcity, rooms in self._scarcities[root].items()
            if flavors is None or any(each in flavors for each in scarcity.flavors)
            for rivals in self._stakes.lists_for(scarcity)
        )
        return min(filter(None, firsts), default=None)

    def _call(self, entry: Entry) -> Head | None:
        head = self._wake(entry.shelf)
        if head and head.keeps_back:
            self.barrier.add(head)
        return head
