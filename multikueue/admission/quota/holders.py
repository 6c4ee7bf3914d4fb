"""Workloads that hold quota, and running totals of them."""

from typing import Any

import msgspec

from multikueue.admission.quota.tree import Pair, Usage
from multikueue.model.objects import Key

WorkloadId = Any
"""Any hashable value by which the caller knows a workload."""


class Holder(msgspec.Struct, frozen=True):
    key: WorkloadId
    queue: str
    local_queue: Key
    usage: Usage
    priority: int = 0
    queued_at: float = 0.0
    reserved_at: float = 0.0
    admitted: bool = False
    evicted: bool = False
    """It was told to stop, and holds its quota until it has."""
    footprint: Usage = {}
    """What it takes on the nodes, if it has topology assignments."""


class Tally:
    """What the holders of one ClusterQueue or LocalQueue add up to."""

    __slots__ = ("admitted", "admitted_usage", "reserved_usage", "reserving")

    def __init__(self) -> None:
        self.reserving = 0
        self.admitted = 0
        self.reserved_usage: dict[Pair, int] = {}
        self.admitted_usage: dict[Pair, int] = {}

    def count(self, holder: Holder, sign: int) -> None:
        self.reserving += sign
        _add(self.reserved_usage, holder.usage, sign)
        if holder.admitted:
            self.admitted += sign
            _add(self.admitted_usage, holder.usage, sign)


def _add(totals: dict[Pair, int], usage: Usage, sign: int) -> None:
    for pair, amount in usage.items():
        if total := totals.get(pair, 0) + sign * amount:
            totals[pair] = total
        else:
            totals.pop(pair, None)
