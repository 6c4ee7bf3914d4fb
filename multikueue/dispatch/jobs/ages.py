"""Tells when a job has waited out a delay.

Jobs pass a delay in order of age, so one timer serves them all. A timer for each would be an
eighth of a waiting job's memory.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from operator import attrgetter

from sortedcontainers import SortedKeyList

from multikueue.dispatch.jobs.job import Job
from multikueue.model.timers import Timers


class Ages:
    def __init__(self, timers: Timers, passed: Callable[[Job], None]) -> None:
        self._timers = timers
        self._passed = passed
        self._short_of: dict[float, SortedKeyList[Job, float]] = defaultdict(
            partial(SortedKeyList, key=attrgetter("record.received_at"))
        )

    def expect(self, job: Job, delay: float | None) -> None:
        """In place of the delay that it had yet to pass."""
        if delay == job.next_delay:
            return
        old, job.next_delay = job.next_delay, delay
        if old is not None:
            self._short_of[old].remove(job)
            self._time_oldest(old)
        if delay is not None:
            self._short_of[delay].add(job)
            self._time_oldest(delay)

    def _time_oldest(self, delay: float) -> None:
        if jobs := self._short_of[delay]:
            oldest = jobs[0]
            self._timers.set((delay, Ages), oldest.record.received_at + delay, self._pass, oldest)
        else:
            self._timers.cancel((delay, Ages))
            del self._short_of[delay]

    def _pass(self, job: Job) -> None:
        self.expect(job, None)
        self._passed(job)
