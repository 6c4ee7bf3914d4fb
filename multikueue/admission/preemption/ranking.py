"""The children of a cohort by falling share, without sorting them all for each victim."""

import heapq
from collections.abc import Callable, Iterable

from multikueue.admission.quota.tree import Node, Share

_Tie = tuple[object, ...]
_Entry = tuple[int, float, bool, _Tie, int, Node]
"""Minus its share, whether its tie is known, that tie, and its place among those given."""


class Ranking:
    """A tie is dear to work out, so only those with the highest share get theirs."""

    def __init__(
        self, nodes: Iterable[Node], share: Callable[[Node], Share], tie: Callable[[Node], _Tie]
    ) -> None:
        self._share = share
        self._tie = tie
        self._heap = [self._entry(place, node) for place, node in enumerate(nodes)]
        heapq.heapify(self._heap)

    def first(self) -> Node | None:
        while self._heap:
            weightless, value, is_tie_known, _, place, node = self._heap[0]
            if is_tie_known:
                return node
            heapq.heapreplace(self._heap, (weightless, value, True, self._tie(node), place, node))
        return None

    def drop_first(self) -> None:
        heapq.heappop(self._heap)

    def review_first(self) -> None:
        """After its share or its tie has changed."""
        *_, place, node = self._heap[0]
        heapq.heapreplace(self._heap, self._entry(place, node))

    def _entry(self, place: int, node: Node) -> _Entry:
        weightless, value = self._share(node)
        return -weightless, -value, False, (), place, node
