"""How long dispatch took, kept apart from how long jobs waited for quota."""

from collections.abc import Iterator, Sequence
from statistics import median

from multikueue.dispatch.reports.job_reports import Trace


def latency_lines(traces: Sequence[Trace]) -> Iterator[str]:
    """A job waited for quota if another one finished while it was in the queue."""
    finishes = [end for trace in traces if (end := _end_of(trace, "run")) is not None]
    direct, waits, after_wait = [], [], []
    for trace in traces:
        placed, admitted = _end_of(trace, "queue"), _end_of(trace, "admit")
        if placed is None or admitted is None:
            continue
        submitted = trace.stages[0].start
        if any(submitted < finish <= placed for finish in finishes):
            waits.append(placed - submitted)
            after_wait.append(admitted - placed)
        else:
            direct.append(admitted - submitted)
    if direct:
        yield f"Dispatch latency, {len(direct)} jobs that had room at once: {_spread(direct)}"
        yield "  (from the hub receiving the job to a worker admitting it)"
    if waits:
        yield f"Waiting for quota, {len(waits)} jobs: {_spread(waits)}"
        yield f"  then from leaving the queue to being admitted: {_spread(after_wait)}"


def _end_of(trace: Trace, name: str) -> float | None:
    return next((stage.end for stage in reversed(trace.stages) if stage.name == name), None)


def _spread(seconds: list[float]) -> str:
    return f"median {_duration(median(seconds))}, longest {_duration(max(seconds))}"


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
