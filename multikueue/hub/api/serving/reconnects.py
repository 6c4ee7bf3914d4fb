"""Slows a caller that makes a new connection for each request.

A handshake costs as much as several requests, and comes before the hub knows whose it is. An
address would not tell, since behind a load balancer all have the same. So the connection's first
request waits afterwards. Its client makes no other meanwhile, and leaves the way in free.
"""

import asyncio

from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.token_bucket import TokenBucket

PER_SECOND = 200
_LONGEST_WAIT_SECONDS = 15


class NewConnections:
    """One caller's."""

    def __init__(self, who: str) -> None:
        self._who = who
        self._made = TokenBucket(PER_SECOND, PER_SECOND)

    def is_unused(self) -> bool:
        return self._made.is_full()

    async def take_turn(self) -> None:
        """Each waits by the clock: a lock would let only one through in each turn of the loop."""
        if self._made.debt() > _LONGEST_WAIT_SECONDS:
            await asyncio.sleep(_LONGEST_WAIT_SECONDS)  # or its client would be back at once
            why = f"is past its {PER_SECOND} new connections a second: keep them open"
            raise statuses.too_many(f"{self._who} {why}")
        self._made.spend(1)
        try:
            if delay := self._made.debt():
                await asyncio.sleep(delay)
        except asyncio.CancelledError:
            self._made.spend(-1)  # one that gives up leaves no debt
            raise
