"""Whether a figure has levelled off, from samples taken at even steps through a run."""

from statistics import median
from typing import NamedTuple

WARM_UP = 0.4
"""The share of the run in which the histories that the hub and etcd keep may fill."""


class Level(NamedTuple):
    earlier: float
    later: float
    allowed: float

    @property
    def holds(self):
        return self.later - self.earlier <= self.allowed


def level_of(samples, allowed):
    """Compares the two halves of what follows the warm-up. Faults move a median little."""
    settled = samples[int(len(samples) * WARM_UP) :]
    half = len(settled) // 2
    return Level(median(settled[:half]), median(settled[half:]), allowed)
