"""The children of a cohort by falling share, as that changes during one search for victims."""

import heapq
from collections.abc import Callable, Iterable

from multikueue.admission.quota.borrowers import Borrower, Order
from multikueue.admission.quota.tree import Node


class Ranking:
    """A node's exact place is dear to work out, so it gets one only once it may come first."""

    def __init__(
        self, known: Iterable[Node], others: Iterable[Borrower], order: Callable[[Node], Order]
    ) -> None:
        """Those that are not `known` must be as they were when they were put in order."""
        self.known = dict.fromkeys(known)
        self._order = order
        self._heap = sorted((order(node), node) for node in self.known)
        self._others = (each for each in others if each.node not in self.known)
        self._next = next(self._others, None)

    def first(self) -> Node | None:
        while self._next and not (self._heap and self._heap[0][0] < self._next.order):
            node, self._next = self._next.node, next(self._others, None)
            self.known[node] = None
            heapq.heappush(self._heap, (self._order(node), node))
        return self._heap[0][1] if self._heap else None

    def drop_first(self) -> None:
        heapq.heappop(self._heap)

    def review_first(self) -> None:
        """After it has lost a victim."""
        node = self._heap[0][1]
        heapq.heapreplace(self._heap, (self._order(node), node))
