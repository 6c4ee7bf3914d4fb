"""Goes round all jobs after a change that may bear on any of them, a slice at a time."""

from collections.abc import Callable

from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.world import World

Test = Callable[[Job], object]

_LOOKS_AT_A_TIME = 4000
_LOOKS_PER_VISIT = 20  # about what one costs


class Rechecks:
    def __init__(self, world: World, visit: Callable[[Job], None]) -> None:
        self._world = world
        self._visit = visit
        self._tests: dict[Test, None] = {}
        self._left: list[Job] = []

    @property
    def is_under_way(self) -> bool:
        return bool(self._left)

    def begin(self, *tests: Test) -> None:
        """Visits the jobs that pass any test. Those that are placed, it visits at once."""
        for job in list(self._world.graph.holders):
            if job in self._world.graph.holders and any(test(job) for test in tests):
                self._visit(job)
        self._tests |= dict.fromkeys(tests)
        self._left = list(reversed(self._world.jobs.values()))
        self.go_on()

    def go_on(self) -> None:
        looks = 0
        while self._left and looks < _LOOKS_AT_A_TIME:
            job, looks = self._left.pop(), looks + 1
            for test in self._tests:
                if test(job) and not job.is_placed and job.uid in self._world.jobs:
                    self._visit(job)
                    looks += _LOOKS_PER_VISIT
                    break
        if not self._left:
            self._tests.clear()
