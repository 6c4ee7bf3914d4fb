"""The jobs that have waited long enough to have a reservation, in order of precedence."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import itemgetter

from sortedcontainers import SortedDict, SortedList

from multikueue.admission.fitting.supplies import Precedence
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.ladders import Demand
from multikueue.model.hardware.accelerators import is_accelerator

_Size = tuple[str, int]
"""A kind of accelerator, and how many of them a job needs."""


class Overdue:
    def __init__(self) -> None:
        self._jobs: SortedDict[Precedence, tuple[Job, _Size | None]] = SortedDict()
        self._by_size: defaultdict[_Size, SortedList[Precedence]] = defaultdict(SortedList)

    @property
    def jobs(self) -> list[Job]:
        return [job for job, _ in self._jobs.values()]

    def add(self, turn: Precedence, job: Job, demand: Demand | None) -> None:
        self.discard(turn)
        size = (
            (demand.resource, demand.amount) if demand and is_accelerator(demand.resource) else None
        )
        self._jobs[turn] = job, size
        if size:
            self._by_size[size].add(turn)

    def discard(self, turn: Precedence) -> bool:
        job, size = self._jobs.pop(turn, (None, None))
        if size:
            self._by_size[size].remove(turn)
            if not self._by_size[size]:
                del self._by_size[size]
        return job is not None

    def after(self, turn: Precedence) -> Iterator[Job]:
        turns = self._jobs.irange(turn, inclusive=(False, True))
        return map(itemgetter(0), map(self._jobs.__getitem__, turns))

    def sized(self, is_wanted: Callable[[str, int], bool]) -> Iterator[Job]:
        lines = (turns for size, turns in self._by_size.items() if is_wanted(*size))
        return (self._jobs[turn][0] for turn in heapq.merge(*lines))
