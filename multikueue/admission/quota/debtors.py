"""The queues that hold more than their own quota, which alone can lose a holder to another."""

import math
from collections import Counter
from collections.abc import Iterable

from multikueue.admission.quota.queues import Queue


class Debtors:
    """It catches up only when asked, and goes by the holders, so no trial misleads it."""

    def __init__(self, queues: Iterable[Queue]) -> None:
        self.changed = dict.fromkeys(queues)
        self._lowest_in: dict[Queue, int] = {}
        self._by_lowest: Counter[int] = Counter()

    def lowest_priority(self) -> float:
        """Of any of their holders."""
        while self.changed:
            self._review(self.changed.popitem()[0])
        return min(self._by_lowest, default=math.inf)

    def _review(self, queue: Queue) -> None:
        if (old := self._lowest_in.pop(queue, None)) is not None:
            self._by_lowest[old] -= 1
            if not self._by_lowest[old]:
                del self._by_lowest[old]
        if any(x > queue.account(pair).subtree for pair, x in queue.tally.reserved_usage.items()):
            lowest = self._lowest_in[queue] = min(queue.holders)
            self._by_lowest[lowest] += 1
