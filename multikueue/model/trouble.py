"""The failures in a row of something that is tried again and again."""

from multikueue.model.timers import backoff

_FIRST_PAUSE_SECONDS = 0.1


class Trouble:
    """An outage fails every try in the same way, and is worth one line in the log."""

    def __init__(self) -> None:
        self.failures = 0
        self.latest = ""

    def note(self, problem: object) -> bool:
        """Counts a failure. Returns whether it is news, by saying other than the one before."""
        before, self.latest = self.latest, str(problem)
        self.failures += 1
        return self.latest != before

    def clear(self) -> None:
        self.failures, self.latest = 0, ""

    def pause(self, *, longest: float) -> float:
        """The seconds to wait before the next try."""
        return backoff(self.failures, first=_FIRST_PAUSE_SECONDS, longest=longest)
