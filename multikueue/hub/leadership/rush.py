"""Lets a rush of submissions be accepted before any more jobs are placed.

Starting a job costs the hub about eight times what accepting it does. So without this a sweep is
accepted only as fast as it starts, and its first jobs start whatever the priority of its last.
"""

import asyncio
from contextlib import suppress

# That is 200 a second, about what the hub could start. Jobs that come more slowly never wait.
SUBMISSIONS, _RECENT_SECONDS = 8, 0.04
LONGEST_SECONDS = 1.0


class Rush:
    def __init__(self) -> None:
        self._recent = 0
        self._calm = asyncio.Event()
        self._calm.set()
        self._next_at = 0.0

    def submitted(self, committed: asyncio.Future[None]) -> None:
        """It counts as recent from its commit, before which its client cannot send the next."""
        self._count(1)
        later = committed.get_loop().call_later
        committed.add_done_callback(lambda _: later(_RECENT_SECONDS, self._count, -1))

    async def let_pass(self) -> None:
        """A wait is followed by as long with none, so placing keeps at least half of the time."""
        clock = asyncio.get_running_loop().time
        if self._calm.is_set() or (began := clock()) < self._next_at:
            return
        with suppress(TimeoutError):
            await asyncio.wait_for(self._calm.wait(), LONGEST_SECONDS)
        self._next_at = clock() + (clock() - began)

    def _count(self, change: int) -> None:
        self._recent += change
        (self._calm.set if self._recent < SUBMISSIONS else self._calm.clear)()
