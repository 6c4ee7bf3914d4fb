"""Deadlines on whatever clock the caller keeps."""

import heapq
import math
from collections.abc import Callable, Hashable
from itertools import count


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Hashable]] = []
        self._armed: dict[Hashable, tuple[float, int, Callable[[], None]]] = {}
        self._serials = count()

    def set(self, name: Hashable, at: float, callback: Callable[[], None]) -> None:
        """Replaces the timer of that name."""
        if name not in self._armed or self._armed[name][0] != at:
            serial = next(self._serials)
            heapq.heappush(self._heap, (at, serial, name))
        else:
            serial = self._armed[name][1]
        self._armed[name] = at, serial, callback

    def cancel(self, name: Hashable) -> None:
        self._armed.pop(name, None)
        if len(self._heap) > 2 * len(self._armed) + 1024:
            self._heap = [(at, serial, n) for n, (at, serial, _) in self._armed.items()]
            heapq.heapify(self._heap)

    def next_due(self) -> float | None:
        while self._heap:
            at, serial, name = self._heap[0]
            if name in self._armed and self._armed[name][1] == serial:
                return at
            heapq.heappop(self._heap)
        return None

    def fire(self, now: float, most: float = math.inf) -> bool:
        """Returns whether more are due."""
        while (at := self.next_due()) is not None and at <= now:
            if (most := most - 1) < 0:
                return True
            _, _, name = heapq.heappop(self._heap)
            self._armed.pop(name)[2]()
        return False


def backoff(failures: int, *, first: float, longest: float) -> float:
    return min(first * 2.0 ** min(failures - 1, 32), longest)
