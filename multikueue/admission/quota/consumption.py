"""Admission fair sharing: LocalQueues that have lately used less go first in their ClusterQueue."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from multikueue.admission.quota.tree import Usage
from multikueue.model.objects import Key, Object, format_time, parse_time
from multikueue.model.quantity import NANOS_PER_UNIT, in_base_units, to_nanos


@dataclass(frozen=True)
class UsagePolicy:
    half_life: float
    sampling_interval: float = 300.0
    resource_weights: Mapping[str, float] = field(default_factory=dict)

    def forgotten_after(self, seconds: float) -> float:
        """The part of the past that this much time replaces with the present."""
        return 1 - math.pow(0.5, max(0.0, seconds) / self.half_life) if self.half_life else 0.0


class Record(NamedTuple):
    amounts: dict[str, float]
    at: float

    def as_status(self) -> Object:
        """To nine places, as Kueue: over a long half-life, a day of GPUs is a fraction of one."""
        consumed = {
            name: f"{in_base_units(name, x):.9f}".rstrip("0").rstrip(".")
            for name, x in self.amounts.items()
        }
        return {"consumedResources": consumed, "lastUpdate": format_time(self.at)}

    @classmethod
    def from_status(cls, saved: Object) -> Self:
        amounts = {
            name: to_nanos(x) / NANOS_PER_UNIT / in_base_units(name, 1)
            for name, x in (saved.get("consumedResources") or {}).items()
        }
        return cls(amounts, parse_time(saved["lastUpdate"]))


class Consumption:
    """A decaying average of what each LocalQueue has had admitted."""

    def __init__(self, policy: UsagePolicy):
        self.policy = policy
        self.records: dict[Key, Record] = {}

    def sample(self, local_queue: Key, admitted: Usage, now: float) -> None:
        old = self.records.get(local_queue, Record({}, now))
        part = self.policy.forgotten_after(now - old.at)
        amounts = {resource: (1 - part) * amount for resource, amount in old.amounts.items()}
        self.records[local_queue] = Record(_plus(amounts, admitted, part), now)

    def penalize(self, local_queue: Key, usage: Usage) -> None:
        """Count a new reservation as one interval of use, or a burst would all go to one queue."""
        part = self.policy.forgotten_after(self.policy.sampling_interval)
        _plus(self.records[local_queue].amounts, usage, part)

    def score(self, local_queue: Key, weight: float) -> float:
        if not weight:
            return math.inf
        record, weights = self.records.get(local_queue), self.policy.resource_weights
        amounts = record.amounts.items() if record else ()
        return sum(weights.get(name, 1.0) * in_base_units(name, x) for name, x in amounts) / weight


def _plus(amounts: dict[str, float], usage: Usage, part: float) -> dict[str, float]:
    for (_, resource), amount in usage.items():
        amounts[resource] = amounts.get(resource, 0.0) + part * amount
    return amounts
