"""Ends preemption that goes round in a circle.

Priority, age, ownership and share each rank workloads differently, so A may displace B, B displace
C, and C displace A, for ever. Every such circle has one workload preempt another again and again.
"""

from collections import Counter

from multikueue.admission.quota.holders import WorkloadId

_MOST_REPEATS = 2


class PreemptionLoops:
    """Who has preempted whom in one tree, since a workload there last ended by itself."""

    def __init__(self) -> None:
        self._preemptors: dict[WorkloadId, WorkloadId] = {}  # by victim
        self._comebacks: Counter[tuple[WorkloadId, WorkloadId]] = Counter()

    def note_eviction(self, preemptor: WorkloadId, victim: WorkloadId) -> None:
        self._preemptors[victim] = preemptor

    def note_reservation(self, key: WorkloadId) -> None:
        """An eviction counts only now, so that one which failed can be asked for again."""
        if key in self._preemptors:
            self._comebacks[self._preemptors.pop(key), key] += 1

    def forget(self, key: WorkloadId) -> None:
        self._preemptors = {v: p for v, p in self._preemptors.items() if key not in (v, p)}
        for pair in [pair for pair in self._comebacks if key in pair]:
            del self._comebacks[pair]

    def forbids(self, preemptor: WorkloadId, victim: WorkloadId) -> bool:
        return self._comebacks[preemptor, victim] >= _MOST_REPEATS
