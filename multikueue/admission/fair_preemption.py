"""Preemption under fair sharing: take from whoever borrows most, while that evens the shares."""

from collections import deque
from collections.abc import Iterator

from multikueue.admission.graph import Strategy
from multikueue.admission.queues import Queue
from multikueue.admission.search import Search, Victim
from multikueue.admission.tree import Node, Trial

_Pools = dict[Queue, deque[Victim]]
"""The candidates that are left in each queue, in order."""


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
        self._set_aside: _Pools = {}

    def victims(self) -> Iterator[Victim]:
        """Each is chosen from the shares that are left once those before it are removed."""
        first, *further = self._search.contender.graph.strategies
        pools = {queue: pool for queue in self._queues() if (pool := self._pool(queue))}
        while queue := self._choose(pools):
            if victim := self._take(pools[queue], first):
                yield victim
        for strategy in further:
            while queue := self._choose(self._set_aside):
                victim = self._set_aside.pop(queue)[0]
                if self._is_fair(victim, strategy):
                    yield victim

    def _queues(self) -> Iterator[Queue]:
        own = self._search.queue
        yield own
        if own.spec.preemption.reclaim_within_cohort == "Never":
            return
        nodes = [n for above in self._own_path for n in above.borrowers if n not in self._own_path]
        for node in nodes:  # which grows, to walk down the tree
            nodes += node.borrowers
            if isinstance(node, Queue) and self._search.is_over_quota(node):
                yield node

    def _pool(self, queue: Queue) -> deque[Victim]:
        holders = self._search.candidates_in(queue)
        if queue is self._search.queue:
            victims = (Victim(holder, queue, "InClusterQueue") for holder in holders)
        elif self._reclaiming:
            victims = (Victim(holder, queue, "InCohortReclamation") for holder in holders)
        else:
            victims = (Victim(holder, queue, "InCohortFairSharing") for holder in holders)
        return deque(self._search.in_order(victims))

    def _take(self, pool: deque[Victim], strategy: Strategy) -> Victim | None:
        while pool:
            victim = pool.popleft()
            if victim.reason != "InCohortFairSharing" or self._is_fair(victim, strategy):
                return victim
            self._set_aside.setdefault(victim.queue, deque()).append(victim)
        return None

    def _choose(self, pools: _Pools) -> Queue | None:
        """From the root down, the child with the highest share that still has a candidate."""
        paths = [[*queue.path()][::-1] for queue, pool in pools.items() if pool]
        paths = [p for p in paths if all(node.overdrawn or node in self._own_path for node in p)]
        if not paths:
            return None

        def claim(node: Node) -> tuple[bool, float, tuple[object, ...]]:
            share = node.share()
            tie = self._search.rank(pools[node][0].holder) if isinstance(node, Queue) else ()
            return not share.weightless, -share.value, tie

        with Trial() as trial:
            trial.charge(self._search.queue, self._search.usage)
            level = 0
            while not isinstance(chosen := paths[0][level], Queue):
                level += 1
                highest = min(dict.fromkeys(path[level] for path in paths), key=claim)
                paths = [path for path in paths if path[level] is highest]
        return chosen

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
