"""Lets a worker's events and replies gather while it has a long line of copies to start.

Woken for each, the hub would also settle and commit for each. The worker does not wait for the
hub meanwhile, since it has that line to work on.
"""

import asyncio

ROUND_SECONDS = 0.25


class NewsRounds:
    def __init__(self) -> None:
        self.are_needed = False
        self._is_due = False
        self._under_way = asyncio.Event()

    async def join(self) -> None:
        """Returns in the next round, or at once within one."""
        if not self.are_needed:
            return
        if not (self._is_due or self._under_way.is_set()):
            self._is_due = True
            loop = asyncio.get_running_loop()
            # By the clock, so that the rounds of all workers fall together.
            loop.call_later(ROUND_SECONDS - loop.time() % ROUND_SECONDS, self._begin)
        await self._under_way.wait()

    def _begin(self) -> None:
        """It ends once each reader that was waiting has gone through all that it has."""
        self._is_due = False
        self._under_way.set()
        asyncio.get_running_loop().call_soon(self._under_way.clear)
