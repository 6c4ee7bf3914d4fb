"""Which subjects need a look. Each has at most one request under way, and rests after a failure."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

from multikueue.model.objects import Key
from multikueue.model.resources import Resource
from multikueue.model.timers import Timers, backoff

Subject = tuple[Resource, Key]
"""A queue or cohort, or a Workload together with its job."""

COALESCING_SECONDS = 1.0  # for counts and messages, on which no job waits
_FIRST_REST_SECONDS = 0.1


class Agenda:
    def __init__(self, timers: Timers) -> None:
        self._timers = timers
        self._urgent: OrderedDict[Subject, None] = OrderedDict()
        self._routine: OrderedDict[Subject, None] = OrderedDict()
        self._postponed: set[Subject] = set()
        self._failures: dict[Subject, int] = {}
        self.busy: set[Subject] = set()
        self.resting: set[Subject] = set()

    def __bool__(self) -> bool:
        return bool(self._urgent or self._routine)

    def mark(self, subject: Subject, *, urgent: bool = False) -> None:
        """One that is busy or resting is marked when that ends."""
        if subject in self.busy or subject in self.resting:
            return
        if urgent:
            self._routine.pop(subject, None)
            self._urgent[subject] = None
        elif subject not in self._urgent:
            self._routine[subject] = None

    def mark_by(self, subject: Subject, at: float) -> None:
        """However often this is called until then, it leads to one look."""
        if subject not in self._postponed:
            self._postponed.add(subject)
            self._timers.set(("postponed", subject), at, partial(self._catch_up, subject))

    def take(self, *, only_urgent: bool) -> Subject | None:
        lane = self._urgent if self._urgent or only_urgent else self._routine
        return lane.popitem(last=False)[0] if lane else None

    def rest(self, subject: Subject, now: float, longest: float, then: Callable[[], None]) -> None:
        failures = self._failures[subject] = self._failures.get(subject, 0) + 1
        self.resting.add(subject)
        delay = backoff(failures, first=_FIRST_REST_SECONDS, longest=longest)
        self._timers.set(("rest", subject), now + delay, then)

    def rouse(self, subject: Subject) -> None:
        if subject in self.resting:
            self.resting.remove(subject)
            self._timers.cancel(("rest", subject))

    def settled(self, subject: Subject) -> None:
        """It needs nothing more, so earlier failures no longer count."""
        self._failures.pop(subject, None)

    def _catch_up(self, subject: Subject) -> None:
        self._postponed.remove(subject)
        self.mark(subject)
