"""All that fair sharing would give up to a queue of a flat cohort, known without a search.

What one sibling gives depends on no other. So it is worked out once for all takers with the same
shares, and again only after that sibling has changed.
"""

from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import TypeVar

import msgspec

from multikueue.admission.preemption.fair import is_fair, share_against
from multikueue.admission.preemption.search import Eligible
from multikueue.admission.quota.borrowers import Notes, rank_of
from multikueue.admission.quota.graph import QuotaGraph, Strategy
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Share, Trial, share_with

_TAKERS_REMEMBERED = 256  # for each sibling or branch
_T = TypeVar("_T")


class Taker(msgspec.Struct, frozen=True, cache_hash=True):
    """All that the siblings' part in a search depends on."""

    shares: tuple[Share, ...]
    """Its queue's once it is admitted, and then after each victim of that queue."""
    pair: Pair
    """One that is contested, and in which it would borrow."""
    other_pairs: tuple[Pair, ...]
    """Any of these may be contested too."""
    outranks: int
    """It takes only from priorities below this."""
    eligible: Eligible | None
    usages: tuple[tuple[tuple[Pair, int], ...], ...] = ()
    """In a nested tree, whose shares they change: its own, and that of each of those victims."""
    added: int = 0
    """What those come to, in its pair."""

    def contests(self) -> Iterator[tuple[Pair, ...]]:
        return contests(self.pair, self.other_pairs)


def contests(pair: Pair, others: tuple[Pair, ...]) -> Iterator[tuple[Pair, ...]]:
    """Each set of pairs that may be contested."""
    for size in range(len(others) + 1):
        for some in combinations(others, size):
            yield pair, *some


def spoils_of(
    graph: QuotaGraph, cohort: Node, taker: Taker, own: Node | None
) -> Iterator[list[Holder]]:
    """Those that a search would remove from each sibling, if it never found enough."""
    for each in graph.borrowers_of(cohort).above(taker.shares[-1]):
        if each.node is own:
            continue
        if (its := each.notes.get(taker)) is None:
            its = remember(each.notes, taker, _spoils_in(each.node, taker, graph.strategies))
        yield its


def remember(notes: Notes, taker: Hashable, spoils: _T) -> _T:
    if len(notes) >= _TAKERS_REMEMBERED:
        notes.clear()
    notes[taker] = spoils
    return spoils


def _spoils_in(queue: Node, taker: Taker, strategies: tuple[Strategy, ...]) -> list[Holder]:
    if not isinstance(queue, Queue) or queue.inactive:
        return []
    pools = _pools(queue, taker)
    given = (holder for pool in pools for holder in _given_up(queue, pool, taker, strategies))
    return list({holder.key: holder for holder in given}.values())


def _pools(queue: Queue, taker: Taker) -> list[list[Holder]]:
    """Its candidates in order, for whichever pairs are contested. Mostly they are the same."""
    lower = (peers for priority, peers in queue.holders.items() if priority < taker.outranks)
    holders = (holder for peers in lower for holder in reversed(peers.values()))
    ranked = sorted(filter(taker.eligible, holders), key=rank_of)
    pools: list[list[Holder]] = []
    for contested in taker.contests():
        pool = [holder for holder in ranked if not holder.usage.keys().isdisjoint(contested)]
        if pool not in pools and any(map(queue.is_over_quota, contested)):
            pools.append(pool)
    return pools


def _given_up(
    queue: Queue, pool: list[Holder], taker: Taker, strategies: tuple[Strategy, ...]
) -> Iterator[Holder]:
    def passes(strategy: Strategy, ours: Share, holder: Holder) -> bool:
        initial, final = queue.share(), share_with(queue, queue, holder.usage, -1)
        return queue.overdrawn > 0 and is_fair(strategy, ours, initial, final)

    set_aside, least = [], taker.shares[-1]
    with Trial() as trial:
        for holder in pool:
            if passes(strategies[0], share_against(taker.shares, queue.share()), holder):
                trial.charge(queue, holder.usage, -1)
                yield holder
            else:
                set_aside.append(holder)
        if set_aside and any(passes(each, least, set_aside[0]) for each in strategies[1:]):
            yield set_aside[0]
