"""What both kinds of preemption share: candidates, their order, and trying their removal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from multikueue.admission.quota.borrowers import Rank, rank_of
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Usage

Cause = Literal[
    "InClusterQueue",
    "InCohortReclamation",
    "InCohortReclaimWhileBorrowing",
    "InCohortFairSharing",
    "ForLargeJob",
    "AlreadyEvicted",
]
Eligible = Callable[[Holder], bool]
"""Whether a holder may be a victim."""
AlsoFits = Callable[[Sequence[Holder]], bool]
"""Whether the workload would fit in other ways than quota, with these holders gone."""


class Victim(NamedTuple):
    holder: Holder
    queue: Queue
    reason: Cause


class Contender(NamedTuple):
    graph: QuotaGraph
    queue: Queue
    priority: int
    queued_at: float
    eligible: Eligible | None


class VictimSearch:
    """Victims are removed from the real books, and are put back when the `with` block ends."""

    def __init__(
        self,
        contender: Contender,
        usage: Usage,
        contested: Sequence[Pair],
        also_fits: AlsoFits | None,
    ):
        self.contender = contender
        self.queue = contender.queue
        self.usage = usage
        self.contested = contested
        self._also_fits = also_fits
        self._removed: list[Victim] = []

    def __enter__(self) -> "VictimSearch":
        return self

    def __exit__(self, *_: object) -> None:
        while self._removed:
            self._restore(-1)

    def is_over_quota(self, node: Node) -> bool:
        return any(map(node.is_over_quota, self.contested))

    def candidates_in(self, queue: Queue) -> Iterator[Holder]:
        """Those that the contender's policy allows, the latest to be charged first."""
        me, preemption = self.contender, self.queue.spec.preemption
        own = queue is self.queue
        policy = preemption.within_cluster_queue if own else preemption.reclaim_within_cohort
        if policy == "Never" or queue.inactive:
            return
        for priority, peers in queue.holders.items():
            holders: Iterable[Holder] = reversed(peers.values())
            if priority == me.priority and policy == "LowerOrNewerEqualPriority":
                holders = (holder for holder in holders if holder.queued_at > me.queued_at)
            elif priority >= me.priority and policy != "Any":
                continue
            for holder in holders:
                contests = any(pair in holder.usage for pair in self.contested)
                if contests and (me.eligible is None or me.eligible(holder)):
                    yield holder

    def rank(self, holder: Holder) -> Rank:
        return rank_of(holder, is_own=holder.queue == self.queue.name)

    def in_order(self, victims: Iterable[Victim]) -> list[Victim]:
        ordered = sorted(victims, key=lambda victim: self.rank(victim.holder))
        graph = self.contender.graph
        if graph.consumption is None:
            return ordered
        # Within each queue, heavier LocalQueues take the earliest of that queue's places.
        by_queue: dict[Queue, list[Victim]] = {}
        for victim in sorted(
            ordered,
            key=lambda v: (not v.holder.evicted, -graph.usage_score(v.holder.local_queue, v.queue)),
        ):
            by_queue.setdefault(victim.queue, []).append(victim)
        turns = {queue: iter(its_victims) for queue, its_victims in by_queue.items()}
        return [next(turns[victim.queue]) for victim in ordered]

    def remove(self, victim: Victim) -> None:
        victim.queue.charge(victim.holder.usage, -1)
        self._removed.append(victim)

    def fits(self, *, borrowing: bool = True) -> bool:
        if not self.queue.has_room(self.usage):
            return False
        if not borrowing and not self.is_within_nominal(self.usage):
            return False
        return self._also_fits is None or self._also_fits([v.holder for v in self._removed])

    def is_within_nominal(self, pairs: Iterable[Pair]) -> bool:
        accounts = ((self.queue.account(pair), self.usage[pair]) for pair in pairs)
        return all(account.used + amount <= account.nominal for account, amount in accounts)

    def fewest(self, *, borrowing: bool = True) -> tuple[Victim, ...]:
        """The victims so far, less those that later ones have made needless."""
        for index in reversed(range(len(self._removed) - 1)):
            victim = self._restore(index)
            if not self.fits(borrowing=borrowing):
                victim.queue.charge(victim.holder.usage, -1)
                self._removed.insert(index, victim)
        return tuple(self._removed)

    def _restore(self, index: int) -> Victim:
        victim = self._removed.pop(index)
        victim.queue.charge(victim.holder.usage)
        return victim
