"""Preemption under fair sharing: take from whoever borrows most, while that evens the shares."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from multikueue.admission.preemption.ranking import Ranking
from multikueue.admission.preemption.search import Cause, Victim, VictimSearch
from multikueue.admission.quota.borrowers import (
    COHORT_RANK,
    FIRST_QUEUE_RANK,
    Borrower,
    Borrowers,
    Order,
    order_of,
)
from multikueue.admission.quota.graph import Strategy
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Share, Trial, share_with


def fair_victims(search: VictimSearch) -> tuple[Victim, ...]:
    with search:
        for victim in FairOrder(search).victims():
            search.remove(victim)
            if search.fits():
                return search.fewest()
    return ()


def is_fair(strategy: Strategy, ours: Share, initial: Share, final: Share) -> bool:
    """Whether to take a victim from a branch with those shares before and after its loss."""
    return ours < initial if strategy == "LessThanInitialShare" else ours <= final


def share_against(falling: Sequence[Share], theirs: Share) -> Share:
    """A taker's own victims go first, for as long as its share is the higher."""
    for ours in falling:
        if ours <= theirs:
            return ours
    return falling[-1]


class FairOrder:
    def __init__(self, search: VictimSearch):
        self._search = search
        self._own_children = {node.parent: node for node in search.queue.path()}
        """For each cohort above the contender, the child that leads to it."""
        self._own_path = set(self._own_children.values())
        self._reclaiming = search.is_within_nominal(search.contested)
        self._strategy, self._is_first_pass = search.contender.graph.strategies[0], True
        self._borrowers: dict[Node, Borrowers] = {}
        self._rankings: dict[Node, Ranking] = {}
        self._met: dict[Node, Iterable[Node]] = {}  # each cohort's children that a pass came to
        self._pools: dict[Queue, deque[Victim]] = {}
        self._own_shares: dict[Node, Share] = {}

    def victims(self, under: Node | None = None) -> Iterator[Victim]:
        """Each is chosen from the shares that are left once those before it are removed."""
        strategies = self._search.contender.graph.strategies
        for strategy in strategies[:1] if self._reclaiming else strategies:
            self._strategy = strategy
            set_aside: list[Victim] = []
            while victim := self._next_under(under or self._search.queue.root, set_aside):
                yield victim
                for node in victim.queue.path():  # no other share has changed
                    self._own_shares.pop(node, None)
                    if node.parent in self._rankings:
                        self._rankings[node.parent].review_first()
            for victim in reversed(set_aside):
                self._pools[victim.queue].appendleft(victim)
            self._rankings, self._is_first_pass = {}, False

    def _next_under(self, node: Node, set_aside: list[Victim]) -> Victim | None:
        """From the root down, children go by share, and those with nothing to give are dropped."""
        if not (node in self._own_path or self._may_give(node)):
            return None
        if isinstance(node, Queue):
            return self._take(self._pool(node), set_aside)
        ranking = self._rankings.get(node) or self._rank(node)
        while child := ranking.first():
            if victim := self._next_under(child, set_aside):
                return victim
            ranking.drop_first()
        return None

    def _take(self, pool: deque[Victim], set_aside: list[Victim]) -> Victim | None:
        while pool:
            victim = pool.popleft()
            if not self._is_first_pass:
                pool.clear()  # a queue then gives its first at most
            if victim.reason != "InCohortFairSharing" or self._is_fair(victim):
                return victim
            set_aside.append(victim)
        return None

    def _may_give(self, node: Node) -> bool:
        if self._reclaiming or not (ours := self._own_children.get(node.parent)):
            return node.overdrawn > 0
        strategy, share, theirs = self._strategy, self._own_share(ours), node.share()
        if not (node.overdrawn and is_fair(strategy, share, theirs, theirs)):
            return False
        if isinstance(node, Queue) or strategy == "LessThanInitialShare":
            return True
        # Or each holder in each of its queues would be looked at, only to be set aside.
        return share <= share_with(node, node, self._entry_of(node).least, -1)

    def _entry_of(self, node: Node) -> Borrower:
        assert node.parent
        return self._borrowers[node.parent][node]

    def _is_fair(self, victim: Victim) -> bool:
        """Compares the two branches where the contender's and the victim's paths part."""
        theirs = next(node for node in victim.queue.path() if node.parent in self._own_path)
        ours, initial = self._own_share(self._own_children[theirs.parent]), theirs.share()
        final = share_with(theirs, victim.queue, victim.holder.usage, -1)
        return is_fair(self._strategy, ours, initial, final)

    def _rank(self, cohort: Node) -> Ranking:
        own = [self._own_children[cohort]] if cohort in self._own_path else []
        ranking = Ranking(self._met.get(cohort, own), self._others_under(cohort), self._order)
        self._rankings[cohort], self._met[cohort] = ranking, ranking.known
        return ranking

    def _others_under(self, cohort: Node) -> Iterable[Borrower]:
        own, strategy = self._search.queue, self._strategy
        if own.spec.preemption.reclaim_within_cohort == "Never":
            return ()
        if cohort not in self._borrowers:  # nothing under it has been removed yet
            self._borrowers[cohort] = self._search.contender.graph.borrowers_of(cohort)
        if self._reclaiming or cohort is not own.parent:
            return self._borrowers[cohort].in_order
        return (
            each
            for each in self._borrowers[cohort].above(self._falling_shares[-1])
            if is_fair(strategy, self._share_against(each.share), each.share, each.final_share)
        )

    def _share_against(self, theirs: Share) -> Share:
        """The least that the contender's can be, when a sibling with that share has its turn."""
        shares = self._falling_shares
        return share_against(shares, theirs) if self._is_first_pass else shares[-1]

    def _order(self, node: Node) -> Order:
        rank = COHORT_RANK
        if isinstance(node, Queue):
            pool = self._pool(node)
            rank = self._search.rank(pool[0].holder) if pool else FIRST_QUEUE_RANK
        share = self._own_share(node) if node in self._own_path else node.share()
        return order_of(node, share, rank)

    def _pool(self, queue: Queue) -> deque[Victim]:
        """The candidates that are left in it, in order."""
        if queue not in self._pools:
            search, is_own = self._search, queue is self._search.queue
            holders = search.candidates_in(queue) if is_own or search.is_over_quota(queue) else ()
            others: Cause = "InCohortReclamation" if self._reclaiming else "InCohortFairSharing"
            victims = (
                Victim(each, queue, "InClusterQueue" if is_own else others) for each in holders
            )
            self._pools[queue] = deque(search.in_order(victims))
        return self._pools[queue]

    def _own_share(self, node: Node) -> Share:
        """Once the contender is admitted."""
        if node not in self._own_shares:
            self._own_shares[node] = share_with(node, self._search.queue, self._search.usage)
        return self._own_shares[node]

    @cached_property
    def _falling_shares(self) -> list[Share]:
        """The contender's queue's, as it loses its victims. One that is evicted wins any tie."""
        own = self._search.queue
        with Trial() as trial:
            trial.charge(own, self._search.usage)
            shares = [own.share()]
            for victim in self._pool(own):
                trial.charge(own, victim.holder.usage, -1)
                if victim.holder.evicted:
                    shares.pop()
                shares.append(own.share())
        return shares
