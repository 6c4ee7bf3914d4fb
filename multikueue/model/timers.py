"""Deadlines on whatever clock the caller keeps."""

import heapq
import math
from collections.abc import Callable, Hashable
from itertools import count
from typing import TypeVarTuple

import msgspec

_Ts = TypeVarTuple("_Ts")


class _Timer(msgspec.Struct, order=True):
    """It is small, since each of a million jobs may have one."""

    at: float
    serial: int
    name: Hashable
    callback: Callable[..., object]
    arguments: tuple[object, ...]


class Timers:
    def __init__(self) -> None:
        self._heap: list[_Timer] = []
        self._armed: dict[Hashable, _Timer] = {}
        self._serials = count()

    def set(
        self, name: Hashable, at: float, callback: Callable[[*_Ts], object], *arguments: *_Ts
    ) -> None:
        """Replaces the timer of that name."""
        if (timer := self._armed.get(name)) and timer.at == at:
            timer.callback, timer.arguments = callback, arguments
        else:
            self.cancel(name)
            timer = self._armed[name] = _Timer(at, next(self._serials), name, callback, arguments)
            heapq.heappush(self._heap, timer)

    def cancel(self, name: Hashable) -> None:
        if timer := self._armed.pop(name, None):  # it stays in the heap, but keeps nothing alive
            timer.name, timer.callback, timer.arguments = None, tuple, ()
        if len(self._heap) > 2 * len(self._armed) + 1024:
            self._heap = list(self._armed.values())
            heapq.heapify(self._heap)

    def next_due(self) -> float | None:
        while self._heap:
            if self._armed.get((first := self._heap[0]).name) is first:
                return first.at
            heapq.heappop(self._heap)
        return None

    def fire(self, now: float, most: float = math.inf) -> bool:
        """Returns whether more are due."""
        while (at := self.next_due()) is not None and at <= now:
            if (most := most - 1) < 0:
                return True
            timer = self._armed.pop(heapq.heappop(self._heap).name)
            timer.callback(*timer.arguments)
        return False


def backoff(failures: int, *, first: float, longest: float) -> float:
    return min(first * 2.0 ** min(failures - 1, 32), longest)
