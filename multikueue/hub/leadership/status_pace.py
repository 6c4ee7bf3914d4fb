"""When the queues' statuses are written: together, and if possible in a commit that is due anyway.

Every job changes its queues' counts, and a commit of their own would hold up that job's next.
"""

from multikueue.hub.workers.news_rounds import ROUND_SECONDS

PAUSE_SECONDS = 0.8 * ROUND_SECONDS  # so that each round's commit can take them
PATIENCE_SECONDS = 0.1


class StatusPace:
    def __init__(self) -> None:
        self._rested_at = 0.0
        self._deadline: float | None = None

    def delay(self, now: float, *, has_company: bool) -> float:
        """Asked while some are stale. After a 0 it takes them to have been written."""
        if self._deadline is None:
            self._deadline = max(now, self._rested_at) + PATIENCE_SECONDS
        if now < (self._rested_at if has_company else self._deadline):
            return self._deadline - now
        self._rested_at, self._deadline = now + PAUSE_SECONDS, None
        return 0
