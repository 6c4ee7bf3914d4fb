"""Virtual time, the one source of chance, and the story of what happened."""

import heapq
import math
import random
import uuid
from collections.abc import Callable
from functools import partial
from itertools import count

Step = Callable[[], object]

EPOCH = 1_800_000_000.0


class Dice(random.Random):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def seconds(self, least: float, most: float) -> float:
        """Each order of magnitude is as likely as the next, so both races and long waits occur."""
        return math.exp(self.uniform(math.log(least), math.log(most)))

    def uid(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128)))


class Timeline:
    def __init__(self, dice: Dice) -> None:
        self.dice = dice
        self.now = EPOCH
        self.story: list[str] = []
        self.last_write = EPOCH
        """When the hub's store or any worker last changed."""
        self._heap: list[tuple[float, int, Step]] = []
        self._serials = count()

    def at(self, when: float, step: Step) -> None:
        """Steps that are due together run in the order given."""
        heapq.heappush(self._heap, (max(when, self.now), next(self._serials), step))

    def after(self, seconds: float, step: Step) -> None:
        self.at(self.now + seconds, step)

    def step(self, until: float) -> bool:
        """Runs the next step if one is due by then, and otherwise moves the clock there."""
        if not self._heap or self._heap[0][0] > until:
            self.now = max(self.now, until)
            return False
        self.now, _, step = heapq.heappop(self._heap)
        step()
        return True

    def tell(self, who: str, what: str) -> None:
        self.story.append(f"{self.now - EPOCH:10.4f}  {who:<8} {what}")


class Process:
    """Its steps wait while it or its parent is frozen, and are dropped once either has ended."""

    def __init__(self, timeline: Timeline, parent: "Process | None" = None) -> None:
        self.timeline = timeline
        self.alive = True
        self._parent = parent
        self._postponed: list[Step] | None = None

    @property
    def frozen(self) -> bool:
        return self._postponed is not None

    def at(self, when: float, step: Step) -> None:
        (self._parent or self.timeline).at(when, partial(self._run, step))

    def after(self, seconds: float, step: Step) -> None:
        self.at(self.timeline.now + seconds, step)

    def freeze(self, seconds: float) -> None:
        if not self.frozen:
            self._postponed = []
            self.timeline.after(seconds, self._thaw)

    def _thaw(self) -> None:
        postponed, self._postponed = self._postponed or [], None
        for step in postponed:
            self._run(step)

    def _run(self, step: Step) -> None:
        if self._postponed is not None:
            self._postponed.append(step)
        elif self.alive:
            step()


class Alarm:
    """Runs a step once, at the earliest of the times that it was set for."""

    def __init__(self, process: Process, step: Step) -> None:
        self._process = process
        self._step = step
        self._due = math.inf
        self._scheduled: set[float] = set()

    def set(self, when: float | None) -> None:
        if when is not None and when < self._due:
            self._due = when
            if when not in self._scheduled:
                self._scheduled.add(when)
                self._process.at(when, partial(self._ring, when))

    def _ring(self, when: float) -> None:
        self._scheduled.remove(when)
        if when == self._due:
            self._due = math.inf
            self._step()
