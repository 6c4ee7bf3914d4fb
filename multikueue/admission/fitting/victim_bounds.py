"""The most that preemption could do for a parked workload, found without a search for victims.

Otherwise any free room, however small, would be worth a try to every queue that may preempt.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from multikueue.admission.fitting.supplies import CLOSED, Headroom, Lack, Room, Supply
from multikueue.admission.preemption.fair import highest_taker
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Trial


@dataclass(frozen=True, slots=True)
class _FromHigherShares:
    """A supply as far as fair sharing lets a child of this cohort take it. Precedence is share."""

    supply: Supply
    cohort: Node
    pair: Pair

    @property
    def quota(self) -> Headroom | None:
        return self.supply.quota

    def rooms(self) -> Sequence[Room]:
        highest = highest_taker(self.cohort.borrowers, [self.pair])
        return [self.supply.rooms()[0], CLOSED._replace(after=highest)]


@dataclass(frozen=True, slots=True)
class _FromLowerPriorities:
    """A supply for those that outrank some holder. Precedence is minus the priority."""

    supply: Supply
    graph: QuotaGraph

    @property
    def quota(self) -> Headroom | None:
        return self.supply.quota

    def rooms(self) -> Sequence[Room]:
        return [self.supply.rooms()[0], CLOSED._replace(after=(-self.graph.lowest_priority - 1,))]


def is_only_for_free(graph: QuotaGraph, queue: Queue, lack: Lack) -> bool:
    """Whether it takes that quota only if it is free, and neither preempts for it nor keeps any."""
    amount = lack.usage.get(lack.pair, 0)
    return queue.parent is queue.root and not queue.seeks_victims_for(
        lack.pair, amount, fair_sharing=graph.fair_sharing
    )


def with_victims(graph: QuotaGraph, queue: Queue, priority: int, lack: Lack) -> list[Lack]:
    """What a workload lacks if its own queue's holders gave way, and if its cohort's did."""
    if not queue.can_preempt or (lack.supply.quota and is_only_for_free(graph, queue, lack)):
        return [lack]
    lower = (peers for its, peers in queue.holders.items() if queue.may_displace(priority, its))
    own = [holder for peers in lower for holder in peers.values()]
    held = (each for holder in own for each in holder.usage.items())
    freed = sum(amount for (_, resource), amount in held if resource == lack.pair[1])
    lacks = [lack._replace(from_victims=freed, follows_queue=True)]
    if queue.parent and queue.spec.preemption.reclaim_within_cohort != "Never":
        with Trial() as trial:
            for holder in own:
                trial.charge(queue, holder.usage, -1)
            trial.charge(queue, lack.usage)
            hope = lacks[0]._replace(from_victims=lack.amount)
            lacks += _from_cohort(graph, queue, priority, hope)
    return lacks


def _from_cohort(graph: QuotaGraph, queue: Queue, priority: int, hope: Lack) -> list[Lack]:
    """With the workload charged to its queue."""
    policy = queue.spec.preemption
    # Where it is not quota that it lacks, any of its resources may come to be the contested one.
    contested = [hope.pair]
    if graph.fair_sharing and hope.supply.quota is None:
        contested = list(hope.usage)
    may_reclaim = queue.parent is not queue.root or not all(map(queue.is_over_quota, contested))
    if graph.fair_sharing and not may_reclaim:
        supply = _FromHigherShares(hope.supply, queue.root, hope.pair)
        return [hope._replace(supply=supply, precedence=queue.share())]
    if may_reclaim and queue.takes_back:
        return [hope]
    if may_reclaim or policy.borrow_within_cohort.policy != "Never":
        return [
            hope._replace(supply=_FromLowerPriorities(hope.supply, graph), precedence=(-priority,))
        ]
    return []
