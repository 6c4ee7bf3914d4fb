"""A cohort's borrowers, kept in the order in which they lose quota, so a search can stop early."""

import math
from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import NO_SHARE, Node, Pair, Share, Usage, share_with

_FEW_HOLDERS = 64  # more are not gone through after each change

Rank = tuple[float, ...]
COHORT_RANK: Rank = ()
FIRST_QUEUE_RANK: Rank = (False,)
Order = tuple[int, float, Rank, str]
Notes = dict[Hashable, Any]
"""What was worked out about a node. They are dropped when anything at or under it changes."""


def rank_of(holder: Holder, *, is_own: bool = False) -> Rank:
    """Lower is preempted sooner."""
    return not holder.evicted, is_own, holder.priority, -holder.reserved_at


def order_of(node: Node, share: Share, rank: Rank) -> Order:
    return -share.weightless, -share.value, rank, node.name


class Borrower(NamedTuple):
    order: Order
    """With the lowest rank that any of its holders has."""
    node: Node
    share: Share
    final_share: Share
    """The most that could be left of its share after one victim."""
    least: Usage
    """No victim at or under it takes less off its usage."""
    state: Hashable
    notes: Notes


class Borrowers:
    """It catches up only when asked, so a trial that is undone costs it next to nothing."""

    def __init__(self, cohort: Node, *, by_share: bool) -> None:
        self.in_order: list[Borrower] = []
        self._cohort = cohort
        self._by_share = by_share
        self._entries: dict[Node, Borrower] = {}
        self._steady = 0  # those whose share might survive a victim
        self._notes: tuple[Hashable, Notes] = None, {}
        self._checked = -1  # the notes were good at that count of charges
        cohort.charged.update(cohort.borrowers)

    def __getitem__(self, node: Node) -> Borrower:
        return self._entries[node]

    def notes(self) -> Notes:
        """The cohort's own."""
        if self._checked == self._cohort.charges:
            return self._notes[1]
        self._checked = self._cohort.charges
        if (state := _state_of(self._cohort)) != self._notes[0]:
            self._notes = state, {}
        return self._notes[1]

    def drop_notes(self, child: Node) -> None:
        """A holder at or under that child is gone, and they may name it."""
        self._notes = None, {}
        if entry := self._entries.get(child):
            entry.notes.clear()

    def catch_up(self) -> None:
        for node in list(self._cohort.charged):
            old, state = self._entries.get(node), _state_of(node)
            if old and old.state == state:
                continue
            vars(self).pop("highest_taker", None)
            if old:
                del self.in_order[bisect_left(self.in_order, (old.order,))], self._entries[node]
                self._steady -= old.final_share == old.share
            if node.overdrawn:
                new = self._entries[node] = self._entry(node, state)
                insort(self.in_order, new)
                self._steady += new.final_share == new.share
        self._cohort.charged.clear()

    def above(self, share: Share) -> Iterator[Borrower]:
        """Those from which a sibling with that share might take, by any strategy."""
        least = share.value if self._steady else math.nextafter(share.value, math.inf)
        end = bisect_left(self.in_order, ((-share.weightless, math.nextafter(-least, math.inf)),))
        return (
            each
            for each in islice(self.in_order, end)
            if each.share > share or each.final_share >= share
        )

    @cached_property
    def highest_taker(self) -> Share | None:
        """The highest share for which `above` finds any."""
        if not self.in_order:
            return None
        top = self.in_order[0].share
        if any(self.above(top)):
            return top
        return top._replace(value=math.nextafter(top.value, -math.inf))

    def _entry(self, node: Node, state: Hashable) -> Borrower:
        share = final = node.share() if self._by_share else NO_SHARE
        rank = FIRST_QUEUE_RANK if isinstance(node, Queue) else COHORT_RANK
        if isinstance(node, Queue):
            rank = min(map(rank_of, _few_holders(node)), default=rank)
        borrowed = filter(node.is_over_quota, node.accounts) if self._by_share else ()
        if least := {pair: _least_victim(node, pair) for pair in borrowed}:
            final = share_with(node, node, least, -1)
        return Borrower(order_of(node, share, rank), node, share, final, least, state, {})


def _few_holders(queue: Queue) -> list[Holder]:
    is_few = queue.tally.reserving <= _FEW_HOLDERS
    return [each for peers in queue.holders.values() for each in peers.values()] if is_few else []


def _least_victim(node: Node, pair: Pair) -> int:
    """Only borrowers give victims, and what is private to one is not taken off its cohort."""
    if isinstance(node, Queue):
        return min([holder.usage.get(pair, 0) for holder in _few_holders(node)], default=0)
    givers = node.borrowers if len(node.borrowers) <= _FEW_HOLDERS else ()
    return min(
        (0 if x.account(pair).private else _least_victim(x, pair) for x in givers), default=0
    )


def _state_of(node: Node) -> Hashable:
    inner = [_state_of(each) for each in node.borrowers if each.height] if node.height > 1 else ()
    return node.changes, *[account.used for account in node.accounts.values()], *inner
