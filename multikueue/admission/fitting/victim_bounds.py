"""The most that preemption could do for a parked workload, found without a search for victims.

Otherwise any free room, however small, would be worth a try to every queue that may preempt.
"""

import sys
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.fitting.supplies import Headroom, Lack
from multikueue.admission.fitting.victim_supplies import (
    FromDebtors,
    FromHigherShares,
    FromOtherBranches,
    Ground,
    Spoils,
    Unborrowed,
    held_by,
)
from multikueue.admission.preemption.search import Contender
from multikueue.admission.preemption.spoils import Taker
from multikueue.admission.quota.borrowers import rank_of
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Trial, Usage

_MOST_PAIRS = 6  # each set of them that may be contested is thought through


class Want(NamedTuple):
    """What a workload would preempt for, in one flavor."""

    contender: Contender
    usage: Usage | None
    """All that it would be charged. None if that depends on what is free."""
    ground: Ground | None


def is_only_for_free(graph: QuotaGraph, queue: Queue, lack: Lack) -> bool:
    """Whether it takes that quota only if it is free, and neither preempts for it nor keeps any."""
    return queue.parent is queue.root and not _seeks_victims(graph, queue, lack)


def is_within_reach(lack: Lack) -> bool:
    """As `is_met`, but it does not count all the spoils if a few are enough."""
    return lack.supply.has(lack.least) if isinstance(lack.supply, Spoils) else lack.is_met


def with_victims(want: Want, lack: Lack) -> list[Lack]:
    """What a workload lacks if its own queue's holders gave way, and if its cohort's did."""
    graph, queue, priority, *_ = want.contender
    is_quota = isinstance(lack.supply, Headroom)
    if not queue.can_preempt:
        return [lack]
    if is_quota and not _seeks_victims(graph, queue, lack):
        rights = _rights(queue, lack)
        if not any(each.is_met for each in rights):
            return [lack, *rights]
    lower = (peers for its, peers in queue.holders.items() if queue.may_displace(priority, its))
    own = [holder for peers in lower for holder in reversed(peers.values())]
    held = (each for holder in own for each in holder.usage.items())
    freed = sum(amount for (_, resource), amount in held if resource == lack.pair[1])
    may_be_own = lack.usage[lack.pair] <= queue.account(lack.pair).subtree
    follows_queue = bool(own) or may_be_own or graph.fair_sharing
    lack = lack._replace(from_victims=freed, follows_queue=follows_queue)
    is_own_limit = lack.supply == Headroom(queue, lack.pair)  # as it is for a queue in no cohort
    if is_own_limit or not queue.parent or queue.spec.preemption.reclaim_within_cohort == "Never":
        return [lack]
    if not graph.fair_sharing:
        return [lack, *_by_rights(want, own, lack)]
    if not _borrows(queue, own, lack):
        return [lack, _reclaiming(want, lack)]
    if taker := _taker(want, own, lack):
        return _by_spoils(want, own, lack, taker)
    return [lack, *_by_shares(want, own, lack)]


def _by_rights(want: Want, own: Sequence[Holder], lack: Lack) -> list[Lack]:
    """Without fair sharing, it takes back its own quota or its cohorts', or else must outrank."""
    graph, queue, priority, *_ = want.contender
    rights = _rights(queue, lack)
    if not _borrows(queue, own, lack) or any(each.is_met for each in rights):
        return [_reclaiming(want, lack)]
    if queue.spec.preemption.borrow_within_cohort.policy != "Never":
        return [*rights, _outranking(graph, priority, lack)]
    return rights


def _by_spoils(want: Want, own: Sequence[Holder], lack: Lack, taker: Taker) -> list[Lack]:
    graph, queue, *_ = want.contender
    assert queue.parent
    private = queue.account(lack.pair).private_free()
    spoils = lack._replace(
        supply=Spoils(graph, queue.parent, taker, want.ground, wanted=taker.added),
        amount=lack.usage[lack.pair],
        from_victims=lack.from_victims + private,
        counts_victims=True,
    )
    passes_for_a_giver = bool(taker.usages) and queue.share() >= taker.shares[-1]
    if not (
        passes_for_a_giver or (own and want.ground and any(map(is_within_reach, (lack, spoils))))
    ):
        return [lack, spoils]
    # Its own victims would be enough, so what matters is where they are.
    its_own = Spoils(graph, queue.parent, taker, want.ground, queue, own, spoils.amount - private)
    return [lack._replace(from_victims=0), spoils._replace(supply=its_own, from_victims=private)]


def _by_shares(want: Want, own: Sequence[Holder], lack: Lack) -> list[Lack]:
    """Where its victims cannot be foreseen, it waits for a share that is higher than its own."""
    graph, queue, *_ = want.contender
    assert queue.parent
    with Trial() as trial:
        for holder in own:
            trial.charge(queue, holder.usage, -1)
        trial.charge(queue, lack.usage)
        share = queue.share()
    added = lack.usage[lack.pair] - held_by(own, lack.pair)
    supplies = (FromOtherBranches(lack.supply, graph, x, lack.pair) for x in _cohorts_above(queue))
    return [
        _hope(lack)._replace(
            supply=FromHigherShares(lack.supply, graph, queue.parent), precedence=share
        ),
        *(_hope(lack)._replace(supply=supply, precedence=(added,)) for supply in supplies),
    ]


def _taker(want: Want, own: Sequence[Holder], lack: Lack) -> Taker | None:
    """None unless the shares that it would have in a search are certain."""
    (graph, queue, priority, _, eligible), usage = want.contender, want.usage
    own, is_nested = sorted(filter(eligible, own), key=rank_of), queue.root.height > 1
    if (
        not (usage and len(usage) <= _MOST_PAIRS)
        or (is_nested and any(each.private for each in queue.accounts.values()))
        or graph.consumption
        or any(h.evicted or h.priority == priority or lack.pair not in h.usage for h in own)
    ):
        return None
    with Trial() as trial:
        trial.charge(queue, usage)
        shares = [queue.share()]
        for holder in own:
            trial.charge(queue, holder.usage, -1)
            shares.append(queue.share())
    others = tuple(sorted(usage.keys() - {lack.pair}))
    outranks = sys.maxsize if queue.takes_back else priority
    taker = Taker(tuple(shares), lack.pair, others, outranks, eligible)
    if not is_nested:
        return taker
    usages = tuple(tuple(each.items()) for each in (usage, *(holder.usage for holder in own)))
    return replace(taker, usages=usages, added=usage[lack.pair] - held_by(own, lack.pair))


def _borrows(queue: Queue, own: Sequence[Holder], lack: Lack) -> bool:
    """Even with its own queue's victims gone, and so that all it adds counts in each cohort."""
    account, cohorts = queue.account(lack.pair), _cohorts_above(queue)
    if cohorts and any(node.account(lack.pair).private for node in (queue, *cohorts)):
        return False
    return account.used - held_by(own, lack.pair) + lack.usage[lack.pair] > account.subtree


def _cohorts_above(queue: Queue) -> list[Node]:
    """Without the root."""
    return list(queue.path())[1:-1]


def _seeks_victims(graph: QuotaGraph, queue: Queue, lack: Lack) -> bool:
    amount = lack.usage.get(lack.pair, 0)
    return queue.seeks_victims_for(lack.pair, amount, fair_sharing=graph.fair_sharing)


def _rights(queue: Queue, lack: Lack) -> list[Lack]:
    """It may preempt for what a cohort below the root has left of its own quota."""
    return [
        Lack(Unborrowed(account.node, lack.pair), lack.pair, x, lack.usage, counts_victims=True)
        for account, x in queue.account(lack.pair).reaching(lack.usage[lack.pair])
        if account.parent
    ]


def _reclaiming(want: Want, lack: Lack) -> Lack:
    graph, queue, priority, *_ = want.contender
    return _outranking(graph, sys.maxsize if queue.takes_back else priority, lack)


def _outranking(graph: QuotaGraph, priority: int, lack: Lack) -> Lack:
    return _hope(lack)._replace(supply=FromDebtors(lack.supply, graph), precedence=(-priority,))


def _hope(lack: Lack) -> Lack:
    """Victims might make up all of it, so it needs no free room."""
    return lack._replace(from_victims=lack.amount)
