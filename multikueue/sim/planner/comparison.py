"""Several set-ups or dispatchers on the same traces: the whole of what `simulate` reports."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import msgspec

from multikueue.sim.planner.ledger import Assumptions
from multikueue.sim.planner.replay import check_trace, replay
from multikueue.sim.planner.report import Figures, Outcome, Summary
from multikueue.sim.planner.setup import Setup
from multikueue.sim.planner.traces.trace import Trace


class TraceFacts(Figures, frozen=True, kw_only=True):
    source: str
    jobs: int
    span: float
    """From its first submission to its last."""
    notes: Sequence[str]


class Candidate(Figures, frozen=True, kw_only=True):
    label: str
    setup: str
    dispatcher: str
    mean: Summary
    """Each figure's mean over the traces that have it."""
    replays: list[Outcome]
    """One for each trace."""


class Comparison(Figures, frozen=True, kw_only=True):
    assumptions: dict[str, float | None]
    traces: list[TraceFacts]
    candidates: list[Candidate]


def compare(
    traces: Sequence[Trace],
    setups: Sequence[Setup],
    dispatchers: Sequence[str],
    assumptions: Assumptions,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Comparison:
    """`progress` is told how many jobs have been replayed, and of how many."""
    for setup in setups:
        for trace in traces:
            check_trace(trace, setup)
    total, done = len(setups) * len(dispatchers) * sum(len(trace.jobs) for trace in traces), 0
    candidates = []
    for setup, dispatcher in ((s, d) for s in setups for d in dispatchers):
        outcomes = []
        for trace in traces:
            told = partial(lambda before, more: progress(before + more, total), done)
            outcomes.append(replay(trace, setup, dispatcher, assumptions, told))
            done += len(trace.jobs)
        parts = [setup.name] * (len(setups) > 1) + [dispatcher] * (len(dispatchers) > 1)
        summaries = [msgspec.to_builtins(outcome.summary) for outcome in outcomes]
        candidates.append(
            Candidate(
                label=": ".join(parts) or dispatcher,
                setup=setup.name,
                dispatcher=dispatcher,
                mean=msgspec.convert(_mean(summaries), Summary),
                replays=outcomes,
            )
        )
    facts = list(map(_facts, traces))
    return Comparison(assumptions=assumptions._asdict(), traces=facts, candidates=candidates)


def _facts(trace: Trace) -> TraceFacts:
    times = [job.at for job in trace.jobs]
    span = max(times) - min(times)
    return TraceFacts(source=trace.source, jobs=len(times), span=span, notes=trace.notes)


def _mean(values: Sequence[Any]) -> Any:
    """Of numbers, or key by key of maps of them."""
    present = [value for value in values if value is not None]
    if present and isinstance(present[0], dict):
        keys = dict.fromkeys(key for value in present for key in value)
        return {key: _mean([value.get(key) for value in present]) for key in keys}
    return fmean(present) if present else None
