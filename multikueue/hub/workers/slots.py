"""Limits the requests that are out to one worker, and lets the most pressing go first."""

import asyncio
import heapq
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count


class Slots:
    """A semaphore that serves the earliest deadline, so one that is patient still has its turn."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._line: list[tuple[float, int, asyncio.Future[None]]] = []
        self._arrivals = count()

    @asynccontextmanager
    async def taken(self, patience: float) -> AsyncIterator[None]:
        """Those who come within `patience` seconds, and have none, go ahead."""
        if self._free:
            self._free -= 1
        else:
            await self._wait(patience)
        try:
            yield
        finally:
            self._hand_on()

    async def _wait(self, patience: float) -> None:
        loop = asyncio.get_running_loop()
        turn = loop.create_future()
        heapq.heappush(self._line, (loop.time() + patience, next(self._arrivals), turn))
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self._hand_on()
            raise

    def _hand_on(self) -> None:
        while self._line:
            if not (turn := heapq.heappop(self._line)[2]).done():
                turn.set_result(None)
                return
        self._free += 1
