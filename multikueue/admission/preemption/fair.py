"""Preemption under fair sharing: take from whoever borrows most, while that evens the shares."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, islice

from multikueue.admission.preemption.ranking import Ranking
from multikueue.admission.preemption.search import Cause, Victim, VictimSearch
from multikueue.admission.quota.graph import Strategy
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import NO_SHARE, Node, Pair, Share, Trial

_Pool = Callable[[Queue], deque[Victim]]
"""The candidates that are left in a queue, in order."""
_Take = Callable[[deque[Victim]], Victim | None]
_Branches = dict[Node, dict[Node, None]]
"""For each cohort, the children under which candidates may be left."""


def fair_victims(search: VictimSearch) -> tuple[Victim, ...]:
    with search:
        for victim in _FairOrder(search).victims():
            search.remove(victim)
            if search.fits():
                return search.fewest()
    return ()


def highest_taker(nodes: Collection[Node], contested: Sequence[Pair]) -> Share:
    """The highest share with which a sibling could take from any of these, by any strategy."""
    top = max(shares := list(map(Node.share, nodes)), default=NO_SHARE)
    tops = compress(nodes, map(top.__eq__, shares))
    if nodes and all(_must_fall(node, contested) for node in tops):
        return top._replace(value=math.nextafter(top.value, -math.inf))
    return top


def _must_fall(node: Node, contested: Sequence[Pair]) -> bool:
    """Whether any victim would lower its share, so that an equal one cannot take from it."""
    if node.overdrawn != 1 or not isinstance(node, Queue):
        return False
    return all(map(node.is_over_quota, contested))


class _FairOrder:
    def __init__(self, search: VictimSearch):
        self._search = search
        self._own_path = list(search.queue.path())
        self._reclaiming = search.is_within_nominal(search.contested)
        self._pools: dict[Queue, deque[Victim]] = {}
        self._set_aside: defaultdict[Queue, deque[Victim]] = defaultdict(deque)

    def victims(self) -> Iterator[Victim]:
        """Each is chosen from the shares that are left once those before it are removed."""
        first, *further = self._search.contender.graph.strategies
        branches = _branches_to(self._queues())
        yield from self._in_fair_order(branches, self._pool, partial(self._take, first))
        branches, pool = _branches_to(self._set_aside), self._set_aside.__getitem__
        for strategy in further:
            yield from self._in_fair_order(branches, pool, partial(self._take_first, strategy))

    def _queues(self) -> list[Queue]:
        own = self._search.queue
        if own.spec.preemption.reclaim_within_cohort == "Never":
            return [own]
        nodes = [node for node in own.parent.borrowers if node is not own] if own.parent else []
        if not self._reclaiming:
            least, contested = self._least_own_share(), self._search.contested
            nodes = [
                node
                for node in nodes
                if least < (share := node.share())
                or (least == share and not _must_fall(node, contested))
            ]
        further = (node for above in self._own_path[2:] for node in above.borrowers)
        nodes += (node for node in further if node not in self._own_path)
        for node in nodes:  # which grows, to walk down the tree
            nodes += node.borrowers
        return [own, *(node for node in nodes if isinstance(node, Queue))]

    def _least_own_share(self) -> Share:
        own = self._search.queue
        with Trial() as trial:
            trial.charge(own, self._search.usage)
            for victim in self._pool(own):
                trial.charge(own, victim.holder.usage, -1)
            return own.share()

    def _pool(self, queue: Queue) -> deque[Victim]:
        """Made only once its queue has the highest share, since few of a large cohort do."""
        if queue not in self._pools:
            search, is_own = self._search, queue is self._search.queue
            holders = search.candidates_in(queue) if is_own or search.is_over_quota(queue) else ()
            others: Cause = "InCohortReclamation" if self._reclaiming else "InCohortFairSharing"
            victims = (
                Victim(each, queue, "InClusterQueue" if is_own else others) for each in holders
            )
            self._pools[queue] = deque(search.in_order(victims))
        return self._pools[queue]

    def _in_fair_order(self, branches: _Branches, pool: _Pool, take: _Take) -> Iterator[Victim]:
        """From the root down, children go by share, and those with nothing to give are dropped."""

        def tie(node: Node) -> tuple[object, ...]:
            its = pool(node) if isinstance(node, Queue) else ()
            return self._search.rank(its[0].holder) if its else ()

        def next_under(node: Node) -> Victim | None:
            if not (node.overdrawn or node in self._own_path):
                return None
            if isinstance(node, Queue):
                return take(pool(node))
            if node not in ranked:
                ranked[node] = Ranking(branches.get(node, ()), self._share_once_admitted, tie)
            while child := ranked[node].first():
                if victim := next_under(child):
                    return victim
                ranked[node].drop_first()
            return None

        ranked: dict[Node, Ranking] = {}
        while victim := next_under(self._search.queue.root):
            yield victim
            for cohort in islice(victim.queue.path(), 1, None):  # no other share has changed
                ranked[cohort].review_first()

    def _share_once_admitted(self, node: Node) -> Share:
        if node not in self._own_path:
            return node.share()
        with Trial() as trial:
            trial.charge(self._search.queue, self._search.usage)
            return node.share()

    def _take(self, strategy: Strategy, pool: deque[Victim]) -> Victim | None:
        while pool:
            victim = pool.popleft()
            if victim.reason != "InCohortFairSharing" or self._is_fair(victim, strategy):
                return victim
            self._set_aside[victim.queue].append(victim)
        return None

    def _take_first(self, strategy: Strategy, pool: deque[Victim]) -> Victim | None:
        """A queue gives at most one of those that were set aside."""
        first = pool[0] if pool else None
        pool.clear()
        return first if first and self._is_fair(first, strategy) else None

    def _is_fair(self, victim: Victim, strategy: Strategy) -> bool:
        """Compares the two branches where the contender's and the victim's paths part."""
        theirs = next(node for node in victim.queue.path() if node.parent in self._own_path)
        ours = next(node for node in self._own_path if node.parent is theirs.parent)
        with Trial() as trial:
            trial.charge(self._search.queue, self._search.usage)
            if strategy == "LessThanInitialShare":
                return ours.share() < theirs.share()
            trial.charge(victim.queue, victim.holder.usage, -1)
            return ours.share() <= theirs.share()


def _branches_to(queues: Iterable[Queue]) -> _Branches:
    branches: _Branches = {}
    for queue in queues:
        node: Node = queue
        while node.parent and node not in (siblings := branches.setdefault(node.parent, {})):
            siblings[node] = None
            node = node.parent
    return branches
