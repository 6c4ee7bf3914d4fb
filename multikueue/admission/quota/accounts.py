"""Quota arithmetic, for one pair along the way from a node to its root."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from multikueue.admission.quota.tree import Node


class Account:
    """One node's quota and usage of one pair."""

    __slots__ = (
        "borrowing_limit",
        "lending_limit",
        "node",
        "nominal",
        "parent",
        "private",
        "subtree",
        "used",
    )

    def __init__(self, node: Node, parent: Account | None):
        self.node = node
        self.parent = parent
        self.nominal = 0
        self.borrowing_limit: int | None = None
        self.lending_limit: int | None = None
        self.subtree = 0  # the nominal quota, and all that the children lend
        self.private = 0  # the part of that which is never lent
        self.used = 0  # in a cohort, what the children use beyond their private quota

    def charge(self, amount: int) -> None:
        account = self if amount else None
        while account is not None:  # even past private quota, so that all above note the change
            before, after = account.used, account.used + amount
            account.used = after
            account.node.note_change()
            if (before > account.subtree) != (after > account.subtree):
                account.node.count_overdrawn(1 if amount > 0 else -1)
            if private := account.private:
                amount = max(after, private) - max(before, private)
            account = account.parent

    def grow(self, amount: int) -> None:
        """Its subtree gains that much quota, which changes what it lends and what it borrows."""
        was_over = self.used > self.subtree
        lent, passed_up = self.subtree - self.private, max(0, self.used - self.private)
        self.subtree += amount
        if self.lending_limit is not None:
            self.private = max(0, self.subtree - self.lending_limit)
        self.node.known_share = None
        if was_over != (self.used > self.subtree):
            self.node.count_overdrawn(-1 if was_over else 1)
        if self.parent is not None:
            self.parent.grow(self.subtree - self.private - lent)
            self.parent.charge(max(0, self.used - self.private) - passed_up)

    def private_free(self) -> int:
        return max(0, self.private - self.used)

    def spare(self) -> int:
        """What is unused and is counted at no other node."""
        return self.private_free() if self.parent else max(0, self.subtree - self.used)

    @property
    def is_limit(self) -> bool:
        return self.parent is None or self.borrowing_limit is not None

    def headroom(self) -> int:
        """What is left below its borrowing limit, or of a root's quota. It may be negative."""
        return self.subtree + ((self.parent and self.borrowing_limit) or 0) - self.used

    def available(self) -> int:
        """What could be taken now. It is negative after quota was lowered below usage."""
        if self.parent is None:
            return self.subtree - self.used
        free = self.private_free() + self.parent.available()
        if self.borrowing_limit is None:
            return free
        return min(free, self.subtree + self.borrowing_limit - self.used)

    def potential(self) -> int:
        """What could be taken if the whole tree were idle."""
        if self.parent is None:
            return self.subtree
        most = self.private + self.parent.potential()
        if self.borrowing_limit is None:
            return most
        return min(most, self.subtree + self.borrowing_limit)

    def binding(self, *, idle: bool) -> Account:
        """The account whose borrowing limit stops this one from having more, or else the root's."""
        account = self
        while account.parent is not None:
            if account.borrowing_limit is not None:
                ceiling = account.subtree + account.borrowing_limit
                if ceiling == (account.potential() if idle else account.available() + account.used):
                    break
            account = account.parent
        return account

    def covering(self, amount: int) -> Account | None:
        """The nearest account, from this one up, that has room for `amount` without borrowing."""
        account: Account | None = self
        while account is not None and account.used + amount > account.subtree:
            amount -= account.private_free()
            account = account.parent
        return account

    def is_covered(self, amount: int) -> bool:
        """Whether it would fit without borrowing from the root."""
        covering = self.covering(amount)
        return covering is not None and covering.parent is not None

    def reaching(self, amount: int) -> Iterator[tuple[Account, int]]:
        """Each account above it, with the least of that amount that it would be charged.

        That holds for as long as this account's usage does not fall.
        """
        account, amount = self.parent, amount - self.private_free()
        while account is not None:
            yield account, amount
            amount -= account.private
            account = account.parent

    def at_root(self, amount: int) -> int:
        """The last of `reaching`."""
        return min([x for _, x in self.reaching(amount)], default=amount)

    def borrowing_height(self, amount: int) -> int:
        covering = self.covering(amount)
        return (self.node.root if covering is None else covering.node).height
