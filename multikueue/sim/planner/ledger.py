"""How a job makes progress and loses it, and the record of what ran. It is the same for all."""

from dataclasses import dataclass, field
from typing import NamedTuple

from multikueue.sim.planner.traces.trace import Submission


class Assumptions(NamedTuple):
    """In seconds."""

    startup: float
    """From a job's admission until it does work, each time."""
    shutdown: float
    """From its preemption until its quota is free."""
    checkpoint: float | None
    """The work between two checkpoints. With none, a preempted job starts over."""
    provisioning: float
    """From a reservation of quota until its admission checks pass."""


class Site(NamedTuple):
    """Where a job runs."""

    cluster: str
    price: float
    """For an hour of one accelerator."""
    is_provisioned: bool


@dataclass(slots=True)
class Stint:
    """One stretch of time for which a job holds its accelerators."""

    site: Site
    start: float
    end: float
    """As expected, until it is interrupted."""
    kept: float
    """The seconds of its work that count."""
    is_interrupted: bool = False


@dataclass(slots=True, eq=False)
class Task:
    """A job in one replay."""

    name: str
    job: Submission
    submitted: float
    stints: list[Stint] = field(default_factory=list)
    is_finished: bool = False

    @property
    def work(self) -> float:
        return min(self.job.duration, self.job.limit or self.job.duration)

    @property
    def wait(self) -> float:
        """For a finished one: all the time for which it held nothing, also after a preemption."""
        held = sum(stint.end - stint.start for stint in self.stints)
        return max(0, round(self.stints[-1].end - self.submitted - held, 3))


class Ledger:
    def __init__(self, tasks: list[Task], assumptions: Assumptions) -> None:
        self.tasks = tasks
        self.assumptions = assumptions
        self.finished = 0
        self.last_finish = 0.0

    def begin(self, task: Task, site: Site, now: float) -> Stint:
        left = task.work - sum(stint.kept for stint in task.stints)
        task.stints.append(Stint(site, now, now + self.assumptions.startup + left, left))
        return task.stints[-1]

    def interrupt(self, stint: Stint, now: float) -> None:
        startup, shutdown, checkpoint, _ = self.assumptions
        worked = max(0, now - stint.start - startup)
        stint.kept = worked // checkpoint * checkpoint if checkpoint else 0
        stint.end, stint.is_interrupted = now + shutdown, True

    def finish(self, task: Task, now: float) -> None:
        task.is_finished, self.last_finish = True, now
        self.finished += 1
