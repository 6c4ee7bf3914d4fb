"""How much room the workers' own preemption could make for a job, known without asking them."""

from collections.abc import Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple
from weakref import WeakValueDictionary

from multikueue.admission.fitting.supplies import CLOSED, NO_ROOM, OUTSIDE, Room, Source
from multikueue.admission.quota.queues import Queue
from multikueue.dispatch.placement.flavors import LENT_COST
from multikueue.dispatch.placement.ladders import Ladder, Rung
from multikueue.dispatch.placement.turnover import Turnover
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.objects import Key

Outlook = tuple[int, bool, tuple[int, float], int, int, int]


class Foothold:
    """A job's queue on one rung, where it may preempt."""

    def __init__(self, rung: Rung, queue: Queue, priority: int) -> None:
        self.rung = rung
        self.queue = queue
        self.account = queue.account(rung.pair)
        self._priority = priority
        policy = queue.spec.preemption
        self._reclaims = bool(queue.parent) and policy.reclaim_within_cohort != "Never"
        self._may_borrow = self._reclaims and (
            queue.parent is not queue.root or policy.borrow_within_cohort.policy != "Never"
        )
        self.available = 0
        self._outranked = 0  # what the holders that it may displace have
        self._largest = 0  # the most that one victim frees, if that is known

    def review(self) -> int:
        """After a charge in its tree. Returns the most that it could have by preemption."""
        queue, pair, account, own = self.queue, self.rung.pair, self.account, []
        if queue.spec.preemption.within_cluster_queue != "Never":
            lower = (peers for its, peers in queue.holders.items() if its < self._priority)
            own = [h.usage.get(pair, 0) for peers in lower for h in peers.values()]
        self.available, self._outranked = account.available(), sum(own)
        self._largest = 0 if self._reclaims else max(own, default=0)
        if self._may_borrow:
            return account.potential() if self.may_have_victims else 0
        unused = account.nominal - account.used if self._reclaims else 0
        return max(unused, self.available) + self._outranked if own else unused

    def outlook(self, amount: int) -> Outlook:
        """The terms of the best `Rank` that an offer could have, in their order there."""
        account, (_, price, wanted, place) = self.account, self.rung.tier
        victims = max(1, -((self.available - amount) // self._largest)) if self._largest else 1
        borrows = account.used - self._outranked + amount > account.subtree
        return victims, borrows and price != LENT_COST, price, wanted, place, self.available

    @property
    def may_have_victims(self) -> bool:
        takes_any = self._reclaims and self.queue.takes_back
        return takes_any or self.rung.mirror.graph.lowest_priority < self._priority


class Displacement:
    """A supply for all jobs that have the same footholds."""

    def __init__(self, footholds: list[Foothold], turnover: Turnover) -> None:
        self.sources: Sequence[Source] = list(dict.fromkeys(_News(x.queue.name) for x in footholds))
        self._footholds = footholds
        self._roots = [each.queue.root for each in footholds]
        self._charges = [-1] * len(footholds)
        self._rooms = [0] * len(footholds)
        self._turnover = turnover
        self._known = -1, NO_ROOM  # at that count of changes

    def footholds(self, amount: int = 1) -> list[Foothold]:
        """Those that may have that much room now."""
        self._catch_up()
        return [x for x, room in zip(self._footholds, self._rooms, strict=True) if room >= amount]

    def rooms(self) -> Sequence[Room]:
        """It is not asked during a trial on a worker, so it holds until a holder changes."""
        if self._known[0] != self._turnover.count:
            self._catch_up()
            rooms = sorted([0, 0, *self._rooms])
            self._known = self._turnover.count, Room(rooms[-1], sum(rooms), second=rooms[-2])
        return [self._known[1]]

    def _catch_up(self) -> None:
        charges = [root.charges for root in self._roots]
        for index in compress(count(), map(ne, charges, self._charges)):
            self._rooms[index] = max(0, self._footholds[index].review())
        self._charges = charges


class AnyVictim(NamedTuple):
    """For a job that had a displacement's room and still failed: any news is worth a try."""

    displacement: Displacement

    @property
    def sources(self) -> Sequence[Source]:
        return (OUTSIDE,)

    def rooms(self) -> Sequence[Room]:
        is_open = any(each.may_have_victims for each in self.displacement.footholds())
        return self.displacement.rooms() if is_open else [CLOSED]


class _News(NamedTuple):
    """The workers' ClusterQueues of this name may be able to make more room."""

    queue: str


def news_from(mirror: Mirror) -> Iterator[Source]:
    """A queue that holds nothing there, and has let go of nothing, can make no more room."""
    graph = mirror.graph
    if graph.has_preemption:
        holding = (graph.catalog.local_queues.get(key) for key in graph.local_tallies)
        released = [node.name for node in graph.take_wakes()]
        yield from map(_News, (*released, *(each.cluster_queue for each in holding if each)))


class Displacements:
    """Each lasts while it is used. A change of configuration makes new ladders, and so new ones."""

    def __init__(self) -> None:
        self._alike: WeakValueDictionary[object, Displacement] = WeakValueDictionary()
        self._known: WeakValueDictionary[tuple[Ladder, Key], Displacement] = WeakValueDictionary()

    def of(self, ladder: Ladder, local_queue: Key) -> Displacement:
        if (known := self._known.get((ladder, local_queue))) is None:
            rungs = [rung for rung in ladder.rungs if rung.mirror in ladder.priorities]
            queues = [_preempting_queue(rung, local_queue) for rung in rungs]
            if (known := self._alike.get(likeness := (ladder, *queues))) is None:
                found = ((rung, queue) for rung, queue in zip(rungs, queues, strict=True) if queue)
                footholds = [Foothold(r, queue, ladder.priorities[r.mirror]) for r, queue in found]
                known = self._alike[likeness] = Displacement(footholds, ladder.turnover)
            self._known[ladder, local_queue] = known
        return known


def _preempting_queue(rung: Rung, local_queue: Key) -> Queue | None:
    queue = rung.mirror.graph.route(rung.mirror.queue_for(local_queue))
    if isinstance(queue, Queue) and queue.can_preempt and rung.pair in queue.quotas:
        return queue
    return None
