"""What a simulation can find, beyond the breaches that the sandbox's checker knows."""

from enum import StrEnum
from typing import NamedTuple

from multikueue.sandbox.guarantees.verdict import Breach


class Defect(StrEnum):
    RAISED = "an exception was raised"
    UNCOMMITTED_RUN = "run without a committed attempt"
    NOT_OURS = "another's object changed"
    BAD_STATUS = "invalid Job status"
    RESTLESS = "the fleet does not settle"
    STAYS_WAITING = "job stays waiting"
    NO_REASON = "job waits without a reason"
    OUT_OF_STEP = "hub and worker disagree"
    STRAY = "stray object"
    WRONG_BOOKS = "quota booked wrongly"
    MISSED_WORK = "a new leader finds work that the old one missed"
    REMEMBERED = "state kept for a deleted job"


class Finding(NamedTuple):
    kind: Breach | Defect
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"
