"""A token bucket that may be overdrawn, since a cost is often known only afterwards."""

import time


class TokenBucket:
    def __init__(self, each_second: float, burst: float) -> None:
        self._each_second = each_second
        self._burst_seconds = burst / each_second
        self._full_at = 0.0

    def spend(self, amount: float) -> None:
        self._full_at = max(self._full_at, time.monotonic()) + amount / self._each_second

    def debt(self) -> float:
        """The seconds until it is no longer overdrawn."""
        return max(0.0, self._full_at - self._burst_seconds - time.monotonic())

    def is_full(self) -> bool:
        return self._full_at <= time.monotonic()
