"""How soon a worker starts what it is sent, learnt from what it really did."""

from collections.abc import Hashable

# A longer line on the worker would keep jobs that could leave for another worker here, and a
# shorter one would send a sweep to dearer clusters. Refills come in batches, which cost less.
MOST_STARTING, REFILLED_AT = 128, 96
LONG_LINE = 32
"""With so many to start, a worker loses no time if the hub lets its news and requests gather."""
_NEWEST_WEIGHT = 0.3
REFUSAL_SECONDS = 10.0
"""The delay that a refusal, or a copy that is stuck, counts as at least."""


class _Average:
    """It fades, or a worker that was once slow would never get the job that clears its name."""

    def __init__(self, half_life: float) -> None:
        self._half_life = half_life
        self._value = self._at = 0.0

    def add(self, sample: float, now: float) -> None:
        usual = self.at(now)
        self._value, self._at = usual + _NEWEST_WEIGHT * (sample - usual), now

    def at(self, now: float) -> float:
        faded: float = 0.5 ** (max(0, now - self._at) / self._half_life)
        return self._value * faded


class Promptness:
    def __init__(self) -> None:
        self.last_progress = 0.0
        """When it last took any copy a step nearer to its start."""
        self.is_busy = False
        """Whether it has so many copies to start that it is to get no more."""
        self._starting: dict[Hashable, float] = {}
        self._admitting = _Average(half_life=30)
        self._provisioning = _Average(half_life=1800)

    @property
    def has_long_line(self) -> bool:
        return len(self._starting) >= LONG_LINE

    def began(self, token: Hashable, now: float) -> None:
        self._starting[token] = now
        self.is_busy |= len(self._starting) >= MOST_STARTING

    def is_starting(self, token: Hashable) -> bool:
        return token in self._starting

    def progressed(self, token: Hashable, now: float) -> None:
        self.last_progress = now
        if (since := self._starting.get(token)) is not None:
            self.note(now - since, now)

    def ceased(self, token: Hashable, now: float, *, admitted: bool) -> None:
        if admitted:
            self.progressed(token, now)
        self._starting.pop(token, None)
        self.is_busy &= len(self._starting) > REFILLED_AT

    def note(self, seconds: float, now: float, *, provisioned: bool = False) -> None:
        (self._provisioning if provisioned else self._admitting).add(seconds, now)

    def usual(self, now: float) -> float:
        """How long the copies that it has lately worked on had waited."""
        return self._admitting.at(now)

    def expected(self, now: float, *, provisioned: bool) -> float:
        if provisioned:
            return self._provisioning.at(now)
        return max(self.usual(now), now - next(iter(self._starting.values()), now))
