"""What `submit` says of the jobs that the hub did not take."""

from collections import Counter

from multikueue.cli.client import terminal
from multikueue.cli.client.connection import will_pass
from multikueue.cli.client.jobs.outcomes import without_names
from multikueue.cli.text import counted
from multikueue.model.errors import ApiError, Problem

_NAME_IS_TAKEN = (
    "if an earlier `submit` sent it, nothing more is needed."
    " Otherwise rename it, use metadata.generateName, or `kubectl delete` the old one"
)


class Refusals:
    """In a sweep it gives each reason once, and counts the other jobs."""

    def __init__(self, *, is_sweep: bool) -> None:
        self._is_sweep = is_sweep
        self._first_places: dict[str, str] = {}  # by reason
        self._more_like = Counter[str]()  # by the first's place

    def add(self, place: str, problem: Problem) -> None:
        reason = without_names(str(problem))
        if self._is_sweep and reason in self._first_places and not will_pass(problem):
            self._more_like[self._first_places[reason]] += 1
        else:
            self._first_places[reason] = place
            terminal.complain(f"{place}: {_with_advice(problem)}")

    def sum_up(self) -> None:
        for place, count in self._more_like.items():
            terminal.complain(f"{counted(count, 'more job')} refused for the reason of {place}")


def _with_advice(problem: Problem) -> str:
    if will_pass(problem):
        return f"{problem}; `multikueue get` will show whether this job was stored"
    if isinstance(problem, ApiError) and problem.reason == "AlreadyExists":
        return f"{problem}; {_NAME_IS_TAKEN}"
    if isinstance(problem, ApiError) and problem.reason == "NotFound":
        return f"{problem}; `kubectl get namespaces` lists those that exist"
    return str(problem)
