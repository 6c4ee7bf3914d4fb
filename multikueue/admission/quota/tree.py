"""Queues and cohorts as nodes of a tree, each with a share and an account for every pair."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

from multikueue.admission.quota.accounts import Account

Pair = tuple[str, str]
"""A flavor and a resource."""

Usage = Mapping[Pair, int]


class Quota(NamedTuple):
    nominal: int
    borrowing_limit: int | None = None
    lending_limit: int | None = None


class Share(NamedTuple):
    """How much a node borrows for its weight. One that borrows with no weight ranks highest."""

    weightless: bool
    value: float


NO_SHARE = Share(False, 0.0)


class Node:
    """A cohort, or the quota side of a queue."""

    def __init__(self, name: str):
        self.name = name
        self.parent_name: str | None = None
        self.quotas: dict[Pair, Quota] = {}
        self.weight = 1.0
        self.charges = 0  # so far, those of trials too
        self.changes = 0  # of the holders at or under it
        self.attach(None)

    def attach(self, parent: Node | None) -> None:
        """Start afresh under `parent`, with its own quota and no children or usage."""
        self.parent = parent
        self.root: Node = self if parent is None else parent.root
        self.children: dict[Node, None] = {}
        self.height = 0
        self.accounts: dict[Pair, Account] = {}
        self.overdrawn = 0  # the number of pairs in which it is over quota
        self.borrowers: dict[Node, None] = {}  # the children that are, so a search skips the rest
        self.charged: dict[Node, None] = {}  # the children that were, since they were last ranked
        self.known_share: Share | None = None  # until it is next charged
        self._lendable: Counter[str] | None = None
        if parent is not None:
            parent.children[self] = None
        for pair, quota in self.quotas.items():
            account = self.account(pair)
            account.nominal, account.borrowing_limit, account.lending_limit = quota
            account.grow(quota.nominal)

    def detach(self) -> None:
        """Take its usage and its quota out of the tree. It must have no children."""
        for account in self.accounts.values():
            account.charge(-account.used)
            account.grow(-account.subtree)
        if self.parent is not None:
            del self.parent.children[self]
            self.parent.charged.pop(self, None)

    def note_change(self) -> None:
        self.known_share = None
        self.charges += 1
        if self.parent is not None:
            self.parent.charged[self] = None

    def forget_shares(self) -> None:
        """Of its children, after a change of any quota in the tree."""
        self._lendable = None
        for child in self.borrowers:
            child.known_share = None

    def account(self, pair: Pair) -> Account:
        account = self.accounts.get(pair)
        if account is None:
            above = None if self.parent is None else self.parent.account(pair)
            account = self.accounts[pair] = Account(self, above)
        return account

    def charge(self, usage: Usage, sign: int = 1) -> None:
        for pair, amount in usage.items():
            self.account(pair).charge(sign * amount)

    def has_room(self, usage: Usage) -> bool:
        return all(not x or x <= self.account(pair).available() for pair, x in usage.items())

    def borrowing_height(self, usage: Usage) -> int:
        return max([self.account(pair).borrowing_height(x) for pair, x in usage.items()], default=0)

    def is_over_quota(self, pair: Pair) -> bool:
        account = self.accounts.get(pair)
        return account is not None and account.used > account.subtree

    def count_overdrawn(self, change: int) -> None:
        self.overdrawn += change
        if self.parent is None:
            return
        if self.overdrawn:
            self.parent.borrowers[self] = None
        else:
            del self.parent.borrowers[self]

    def path(self) -> Iterator[Node]:
        """This node, then each of its ancestors."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def share(self) -> Share:
        """Thousandths of the parent's quota borrowed, in the resource where that is most."""
        if self.known_share is None:
            self.known_share = self.share_after({}) if self.overdrawn else NO_SHARE
        return self.known_share

    def share_after(self, usage: Usage, sign: int = 1) -> Share:
        """Were it charged that too."""
        if self.parent is None:
            return NO_SHARE
        borrowed: dict[str, int] = {}
        for pair in usage:
            self.account(pair)
        for pair, account in self.accounts.items():
            if (excess := account.used + sign * usage.get(pair, 0) - account.subtree) > 0:
                borrowed[pair[1]] = borrowed.get(pair[1], 0) + excess
        lendable, ratio = self.parent.lendable(), 0.0
        for name, excess in borrowed.items():
            if lendable[name]:
                ratio = max(ratio, 1000.0 * excess / lendable[name])
        return Share(False, ratio / self.weight) if self.weight else Share(ratio > 0, ratio)

    def room_up_to(self, share: Share, pair: Pair) -> float:
        """At least as much as it could be charged of a pair, and still have no higher share."""
        lendable = self.parent.lendable()[pair[1]] if self.parent else 0
        if share.weightless or not lendable:
            return math.inf
        account, most = self.account(pair), int(share.value * self.weight * lendable / 999.999)
        # Fair sharing leaves many a hair's breadth short, so the last unit is worth checking.
        if most and 1000.0 * most / lendable / self.weight > share.value:
            most -= 1
        return account.subtree - account.used + most

    def lendable(self) -> Counter[str]:
        """The most that its children could have of each resource, over all flavors."""
        if self._lendable is None:
            self._lendable = Counter()
            for pair in self.root.accounts:
                self._lendable[pair[1]] += self.account(pair).potential()
        return self._lendable


def share_with(node: Node, queue: Node, usage: Usage, sign: int = 1) -> Share:
    """The share that a node would have, were this charged to a queue at or under it."""
    if node is queue:
        return node.share_after(usage, sign)
    queue.charge(usage, sign)
    share = node.share()
    queue.charge(usage, -sign)
    return share


class Chargeable(Protocol):
    def charge(self, usage: Usage, sign: int = 1) -> None: ...


class Trial:
    """Charges that are undone when the `with` block ends."""

    def __init__(self) -> None:
        self._undo: list[tuple[Chargeable, Usage, int]] = []

    def __enter__(self) -> Trial:
        return self

    def __exit__(self, *_: object) -> None:
        while self._undo:
            node, usage, sign = self._undo.pop()
            node.charge(usage, -sign)

    def charge(self, node: Chargeable, usage: Usage, sign: int = 1) -> None:
        node.charge(usage, sign)
        self._undo.append((node, usage, sign))

    def vacate(self, queue: Node) -> None:
        """From this queue, its tree then looks as if nothing were running."""
        for node in queue.path():
            self.charge(node, {pair: each.used for pair, each in node.accounts.items()}, -1)
