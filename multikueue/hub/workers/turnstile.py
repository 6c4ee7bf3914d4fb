"""Lets the hub connect to its workers only as fast as it can keep up.

A worker costs some twenty TLS handshakes and as many lists. A hundred at once would hold up the
event loop for longer than the leader's lease. None waits for another to finish, so a worker that
hangs delays no other.
"""

import asyncio
import time

_GAP_SECONDS = 0.02
_MOST_GAPS = 10  # so that a hub that is always behind still connects


class Turnstile:
    def __init__(self) -> None:
        self._front = asyncio.Lock()

    async def enter(self, cost: float = 1) -> None:
        """One at a time, each once the event loop has woken it on time. A link's `cost` is 1."""
        gap = cost * _GAP_SECONDS
        async with self._front:
            for _ in range(_MOST_GAPS):
                began = time.monotonic()
                await asyncio.sleep(gap)
                if time.monotonic() - began < gap + _GAP_SECONDS:
                    return
