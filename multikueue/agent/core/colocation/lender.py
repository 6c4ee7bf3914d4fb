"""What one node can spare: its ceiling, less the most that services have lately used."""

from collections import deque

from multikueue.agent.core.colocation.settings import Colocation
from multikueue.agent.core.colocation.usage import Reading
from multikueue.agent.core.residents import Loan
from multikueue.model.hardware.colocation import LENT_NAMES, Tier

_NOISE = 0.02  # of a node. A smaller change is not worth a write, and the margin covers it


class Peak:
    """The greatest of the values within a window that ends at the newest."""

    def __init__(self, window: float) -> None:
        self.window = window
        self._falling: deque[tuple[float, int]] = deque()

    def add(self, at: float, value: int) -> None:
        while self._falling and self._falling[-1][1] <= value:
            self._falling.pop()
        self._falling.append((at, value))
        while self._falling[0][0] < at - self.window:
            self._falling.popleft()

    @property
    def value(self) -> int:
        return self._falling[0][1] if self._falling else 0


class Lender:
    def __init__(self, settings: Colocation, offer: Loan, now: float) -> None:
        """`offer` is what an earlier leader left. It stands until metrics say less, or go stale."""
        self._settings = settings
        self.offer = offer
        self.allocatable: dict[str, int] = {}
        self._first_at: float | None = None
        self._fresh_at = now
        self._open_at = now if offer else None
        windows = {"batch": settings.short_window, "mid": settings.long_window}
        self._peaks = {(tier, resource): Peak(windows[tier]) for tier, resource in LENT_NAMES}

    def note(self, reading: Reading, now: float) -> None:
        if now - reading.taken_at > self._settings.stale_after:
            return
        self._first_at = now if self._first_at is None else self._first_at
        self._fresh_at = min(reading.taken_at, now)
        for (_, resource), peak in self._peaks.items():
            peak.add(now, reading.used[resource])

    def is_stale(self, now: float) -> bool:
        return now - self._fresh_at > self._settings.stale_after

    def revise(self, lent: Loan, now: float, *, is_open: bool) -> None:
        """`lent` is what its borrowers have. A node that is closed for long keeps only those."""
        if is_open:
            self._open_at = now
        if self.is_stale(now):
            self.offer = {}
            return
        is_closed = self._open_at is None or now - self._open_at > self._settings.stale_after
        offer = {}
        for pair in LENT_NAMES:
            amount = self._spare(pair, lent, now)
            if amount := min(amount, lent.get(pair, 0)) if is_closed else amount:
                offer[pair] = amount
        self.offer = offer

    def _spare(self, pair: tuple[Tier, str], lent: Loan, now: float) -> int:
        (tier, resource), peak, old = pair, self._peaks[pair], self.offer.get(pair, 0)
        if self._first_at is None:
            return old
        whole = self.allocatable.get(resource, 0)
        spare = self._settings.ceiling(resource, whole) - peak.value
        if tier == "batch":
            spare -= lent.get(("mid", resource), 0)
        if now - self._first_at < peak.window:  # it has yet to see how high services go
            spare = min(spare, old)
        return 0 if spare <= 0 else old if abs(spare - old) <= whole * _NOISE else spare
