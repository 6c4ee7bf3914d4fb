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
        self._line = asyncio.Lock()  # so that those which give up leave no debt

    def is_unused(self) -> bool:
        return self._made.is_full()

    async def take_turn(self) -> None:
        try:
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS), self._line:
                self._made.spend(1)
                if delay := self._made.debt():
                    await asyncio.sleep(delay)
        except TimeoutError:
            why = f"is past its {PER_SECOND} new connections a second: keep them open"
            raise statuses.too_many(f"{self._who} {why}") from None
