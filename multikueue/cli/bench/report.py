"""The figures of one run."""

from collections.abc import Collection, Iterator
from typing import Self

import msgspec

from multikueue.cli.bench.load import Timing
from multikueue.cli.client import terminal
from multikueue.cli.client.jobs.percentiles import stage_lines
from multikueue.cli.client.terminal import Line
from multikueue.cli.text import counted, figure
from multikueue.dispatch.reports.latency import StageLatency, percentiles_of

_MEANINGS = {
    "accepted": "the create is answered",
    "started": "its start shows",
    "finished": "its result shows",
}


class Report(msgspec.Struct, frozen=True, rename="camel"):
    """Times are in seconds."""

    jobs: int
    completed: int
    failed: int
    seconds: float
    accepted_per_second: float
    completed_per_second: float
    from_submission: tuple[StageLatency, ...]
    """As the client saw them."""
    stages: tuple[StageLatency, ...]
    """As a hub saw them. Another server tells of none."""

    @classmethod
    def of(cls, timings: Collection[Timing], stages: tuple[StageLatency, ...]) -> Self:
        begin = min(timing.sent for timing in timings)
        ends = {name: [(t, at) for t in timings if (at := getattr(t, name))] for name in _MEANINGS}
        took = {name: max(at for _, at in seen) - begin for name, seen in ends.items() if seen}
        completed = sum(timing.has_succeeded for timing in timings)
        return cls(
            jobs=len(timings),
            completed=completed,
            failed=len(ends["finished"]) - completed,
            seconds=max(took.values()),
            accepted_per_second=len(timings) / took["accepted"],
            completed_per_second=completed and completed / took["finished"],
            from_submission=tuple(
                StageLatency(name, "", **percentiles_of([at - t.sent for t, at in ends[name]]))
                for name in took
            ),
            stages=stages,
        )

    def lines(self) -> Iterator[Line]:
        failed = f", and {self.failed} failed" if self.failed else ""
        of_all = f"{self.completed} of {counted(self.jobs, 'job')}"
        yield terminal.line(f"{of_all} completed in {figure(self.seconds, 1)} s{failed}.")
        accepted, completed = self.accepted_per_second, self.completed_per_second
        rates = f"{figure(accepted, 1)} accepted and {figure(completed, 1)} completed a second."
        yield terminal.line((rates, "bold"))
        yield terminal.line("")
        yield terminal.line("From each job's submission:")
        yield from stage_lines(self.from_submission, _MEANINGS)
        if self.stages:
            yield terminal.line("")
            yield terminal.line("Each stage, on the hub's clock:")
            yield from stage_lines(self.stages)
