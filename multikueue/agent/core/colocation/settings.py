"""The agent's `colocation` section."""

from typing import Annotated

from msgspec import Meta

from multikueue.model.decoding import Section
from multikueue.model.durations import Duration
from multikueue.model.hardware.colocation import Profile

Percent = Annotated[float, Meta(ge=0, le=100)]


class Colocation(Section, frozen=True):
    profiles: tuple[Profile, ...] = ()
    """For the jobs that are submitted to this cluster itself. The hub has its own."""
    cpu_percent: Percent = 60
    """How full lending may make a node. The rest is the safety margin."""
    memory_percent: Percent = 65
    interval: Duration = Duration(60)
    short_window: Duration = Duration(5 * 60)
    long_window: Duration = Duration(24 * 3600)
    stale_after: Duration = Duration(5 * 60)

    def __post_init__(self) -> None:
        if not 0.1 <= self.interval <= self.short_window <= self.long_window:
            raise ValueError("it must hold that 100ms <= interval <= shortWindow <= longWindow")
        if self.stale_after < 2 * self.interval:
            raise ValueError("staleAfter must be at least twice the interval")

    def ceiling(self, resource: str, allocatable: int) -> int:
        percent = self.cpu_percent if resource == "cpu" else self.memory_percent
        return int(allocatable * percent / 100)
