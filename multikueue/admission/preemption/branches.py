"""All that fair sharing would give up to a queue of a nested cohort, known without a search.

At each level up to the root, what a sibling gives depends only on the shares through which the
taker's branch falls. So it is worked out once for all takers whose branches fall alike, and again
only after that sibling has changed.
"""

import heapq
import math
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from multikueue.admission.preemption.fair import FairOrder
from multikueue.admission.preemption.search import Contender, Eligible, Victim, VictimSearch
from multikueue.admission.preemption.spoils import Taker, remember
from multikueue.admission.quota.borrowers import COHORT_RANK, Borrower, Order, order_of
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Share, Trial, Usage
from multikueue.model.kueue.queues import ClusterQueueSpec, Preemption

_OUTRANKING = ClusterQueueSpec(preemption=Preemption(reclaim_within_cohort="LowerPriority"))
_LAST_RANK = (math.inf,)


class _Gift(NamedTuple):
    turn: tuple[bool, Order]
    """Whether it goes by the second strategy, and the place that its branch then has."""
    node: Node
    usage: Usage
    holder: Holder | None
    """None for a victim in the taker's own queue."""


class _Terms(msgspec.Struct, frozen=True, cache_hash=True):
    """All that one sibling's part in a search depends on."""

    first: tuple[Share, ...]
    """The shares that the taker's branch falls through under the first strategy."""
    second: tuple[Share, ...]
    contested: tuple[Pair, ...]
    outranks: int
    eligible: Eligible | None

    def against(self, share: Share) -> "_Terms":
        """Without the shares that are past before that one has a turn, so that more are alike."""
        if len(self.first) == len(self.second) == 1:
            return self
        first, second = (
            tuple([each for each in shares if each <= share]) or shares[-1:]
            for shares in (self.first, self.second)
        )
        return replace(self, first=first, second=second)


class _Claim(NamedTuple):
    graph: QuotaGraph
    home: Node
    taker: Taker
    queue: Node | None
    contested: tuple[Pair, ...]


def nested_spoils(graph: QuotaGraph, home: Node, taker: Taker, queue: Node | None) -> list[Holder]:
    """Those of other queues that a search would remove, if it never found enough.

    The taker's `queue` must be given if its share is such that it would pass for a giver.
    """
    path = list(home.path())
    claims = (_Claim(graph, home, taker, queue, each) for each in taker.contests())
    gifts = (gift for claim in claims for its in _by_child(claim, path)[0] for gift in its)
    return list({gift.holder.key: gift.holder for gift in gifts if gift.holder}.values())


def _by_child(claim: _Claim, path: list[Node]) -> tuple[list[list[_Gift]], _Terms]:
    """What each child of the path's last cohort gives, and on what terms."""
    graph, home, taker, own, contested = claim
    if below := path[:-1]:
        own, (gifts, terms) = below[-1], _as_a_whole(claim, below)
    else:
        turns = ((False, order_of(home, share, _LAST_RANK)) for share in taker.shares)
        freed = zip(turns, taker.usages[1:], strict=False)
        gifts = [_Gift(turn, home, dict(usage), None) for turn, usage in freed]
        terms = _Terms(taker.shares, taker.shares[-1:], contested, taker.outranks, taker.eligible)
    return [gifts, *_from_siblings(graph, path[-1], own, terms)], terms


def _as_a_whole(claim: _Claim, path: list[Node]) -> tuple[list[_Gift], _Terms]:
    """What the path's last cohort gives, and the terms that this sets for its siblings."""
    branch = path[-1]
    notes = claim.graph.borrowers_of(branch).notes()
    known: tuple[list[_Gift], _Terms] | None = notes.get(claim)
    if known:
        return known
    by_child, terms = _by_child(claim, path)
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
    return remember(notes, claim, (gifts, replace(terms, first=first, second=second)))


def _from_siblings(
    graph: QuotaGraph, cohort: Node, own: Node | None, terms: _Terms
) -> Iterator[list[_Gift]]:
    for each in graph.borrowers_of(cohort).above(terms.second[-1]):
        if each.node is not own:
            key = terms.against(each.share), _wins_ties(own, each.node)
            if (gifts := each.notes.get(key)) is None:
                gifts = remember(each.notes, key, _Sibling(graph, each, *key).gifts())
            yield gifts


def _wins_ties(own: Node | None, sibling: Node) -> bool:
    """Of equal shares, cohorts give first, by name, and the taker's queue gives last."""
    if own is None or isinstance(own, Queue):
        return False
    return isinstance(sibling, Queue) or own.name < sibling.name


class _Sibling(FairOrder):
    """A search in one sibling alone, for a stand-in that has the shares of the taker's branch."""

    def __init__(self, graph: QuotaGraph, entry: Borrower, terms: _Terms, wins_ties: bool) -> None:
        stand_in = Queue("")
        stand_in.spec, stand_in.parent = _OUTRANKING, entry.node.parent
        contender = Contender(graph, stand_in, terms.outranks, math.inf, terms.eligible)
        borrowed = dict.fromkeys(terms.contested, 1)
        super().__init__(VictimSearch(contender, borrowed, terms.contested, None))
        self._entry = entry
        self._terms = terms
        self._wins_ties = wins_ties
        self._turn = False, entry.order

    def gifts(self) -> list[_Gift]:
        gifts = []
        with self._search:
            for victim in self.victims(under=self._entry.node):
                gifts.append(_Gift(self._turn, victim.queue, victim.holder.usage, victim.holder))
                self._search.remove(victim)
        return gifts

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
        behind = (x for x in shares if x < theirs or (x == theirs and not self._wins_ties))
        return next(behind, shares[-1])
