"""What the dispatcher tells for traces and metrics, because no record will show it."""

from dataclasses import dataclass
from enum import StrEnum

from multikueue.dispatch.jobs.job import Job


class TicketOutcome(StrEnum):
    WON = "Won"
    WITHDRAWN = "Withdrawn"
    REFUSED = "Refused"


@dataclass(frozen=True, slots=True)
class TicketEnded:
    job: Job
    cluster: str
    name: str
    sent_at: float
    outcome: TicketOutcome


@dataclass(frozen=True, slots=True)
class CopyRefused:
    """The worker did not make the held copy, so there was no attempt."""

    job: Job
    cluster: str
    sent_at: float


@dataclass(frozen=True, slots=True)
class PredictionTested:
    """A job that was to start at once was admitted, or else refused or found to be stuck."""

    cluster: str
    was_right: bool


Observation = TicketEnded | CopyRefused | PredictionTested
