"""Preemption under fair sharing: take from whoever borrows most, while that evens the shares."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator

from multikueue.admission.graph import Strategy
from multikueue.admission.queues import Queue
from multikueue.admission.search import Cause, Search, Victim
from multikueue.admission.tree import Node, Trial

_Pool = Callable[[Queue], deque[Victim]]
"""The candidates that are left in a queue, in order."""
_Branches = dict[Node, dict[Node, None]]
"""For each cohort, the children under which candidates may be left."""


def fair_victims(search: Search) -> tuple[Victim, ...]:
    with search:
        for victim in _FairOrder(search).victims():
            search.remove(victim)
            if search.fits():
                return search.fewest()
    return ()


class _FairOrder:
    def __init__(self, search: Search):
        self._search = search
        self._own_path = list(search.queue.path())
        self._reclaiming = search.is_within_nominal(search.contested)
        self._pools: dict[Queue, deque[Victim]] = {}
        self._set_aside: defaultdict[Queue, deque[Victim]] = defaultdict(deque)

    def victims(self) -> Iterator[Victim]:
        """Each is chosen from the shares that are left once those before it are removed."""
        first, *further = self._search.contender.graph.strategies
        branches = _branches_to(self._queues())
        while queue := self._choose(branches, self._pool):
            if victim := self._take(self._pool(queue), first):
                yield victim
        branches = _branches_to(self._set_aside)
        for strategy in further:
            while queue := self._choose(branches, self._set_aside.__getitem__):
                victim = self._set_aside[queue][0]
                self._set_aside[queue].clear()
                if self._is_fair(victim, strategy):
                    yield victim

    def _queues(self) -> list[Queue]:
        own = self._search.queue
        if own.spec.preemption.reclaim_within_cohort == "Never":
            return [own]
        nodes = [n for above in self._own_path for n in above.borrowers if n not in self._own_path]
        if not self._reclaiming:
            with Trial() as trial:  # no strategy takes from a sibling with less than it would have
                trial.charge(own, self._search.usage)
                for victim in self._pool(own):
                    trial.charge(own, victim.holder.usage, -1)
                least = own.share()
            nodes = [
                node for node in nodes if node.parent is not own.parent or node.share() >= least
            ]
        for node in nodes:  # which grows, to walk down the tree
            nodes += node.borrowers
        return [own, *(node for node in nodes if isinstance(node, Queue))]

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

    def _take(self, pool: deque[Victim], strategy: Strategy) -> Victim | None:
        while pool:
            victim = pool.popleft()
            if victim.reason != "InCohortFairSharing" or self._is_fair(victim, strategy):
                return victim
            self._set_aside[victim.queue].append(victim)
        return None

    def _choose(self, branches: _Branches, pool: _Pool) -> Queue | None:
        """From the root down, the child with the highest share that still has a candidate."""

        def under(node: Node) -> Queue | None:
            if not (node.overdrawn or node in self._own_path):
                return None
            if isinstance(node, Queue):
                return node if pool(node) else None
            while children := branches.get(node):
                highest = max(shares := list(map(Node.share, children)))
                found = {
                    c: under(c) for c, its in zip(children, shares, strict=True) if its == highest
                }
                for spent in (child for child, queue in found.items() if not queue):
                    del children[spent]
                if left := [child for child, queue in found.items() if queue]:
                    return found[min(left, key=tie)]
            return None

        def tie(node: Node) -> tuple[object, ...]:
            return self._search.rank(pool(node)[0].holder) if isinstance(node, Queue) else ()

        with Trial() as trial:
            trial.charge(self._search.queue, self._search.usage)
            return under(self._search.queue.root)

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
