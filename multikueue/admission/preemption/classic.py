"""Preemption without fair sharing: take back what was lent, and displace lower priorities."""

from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from multikueue.admission.preemption.search import Victim, VictimSearch
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node


class _Candidates(NamedTuple):
    entitled: list[Victim]
    """In other queues, on quota that belongs to the contender's side of the tree."""
    others: list[Victim]
    own: list[Victim]


def classic_victims(search: VictimSearch) -> tuple[Victim, ...]:
    found = _collect(search)
    for borrowing in _attempts(search, found):
        others = [v for v in found.others if not borrowing or v.reason != "InCohortReclamation"]
        sequence = sorted(found.entitled + others + found.own, key=lambda v: not v.holder.evicted)
        if victims := _attempt(search, sequence, borrowing):
            return victims
    return ()


def _attempt(search: VictimSearch, sequence: list[Victim], borrowing: bool) -> tuple[Victim, ...]:
    own_path = set(search.queue.path())
    with search:
        for victim in sequence:
            branch = takewhile(lambda node: node not in own_path, victim.queue.path())
            if all(map(search.is_over_quota, branch)):
                search.remove(victim)
                if search.fits(borrowing=borrowing):
                    return search.fewest(borrowing=borrowing)
    return ()


def _attempts(search: VictimSearch, found: _Candidates) -> tuple[bool, ...]:
    """For each attempt, whether the contender may end up borrowing."""
    if not (found.entitled or found.others):
        return (True,)
    if search.queue.spec.preemption.borrow_within_cohort.policy == "Never":
        accounts = map(search.queue.account, search.contested)
        if any(account.used >= account.nominal for account in accounts):
            return (True,)
        if not found.entitled:
            return False, True
    return True, False


def _collect(search: VictimSearch) -> _Candidates:
    queue = search.queue
    own = [Victim(holder, queue, "InClusterQueue") for holder in search.candidates_in(queue)]
    entitled, others = [], []
    if queue.spec.preemption.reclaim_within_cohort != "Never":
        for other, advantage in _borrowing_queues(search):
            for holder in search.candidates_in(other):
                if advantage:
                    entitled.append(Victim(holder, other, "InCohortReclamation"))
                elif _yields_to_a_borrower(search, holder):
                    others.append(Victim(holder, other, "InCohortReclaimWhileBorrowing"))
                else:
                    others.append(Victim(holder, other, "InCohortReclamation"))
    return _Candidates(*map(search.in_order, (entitled, others, own)))


def _borrowing_queues(search: VictimSearch) -> Iterator[tuple[Queue, bool]]:
    """Each with whether the request fits in the contender's own branch, below where they meet."""
    remaining, advantage = dict(search.usage), False
    for node, parent in pairwise(search.queue.path()):
        accounts = {pair: node.account(pair) for pair in remaining}
        advantage |= all(a.used + remaining[pair] <= a.subtree for pair, a in accounts.items())
        remaining = {
            pair: max(0, remaining[pair] - a.private_free()) for pair, a in accounts.items()
        }
        for sibling in parent.borrowers:
            if sibling is not node:
                yield from ((queue, advantage) for queue in _over_quota(search, sibling))


def _over_quota(search: VictimSearch, node: Node) -> Iterator[Queue]:
    if not search.is_over_quota(node):
        return
    if isinstance(node, Queue):
        yield node
    for child in node.borrowers:
        yield from _over_quota(search, child)


def _yields_to_a_borrower(search: VictimSearch, holder: Holder) -> bool:
    rule = search.queue.spec.preemption.borrow_within_cohort
    if rule.policy == "Never" or holder.priority >= search.contender.priority:
        return False
    return rule.max_priority_threshold is None or holder.priority <= rule.max_priority_threshold
