"""Preemption without fair sharing: take back what was lent, and displace lower priorities."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, takewhile
from operator import itemgetter
from typing import NamedTuple

from multikueue.admission.preemption.search import Cause, Victim, VictimSearch
from multikueue.admission.quota.borrowers import Borrower, Rank
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Trial

_ENTITLED, _OTHER, _OWN = range(3)
"""Whose candidates go first. The entitled are on quota that belongs to the contender's side."""


class _Source(NamedTuple):
    """The borrowers of one cohort."""

    kind: int
    borrowers: Sequence[Borrower]


def classic_victims(search: VictimSearch) -> tuple[Victim, ...]:
    sources = list(_sources(search))
    for borrowing in _attempts(search, sources):
        may_outrank = search.queue.spec.preemption.borrow_within_cohort.policy != "Never"
        usable = (s for s in sources if s.kind == _ENTITLED or may_outrank or not borrowing)
        if victims := _attempt(search, _in_order(search, usable, borrowing), borrowing):
            return victims
    return ()


def _attempt(
    search: VictimSearch, sequence: Iterable[Victim], borrowing: bool
) -> tuple[Victim, ...]:
    own_path = set(search.queue.path())
    with search:
        for victim in sequence:
            branch = takewhile(lambda node: node not in own_path, victim.queue.path())
            if all(map(search.is_over_quota, branch)):
                search.remove(victim)
                if search.fits(borrowing=borrowing):
                    return search.fewest(borrowing=borrowing)
    return ()


def _attempts(search: VictimSearch, sources: list[_Source]) -> tuple[bool, ...]:
    """For each attempt, whether the contender may end up borrowing."""

    def has_any(kind: int) -> bool:
        queues = (q for each in sources if each.kind == kind for _, _, q in _queues(search, each))
        return any(any(search.candidates_in(queue)) for queue in queues)

    if not (sources and _could_avoid_borrowing(search)):
        return (True,)
    if not ((is_entitled := has_any(_ENTITLED)) or has_any(_OTHER)):
        return (True,)
    if search.queue.spec.preemption.borrow_within_cohort.policy == "Never":
        accounts = map(search.queue.account, search.contested)
        if any(account.used >= account.nominal for account in accounts):
            return (True,)
        if not is_entitled:
            return False, True
    return True, False


def _could_avoid_borrowing(search: VictimSearch) -> bool:
    with Trial() as trial:
        for holder in search.candidates_in(search.queue):
            trial.charge(search.queue, holder.usage, -1)
        return search.is_within_nominal(search.usage)


def _sources(search: VictimSearch) -> Iterator[_Source]:
    """Entitled if the request fits in the contender's own branch, below where they meet."""
    if search.queue.spec.preemption.reclaim_within_cohort == "Never":
        return
    remaining, advantage = dict(search.usage), False
    for node, parent in pairwise(search.queue.path()):
        accounts = {pair: node.account(pair) for pair in remaining}
        advantage |= all(a.used + remaining[pair] <= a.subtree for pair, a in accounts.items())
        remaining = {
            pair: max(0, remaining[pair] - a.private_free()) for pair, a in accounts.items()
        }
        yield from _under(search, parent, node, _ENTITLED if advantage else _OTHER)


def _under(search: VictimSearch, cohort: Node, own: Node, kind: int) -> Iterator[_Source]:
    borrowers = search.contender.graph.borrowers_of(cohort).in_order
    yield _Source(kind, borrowers)
    for each in takewhile(lambda each: not isinstance(each.node, Queue), borrowers):
        if each.node is not own and search.is_over_quota(each.node):
            yield from _under(search, each.node, own, kind)


def _queues(
    search: VictimSearch, source: _Source, *, borrowing: bool = False
) -> Iterator[tuple[Rank, int, Queue]]:
    """Those that may have candidates, each with the earliest turn that one could have."""
    outranks_only = search.queue.spec.preemption.reclaim_within_cohort != "Any" or (
        borrowing and source.kind == _OTHER
    )
    for each in source.borrowers:
        rank, queue = each.order[2], each.node
        if outranks_only and rank >= (True, False, search.contender.priority):
            return
        if isinstance(queue, Queue) and queue is not search.queue and search.is_over_quota(queue):
            yield _turn(rank, source.kind), source.kind, queue


def _in_order(
    search: VictimSearch, sources: Iterable[_Source], borrowing: bool
) -> Iterator[Victim]:
    """A queue's candidates are looked at only once one of them may be next."""
    heap: list[tuple[Rank, str, int, Victim]] = []

    def add(queue: Queue, kind: int) -> None:
        holders = list(search.candidates_in(queue))
        turns = sorted(_turn(search.rank(holder), kind) for holder in holders)
        victims = search.in_order(Victim(h, queue, _cause(search, h, kind)) for h in holders)
        for place, (turn, victim) in enumerate(zip(turns, victims, strict=True)):
            if not (borrowing and kind == _OTHER and victim.reason == "InCohortReclamation"):
                heapq.heappush(heap, (turn, queue.name, place, victim))

    add(search.queue, _OWN)
    queues = (_queues(search, each, borrowing=borrowing) for each in sources)
    for earliest, kind, queue in heapq.merge(*queues, key=itemgetter(0)):
        while heap and heap[0][0] < earliest:
            yield heapq.heappop(heap)[-1]
        add(queue, kind)
    while heap:
        yield heapq.heappop(heap)[-1]


def _turn(rank: Rank, kind: int) -> Rank:
    return rank[0], kind, *rank[2:]


def _cause(search: VictimSearch, holder: Holder, kind: int) -> Cause:
    if kind == _OWN:
        return "InClusterQueue"
    rule, priority = search.queue.spec.preemption.borrow_within_cohort, holder.priority
    is_outranked = rule.policy != "Never" and priority < search.contender.priority
    is_low = rule.max_priority_threshold is None or priority <= rule.max_priority_threshold
    yields_to_a_borrower = kind == _OTHER and is_outranked and is_low
    return "InCohortReclaimWhileBorrowing" if yields_to_a_borrower else "InCohortReclamation"
