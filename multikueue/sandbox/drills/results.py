"""What a drill found, as JSON and in words."""

from collections.abc import Iterator

import msgspec


class _Record(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    pass


class Event(_Record, frozen=True, kw_only=True):
    seconds: float
    """Since the drill began."""
    text: str

    def __str__(self) -> str:
        return f"{self.seconds:7.2f} s  {self.text}"


class Result(_Record, frozen=True, kw_only=True):
    drill: str
    round: int
    timeline: list[Event]
    seconds_to_recover: float | None
    """None if the fleet never did."""
    jobs: int
    """That the hub acknowledged."""
    jobs_lost: int
    jobs_run_twice: int
    """Not counting those that moved."""
    jobs_moved: int
    """Marked `Move`, and so run again by their owner's choice."""
    objects_left: int
    failures: list[str]
    """Every broken guarantee, and whatever else the fleet failed to do."""

    def lines(self) -> Iterator[str]:
        seconds = self.seconds_to_recover
        recovery = "no recovery" if seconds is None else f"recovered in {seconds:.2f} s"
        moved = f" ({self.jobs_moved} moved by choice)" if self.jobs_moved else ""
        yield (
            f"{'FAILED' if self.failures else 'passed'}: {recovery}; of {self.jobs} jobs,"
            f" {self.jobs_lost} lost and {self.jobs_run_twice} run twice{moved};"
            f" {self.objects_left} objects left"
        )
        yield from (f"  BROKEN: {failure}" for failure in self.failures)


class Report(_Record, frozen=True, kw_only=True):
    passed: bool
    """False until every drill that was asked for has run."""
    results: list[Result]
