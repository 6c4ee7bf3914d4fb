"""All that fair sharing would give up to a queue of a nested cohort, known without a search.

At each level up to the root, what a sibling gives depends only on the shares through which the
taker's branch falls. So it is worked out once for all takers whose branches fall alike, and again
only after that sibling has changed.
"""

import heapq
import math
from collections.abc import Callable, Collection, Iterable
from functools import partial
from itertools import groupby, product
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from multikueue.admission.preemption.fair import FairOrder
from multikueue.admission.preemption.search import Contender, Eligible, Victim, VictimSearch
from multikueue.admission.preemption.spoils import Taker, contests, remember
from multikueue.admission.quota.borrowers import COHORT_RANK, Borrower, Order, order_of
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Share, Trial, Usage
from multikueue.model.kueue.queues import ClusterQueueSpec, Preemption

_OUTRANKING = ClusterQueueSpec(preemption=Preemption(reclaim_within_cohort="LowerPriority"))
_LAST_RANK = (math.inf,)
_Pairs = tuple[Pair, ...]


class _Gift(NamedTuple):
    turn: tuple[bool, Order]
    """Whether it goes by the second strategy, and the place that its branch then has."""
    node: Node
    usage: Usage
    holder: Holder | None
    """None for a victim in the taker's own queue."""


class Terms(msgspec.Struct, frozen=True, cache_hash=True):
    """All that one sibling's part in a search depends on, beside the pairs that are contested."""

    first: tuple[Share, ...]
    """The shares that the taker's branch falls through under the first strategy."""
    second: tuple[Share, ...]
    pair: Pair
    other_pairs: _Pairs
    outranks: int
    eligible: Eligible | None
    wins_ties: bool = False

    def against(self, share: Share, *, wins_ties: bool) -> "Terms":
        """Without what is past before that share has a turn, so that more are alike."""
        if len(self.first) == len(self.second) == 1:
            return self
        first, second = (
            tuple([x for x in shares if _is_behind(x, share, wins_ties)]) or shares[-1:]
            for shares in (self.first, self.second)
        )
        may_tie = len(first) > 1 or len(second) > 1
        return replace(self, first=first, second=second, wins_ties=wins_ties and may_tie)


class _Claim(NamedTuple):
    graph: QuotaGraph
    home: Node
    taker: Taker
    queue: Node | None


class _Haul(NamedTuple):
    """What some nodes give, each in order."""

    gifts: list[list[_Gift]]
    terms: Terms
    strays: frozenset[Pair]
    """Were one of these contested too, there might be other candidates."""


def nested_spoils(graph: QuotaGraph, home: Node, taker: Taker, queue: Node | None) -> list[Holder]:
    """Those of other queues that a search would remove, if it never found enough.

    The taker's `queue` must be given if its share is such that it would pass for a giver.
    """
    find = partial(_by_child, _Claim(graph, home, taker, queue), list(home.path()))
    return _holders(_hauls(taker.pair, taker.other_pairs, find))


def within_branch(graph: QuotaGraph, home: Node, taker: Taker) -> tuple[list[Holder], list[Terms]]:
    """Those of its spoils that lie in its own branch of the root, and its terms for the rest."""
    find = partial(_as_a_whole, _Claim(graph, home, taker, None), list(home.path())[:-1])
    hauls = _hauls(taker.pair, taker.other_pairs, find)
    return _holders(hauls), [each.terms for each in hauls]


def beyond_branch(graph: QuotaGraph, root: Node, terms: Collection[Terms]) -> list[Holder]:
    """All that the root's branches would give to any one of them, on any of those terms."""
    hauls, siblings = [], graph.borrowers_of(root).above(min(each.second[-1] for each in terms))
    for share, equals in groupby(siblings, attrgetter("share")):
        terms = {each.against(share, wins_ties=False) for each in terms}
        either_way = terms | {each.against(share, wins_ties=True) for each in terms}
        for entry, its in product(equals, either_way):
            hauls += _hauls(its.pair, its.other_pairs, partial(_from_sibling, graph, entry, its))
    return _holders(hauls)


def _hauls(pair: Pair, others: _Pairs, find: Callable[[_Pairs], _Haul]) -> list[_Haul]:
    """For each set of pairs that may be contested. Mostly the first speaks for all."""
    first = find((pair,))
    return [first] if first.strays.isdisjoint(others) else list(map(find, contests(pair, others)))


def _holders(hauls: Iterable[_Haul]) -> list[Holder]:
    gifts = (gift for haul in hauls for its in haul.gifts for gift in its)
    return list({gift.holder.key: gift.holder for gift in gifts if gift.holder}.values())


def _by_child(claim: _Claim, path: list[Node], contested: _Pairs) -> _Haul:
    """What each child of the path's last cohort gives, and on what terms."""
    graph, home, taker, own = claim
    if below := path[:-1]:
        own, ([gifts], terms, strays) = below[-1], _as_a_whole(claim, below, contested)
    else:
        turns = ((False, order_of(home, share, _LAST_RANK)) for share in taker.shares)
        freed = zip(turns, taker.usages[1:], strict=False)
        gifts, strays = [_Gift(turn, home, dict(usage), None) for turn, usage in freed], frozenset()
        policy = taker.pair, taker.other_pairs, taker.outranks, taker.eligible
        terms = Terms(taker.shares, taker.shares[-1:], *policy)
    by_child = [gifts]
    for each in graph.borrowers_of(path[-1]).above(terms.second[-1]):
        if each.node is not own:
            its = terms.against(each.share, wins_ties=_wins_ties(own, each.node))
            haul = _from_sibling(graph, each, its, contested)
            by_child += haul.gifts
            strays |= haul.strays
    return _Haul(by_child, terms, strays)


def _as_a_whole(claim: _Claim, path: list[Node], contested: _Pairs) -> _Haul:
    """What the path's last cohort gives, and the terms that this sets for its siblings."""
    branch = path[-1]
    notes = claim.graph.borrowers_of(branch).notes()
    known: _Haul | None = notes.get((claim, contested))
    if known:
        return known
    by_child, terms, strays = _by_child(claim, path, contested)
    with Trial() as trial:
        trial.charge(claim.home, dict(claim.taker.usages[0]))
        gifts, shares = [], [branch.share()]
        for gift in heapq.merge(*by_child, key=attrgetter("turn")):
            turn = gift.turn[0], order_of(branch, shares[-1], COHORT_RANK)
            gifts.append(gift._replace(turn=turn))
            trial.charge(gift.node, gift.usage, -1)
            shares.append(branch.share())
    end = sum(not gift.turn[0] for gift in gifts)
    first, second = (tuple(dict.fromkeys(each)) for each in (shares[: end + 1], shares[end:]))
    terms = replace(terms, first=first, second=second)
    return remember(notes, (claim, contested), _Haul([gifts], terms, strays))


def _from_sibling(graph: QuotaGraph, entry: Borrower, terms: Terms, contested: _Pairs) -> _Haul:
    known: _Haul | None = entry.notes.get(key := (terms, contested))
    return known or remember(entry.notes, key, _Sibling(graph, entry, *key).haul())


def _strays(queue: Queue, pair: Pair) -> Iterable[Pair]:
    """The pairs in which it has other candidates than in this one."""
    if not queue.is_over_quota(pair):
        return filter(queue.is_over_quota, queue.accounts)
    usages = (holder.usage for peers in queue.holders.values() for holder in peers.values())
    return (other for usage in usages if pair not in usage for other in usage)


def _is_behind(ours: Share, theirs: Share, wins_ties: bool) -> bool:
    return ours < theirs if wins_ties else ours <= theirs


def _wins_ties(own: Node | None, sibling: Node) -> bool:
    """Of equal shares, cohorts give first, by name, and the taker's queue gives last."""
    if own is None or isinstance(own, Queue):
        return False
    return isinstance(sibling, Queue) or own.name < sibling.name


class _Sibling(FairOrder):
    """A search in one sibling alone, for a stand-in that has the shares of the taker's branch."""

    def __init__(self, graph: QuotaGraph, entry: Borrower, terms: Terms, contested: _Pairs) -> None:
        stand_in = Queue("")
        stand_in.spec, stand_in.parent = _OUTRANKING, entry.node.parent
        contender = Contender(graph, stand_in, terms.outranks, math.inf, terms.eligible)
        borrowed = dict.fromkeys(contested, 1)
        super().__init__(VictimSearch(contender, borrowed, contested, None))
        self._entry = entry
        self._terms = terms
        self._turn = False, entry.order

    def haul(self) -> _Haul:
        gifts = []
        with self._search:
            for victim in self.victims(under=self._entry.node):
                gifts.append(_Gift(self._turn, victim.queue, victim.holder.usage, victim.holder))
                self._search.remove(victim)
        strays = (x for queue in self._pools for x in _strays(queue, self._terms.pair))
        return _Haul([gifts], self._terms, frozenset(strays))

    def _next_under(self, node: Node, set_aside: list[Victim]) -> Victim | None:
        if node is self._entry.node:
            self._turn = not self._is_first_pass, self._order(node)
        return super()._next_under(node, set_aside)

    def _entry_of(self, node: Node) -> Borrower:
        return self._entry

    def _own_share(self, node: Node) -> Share:
        """The taker's branch gives its own victims first, for as long as it is ahead."""
        shares = self._terms.first if self._is_first_pass else self._terms.second
        theirs = self._entry.node.share()
        behind = (x for x in shares if _is_behind(x, theirs, self._terms.wins_ties))
        return next(behind, shares[-1])
