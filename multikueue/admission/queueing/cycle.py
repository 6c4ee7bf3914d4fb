"""One cycle: nominate the head of each queue, then let them take quota in turn.

A nomination may search the whole tree for victims, so a cycle with many heads is made in slices.
Anything may change between two of them, so a nomination is acted on only in its own slice.
"""

from collections.abc import Generator, Iterator, Sequence
from itertools import starmap
from typing import TypeVar

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.queueing.groups import Group, Waiting
from multikueue.admission.queueing.keepers import Keepers
from multikueue.admission.queueing.ordering import Head, in_turn
from multikueue.admission.queueing.rounds import KeptBack, Round
from multikueue.admission.queueing.turns import Umpire
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Trial

HEADS_AT_A_TIME = 32
_ESTIMATES_AT_A_TIME = 256

_First = tuple[Group, Waiting]
_T = TypeVar("_T")


class Cycle:
    def __init__(self, umpire: Umpire, *, grace: int = 0) -> None:
        """For `grace` slices it goes on although room is freed, unless it has got somewhere."""
        self._umpire = umpire
        self.graph = graph = umpire.graph
        self._parking = umpire.backlog.parking
        self._revision, self._wakes = graph.revision, umpire.backlog.wakes
        self._tried: dict[Group, Head] = {}  # in this slice
        keepers = self._parking.call_up(self._try)
        trees, self._barrier = self._take_heads(keepers), keepers.barrier
        sharing, shared = graph.roots_on_terrain, Round()
        self._rounds = {root: shared if root in sharing else Round() for root in trees}
        self._firsts = [first for firsts in trees.values() for first in firsts]
        self._kept_back = KeptBack()
        self._now, self._made, self._grace = 0.0, 0, grace
        self._slices = self._in_slices()

    @property
    def is_outdated(self) -> bool:
        """Room that is freed meanwhile is for the foremost, and not for those that are left."""
        if self._revision != self.graph.revision:
            return True
        is_freed = self._wakes != self._umpire.backlog.wakes
        return is_freed and (self._made > self._grace or self._is_fruitful)

    def go_on(self, now: float) -> bool:
        """Makes one slice. Returns whether there is another."""
        self._now, self._made = now, self._made + 1
        has_more = next(self._slices, False)
        self._tried.clear()
        return has_more

    def start_over(self) -> "Cycle":
        """Each fruitless start may go further, or the last heads might never have a turn."""
        for group, _ in self._firsts:
            if isinstance(queue := group.lane.route, Queue):
                self._parking.stir(queue.root)
        return Cycle(self._umpire, grace=0 if self._is_fruitful else 2 * self._made)

    def close(self) -> None:
        is_fruitful = self._is_fruitful
        for root, round_ in self._rounds.items():
            # A refusal is worth another try only if somebody did take room, in whichever tree.
            if round_.moved or (round_.refused and is_fruitful):
                self._parking.stir(root)
            else:
                self._umpire.come_to_rest(root)

    @property
    def _is_fruitful(self) -> bool:
        return any(round_.reserved or round_.evicted for round_ in self._rounds.values())

    def _in_slices(self) -> Iterator[bool]:
        firsts, rounds = self._firsts, dict.fromkeys(self._rounds.values())
        if is_crowded := len(firsts) > HEADS_AT_A_TIME:
            firsts = yield from self._in_likely_order()
        for some in _slices(firsts, HEADS_AT_A_TIME):
            heads = [self._head(*first) for first in some if not is_crowded or _is_head(*first)]
            with self._kept_back:
                for head in in_turn(self.graph, heads):
                    round_ = self._rounds[head.queue.root]
                    self._umpire.take_turn(head, round_, self._kept_back, self._now)
            if is_crowded:
                yield from self._pause()
        skipped = [head for round_ in rounds if not round_.moved for head in round_.skipped]
        for others in _slices(skipped, HEADS_AT_A_TIME):
            with self._kept_back:
                for head in others:
                    if not is_crowded or _is_head(head.group, head.waiting):
                        round_ = self._rounds[head.queue.root]
                        self._umpire.settle_skipped(head, round_, self._barrier, self._now)
            if is_crowded:
                yield from self._pause()

    def _pause(self) -> Iterator[bool]:
        yield True
        holders = self.graph.holders
        for round_ in self._rounds.values():
            for key in [key for key in round_.victims if key not in holders]:
                del round_.victims[key]

    def _in_likely_order(self) -> Generator[bool, None, list[_First]]:
        """By the flavors that they would get with no search for victims, which is cheap."""
        estimates = []
        for number, some in enumerate(_slices(self._firsts, _ESTIMATES_AT_A_TIME)):
            if number:
                yield True
            for group, waiting in some:
                if isinstance(queue := group.lane.route, Queue) and _is_head(group, waiting):
                    found = nominate(self.graph, waiting.shape, preempt=False)
                    estimates.append(Head(group, waiting, queue, found))
            self._umpire.tries += HEADS_AT_A_TIME  # which cost about as much
        order = []
        with Trial() as trial:
            for head in in_turn(self.graph, estimates):
                order.append((head.group, head.waiting))
                if head.queue.has_room(usage := head.nomination.assignment.usage):
                    trial.charge(head.queue, usage)
        return order

    def _head(self, group: Group, waiting: Waiting) -> Head:
        if (head := self._tried.get(group)) is None:
            head = self._tried[group] = self._umpire.head(group, waiting)
        return head

    def _try(self, group: Group, waiting: Waiting) -> Head | None:
        """After a slice's worth of tries, all whom the room may help are woken untried."""
        is_spent = len(self._tried) >= HEADS_AT_A_TIME and group not in self._tried
        return None if is_spent else self._head(group, waiting)

    def _take_heads(self, keepers: Keepers) -> dict[Node, list[_First]]:
        """Trees that share nodes are tried together, since a head may keep some from the others."""
        trees, sharing = self._parking.take_heads(), self.graph.roots_on_terrain
        if sharing and any(root in sharing for root in trees):
            for root in sharing:
                if root not in trees:
                    self._parking.stir(root)
            trees |= self._parking.take_heads()
        for root, firsts in trees.items():
            keepers.call_against(root, starmap(self._try, firsts))
        trees |= self._parking.take_heads()
        # A line has one turn in a cycle, so the others wait until such a head is out of the way.
        return {root: [*filter(self._hides_blocker, its)] or its for root, its in trees.items()}

    def _hides_blocker(self, first: _First) -> bool:
        """A head with no hope blocks nobody, so quota is still kept for the one behind it."""
        group, waiting = first
        blocker = group.lane.line.blocker
        if blocker is None or blocker is group or not blocker.size:
            return False
        head = self._try(group, waiting)
        return head is not None and head.nomination.hopeless


def _is_head(group: Group, waiting: Waiting) -> bool:
    head = group.lane.line.head()
    return head is not None and head[1] is waiting


def _slices(items: Sequence[_T], size: int) -> Iterator[Sequence[_T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
