"""Admission fair sharing: LocalQueues that have lately used less go first in their ClusterQueue."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from multikueue.admission.tree import Usage
from multikueue.model.objects import Key
from multikueue.model.quantity import in_base_units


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
