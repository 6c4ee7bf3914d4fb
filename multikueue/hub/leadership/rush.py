"""Lets a rush of submissions be accepted before any more jobs are placed.

Starting a job costs the hub about eight times what accepting it does. So without this a sweep is
accepted only as fast as it starts, and its first jobs start whatever the priority of its last.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from multikueue.model.objects import Key

# That is 200 a second, about what the hub could start. Jobs that come more slowly never wait.
SUBMISSIONS, _RECENT_SECONDS = 8, 0.04
WAIT_SECONDS, MOST_WAITS = 1.0, 5
"""There is no further wait once a job of another LocalQueue is in line."""
_STUMBLE = 0.1  # of its time so far. A client that pauses for less has not finished


class Rush:
    def __init__(self, has_other_work: Callable[[Key], bool]) -> None:
        """`has_other_work` is asked whether there is more to do than that LocalQueue's jobs."""
        self._has_other_work = has_other_work
        self._local_queue = "", ""
        self._recent = 0
        self._calm = asyncio.Event()
        self._calm.set()
        self._began: float | None = None
        self._next_at = 0.0

    def submitted(self, local_queue: Key, committed: asyncio.Future[None]) -> None:
        """It counts as recent from its commit, before which its client cannot send the next."""
        self._local_queue = local_queue
        self._count(1)
        loop = committed.get_loop()
        waited = 0 if self._began is None else loop.time() - self._began
        seconds = max(_RECENT_SECONDS, waited * _STUMBLE)
        committed.add_done_callback(lambda _: loop.call_later(seconds, self._count, -1))

    async def let_pass(self) -> None:
        """Waiting is followed by as long with none, so placing keeps at least half of the time."""
        clock = asyncio.get_running_loop().time
        if self._calm.is_set() or (began := clock()) < self._next_at:
            return
        self._began = began
        for _ in range(MOST_WAITS):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._calm.wait(), WAIT_SECONDS)
            if self._calm.is_set() or self._has_other_work(self._local_queue):
                break
        self._began, self._next_at = None, clock() + (clock() - began)

    def _count(self, change: int) -> None:
        self._recent += change
        (self._calm.set if self._recent < SUBMISSIONS else self._calm.clear)()
