"""What `submit` says of the jobs that the hub did not take."""

from collections import Counter

import msgspec

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import will_pass
from multikueue.cli.client.jobs.outcomes import without_name
from multikueue.cli.client.jobs.submissions import Submission
from multikueue.cli.client.progress import MANY
from multikueue.cli.text import counted
from multikueue.model.errors import ApiError, Problem

_NAME_IS_TAKEN = "that job is left as it is. Another needs a new name, or metadata.generateName"


class Refusal(msgspec.Struct):
    place: str
    namespace: str
    name: str
    reason: str


class Refusals:
    """Past the first few with one reason, it only counts them."""

    def __init__(self) -> None:
        self.all: list[Refusal] = []
        self._counts = Counter[str]()
        self._last_told: dict[str, str] = {}  # the place, by reason

    def add(self, job: Submission, problem: Problem) -> None:
        self.all.append(Refusal(job.place, *job.key, str(problem)))
        self._counts[reason := without_name(str(problem))] += 1
        if self._counts[reason] <= MANY:
            self._last_told[reason] = job.place
            terminal.complain(f"{job.place}: {_with_advice(problem)}")

    def sum_up(self) -> None:
        for reason, count in self._counts.items():
            if count > MANY:
                more, place = counted(count - MANY, "more job"), self._last_told[reason]
                terminal.complain(f"{more} refused for the reason of {place}; -o json lists all")


def _with_advice(problem: Problem) -> str:
    if will_pass(problem):
        return f"{problem}; `multikueue get` will show whether this job was stored"
    if isinstance(problem, ApiError) and problem.reason == "AlreadyExists":
        return f"{problem}; {_NAME_IS_TAKEN}"
    if isinstance(problem, ApiError) and problem.reason == "NotFound":
        return f"{problem}; `kubectl get namespaces` lists those that exist"
    return str(problem)
