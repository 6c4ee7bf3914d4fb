"""What the checker finds."""

from dataclasses import dataclass, field
from enum import StrEnum


class Breach(StrEnum):
    LOST = "acknowledged job lost"
    TWO_RUNNERS = "two runners at once"
    RUN_AFTER_RESULT = "run after a result"
    WORKER_QUOTA = "worker's quota passed"
    HUB_QUOTA = "hub's quota passed"
    WRONG_RESULT = "hub's result differs from the worker's"
    LEFT_BEHIND = "copy left behind"


SECOND_RUN = (Breach.TWO_RUNNERS, Breach.RUN_AFTER_RESULT, Breach.WRONG_RESULT)
"""What a user accepts with `Move`, or an operator by declaring a worker dead."""


@dataclass(frozen=True, order=True)
class Violation:
    """Two sightings of one breach by one subject are equal, whatever their details."""

    breach: Breach
    subject: str
    detail: str = field(compare=False)

    def __str__(self) -> str:
        return f"{self.breach}: {self.subject} {self.detail}"


@dataclass(frozen=True)
class Verdict:
    violations: list[Violation]
    jobs: int
    """How many were acknowledged."""
    runs: int
    reruns: int
    """Runs after a job's first. They are no breach: a preempted job rightly runs again."""
