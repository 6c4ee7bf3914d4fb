"""The figures of one replay, from the ledger alone. `docs/reference/planning.md` defines each."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

import msgspec

from multikueue.sim.planner.ledger import Ledger, Task
from multikueue.sim.planner.setup import Setup

SIZES = {"0": 0, "1": 1, "2-4": 4, "5-8": 8, "9+": math.inf}
"""Classes of jobs, each with the most accelerators that one of its jobs has."""

_WARM_UP = 0.1
# A steady load has at least so many jobs, which arrive over so many of their mean run times.
_STEADY_JOBS, _STEADY_RUNS = 100, 10
_SHORTEST_FOR_SLOWDOWN = 600
_POINTS = 200
_HOUR = 3600


class Figures(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    """Times are in seconds, and shares from 0 to 1. None stands for what has no meaning here."""


class Waits(Figures, frozen=True, kw_only=True):
    jobs: float
    mean: float
    p95: float


class Summary(Figures, frozen=True, kw_only=True):
    accelerators: float
    unfinished: float
    measured_from: float
    measured_to: float
    """The time to which the shares of capacity apply, from the first submission."""
    ideal: float | None
    utilisation: float | None
    useful: float | None
    lost: float | None
    preemptions: float
    fairness: float | None
    accelerator_hours: float
    unpriced_hours: float
    cost: float
    wait: Waits | None
    by_size: dict[str, Waits]
    by_team: dict[str, Waits]
    by_cluster: dict[str, float | None]
    """Utilisation."""


class Series(Figures, frozen=True, kw_only=True):
    """Means over equal steps of time, from the first submission."""

    step: float
    held: list[float]
    """Accelerators."""
    waiting: list[float]
    """Jobs."""


class Outcome(Figures, frozen=True, kw_only=True):
    summary: Summary
    series: Series
    why_unfinished: str
    """For the first such job."""


class _Span(NamedTuple):
    start: float
    end: float
    weight: float = 1

    def within(self, start: float, end: float) -> float:
        return self.weight * max(0, min(self.end, end) - max(self.start, start))


def outcome_of(ledger: Ledger, setup: Setup, why_unfinished: Callable[[Task], str]) -> Outcome:
    first = next((task for task in ledger.tasks if not task.is_finished), None)
    why = f"{first.job.place}: {why_unfinished(first)}" if first else ""
    return Outcome(summary=_summary(ledger, setup), series=_series(ledger), why_unfinished=why)


def _summary(ledger: Ledger, setup: Setup) -> Summary:
    finished = [task for task in ledger.tasks if task.is_finished]
    stints = [(task.job.size, stint) for task in ledger.tasks for stint in task.stints]
    total = sum(size * (s.end - s.start) for size, s in stints)
    lost = sum(size * (s.end - s.start - s.kept) for size, s in stints if s.is_interrupted)
    held: dict[str, list[_Span]] = {worker.name: [] for worker in setup.workers}
    useful, startup = [], ledger.assumptions.startup
    for size, stint in stints:
        if not stint.site.is_provisioned:
            held[stint.site.cluster].append(_Span(stint.start, stint.end, size))
            useful.append(_Span(stint.start + startup, stint.start + startup + stint.kept, size))
    capacity, window = sum(worker.accelerators for worker in setup.workers), _window(ledger)
    by_size, by_team = _grouped(finished, _size_class), _grouped(finished, lambda t: t.job.team)
    return Summary(
        accelerators=capacity,
        unfinished=len(ledger.tasks) - len(finished),
        measured_from=window.start - ledger.tasks[0].submitted,
        measured_to=window.end - ledger.tasks[0].submitted,
        ideal=_ideal(ledger, capacity, window),
        utilisation=_share((span for each in held.values() for span in each), capacity, window),
        useful=_share(useful, capacity, window),
        lost=lost / total if total else None,
        preemptions=sum(stint.is_interrupted for _, stint in stints),
        fairness=_jain([fmean(map(_slowdown, tasks)) for tasks in by_team.values()]),
        accelerator_hours=total / _HOUR,
        unpriced_hours=sum(x * (s.end - s.start) for x, s in stints if not s.site.price) / _HOUR,
        cost=sum(size * (s.end - s.start) * s.site.price for size, s in stints) / _HOUR,
        wait=_waits(finished) if finished else None,
        by_size={name: _waits(by_size[name]) for name in SIZES if name in by_size},
        by_team={name: _waits(by_team[name]) for name in sorted(by_team)},
        by_cluster={w.name: _share(held[w.name], w.accelerators, window) for w in setup.workers},
    )


def _window(ledger: Ledger) -> _Span:
    """Of a steady load, an empty fleet filling up and the last jobs ending would say little."""
    tasks, began = ledger.tasks, ledger.tasks[0].submitted
    start, end = tasks[int(len(tasks) * _WARM_UP)].submitted, tasks[-1].submitted
    if len(tasks) >= _STEADY_JOBS and end - start > _STEADY_RUNS * fmean(t.work for t in tasks):
        return _Span(start, end)
    return _Span(began, max(began, ledger.last_finish))


def _ideal(ledger: Ledger, capacity: int, window: _Span) -> float | None:
    """The utilisation of one pool in which work that does not fit is spread out with no loss."""
    changes: list[tuple[float, int]] = []
    for task in (each for each in ledger.tasks if each.job.size <= capacity):
        end = task.submitted + ledger.assumptions.startup + task.work
        changes += (task.submitted, task.job.size), (end, -task.job.size)
    spans, demand, backlog = [], 0, 0.0
    for (start, change), (end, _) in pairwise(sorted([*changes, (window.end, 0)])):
        demand += change
        due = backlog + demand * (end - start)
        backlog = max(0, due - capacity * (end - start))
        if end > start:
            spans.append(_Span(start, end, (due - backlog) / (end - start)))
    return _share(spans, capacity, window)


def _share(spans: Iterable[_Span], capacity: int, window: _Span) -> float | None:
    possible = capacity * (window.end - window.start)
    used = sum(span.within(window.start, window.end) for span in spans)
    return used / possible if possible > 0 else None


def _grouped(tasks: Iterable[Task], key: Callable[[Task], str]) -> dict[str, list[Task]]:
    groups = defaultdict(list)
    for task in tasks:
        groups[key(task)].append(task)
    return groups


def _size_class(task: Task) -> str:
    size = task.job.size
    return next(name for name, most in SIZES.items() if size <= most)


def _waits(tasks: Sequence[Task]) -> Waits:
    waits = sorted(task.wait for task in tasks)
    return Waits(jobs=len(waits), mean=fmean(waits), p95=waits[math.ceil(len(waits) * 0.95) - 1])


def _slowdown(task: Task) -> float:
    return 1 + task.wait / max(task.work, _SHORTEST_FOR_SLOWDOWN)


def _jain(values: Sequence[float]) -> float | None:
    return sum(values) ** 2 / (len(values) * sum(x * x for x in values)) if values else None


def _series(ledger: Ledger) -> Series:
    start = ledger.tasks[0].submitted
    step = max(ledger.last_finish - start, 1) / _POINTS

    def means(spans: Iterable[_Span]) -> list[float]:
        sums = [0.0] * _POINTS
        for span in spans:
            first, last = (int((at - start) / step) for at in (span.start, span.end))
            for index in range(first, min(last + 1, _POINTS)):
                sums[index] += span.within(start + index * step, start + (index + 1) * step)
        return [round(each / step, 2) for each in sums]

    held = (_Span(s.start, s.end, task.job.size) for task in ledger.tasks for s in task.stints)
    waiting = (span for task in ledger.tasks if task.is_finished for span in _in_line(task))
    return Series(step=step, held=means(held), waiting=means(waiting))


def _in_line(task: Task) -> Iterator[_Span]:
    since = task.submitted
    for stint in task.stints:
        yield _Span(since, stint.start)
        since = stint.end
