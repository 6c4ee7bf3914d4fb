"""Percentiles of how long the stages of recent jobs took: the `Fleet`'s `latency`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from multikueue.dispatch.jobs.records import Attempt, Milestone
from multikueue.dispatch.reports.job_reports import Stage
from multikueue.model.objects import Key

DISPATCH = "dispatch"
"""From leaving the hub's queue to the start on a worker."""
WAIT = "wait"
"""From joining the queue to that start."""

_ORDER = (*Milestone, DISPATCH, WAIT)
_POINTS = 60


class Sample(NamedTuple):
    end: float
    stage: str
    cluster: str
    job: Key
    seconds: float


class _Percentiles(msgspec.Struct, frozen=True, kw_only=True):
    count: int
    p50: float
    p90: float
    p99: float


class StageLatency(_Percentiles, frozen=True):
    stage: str
    cluster: str
    """Empty for all clusters together."""


class Point(_Percentiles, frozen=True):
    at: float
    """The start of the sixtieth of the period that it covers, in Unix seconds."""


class Latency(msgspec.Struct, frozen=True):
    """In seconds."""

    stages: tuple[StageLatency, ...]
    series: tuple[Point, ...]
    """Of `DISPATCH`. There is no point for a time in which no job started."""


def samples_of(job: Key, attempt: Attempt, stages: Iterable[Stage]) -> Iterator[Sample]:
    """For some of the attempt's stages. One that was cut short is left out."""
    for stage in stages:
        is_cut_short = Milestone(stage.name) not in attempt.times
        if stage.end is None or is_cut_short:
            continue
        spans = {stage.name: stage.start}
        if stage.name == Milestone.ADMITTED:
            spans |= {DISPATCH: attempt.times[Milestone.PLACED], WAIT: attempt.queued_at}
        for name, start in spans.items():
            yield Sample(stage.end, name, attempt.cluster, job, max(0, stage.end - start))


def latency_of(samples: Iterable[Sample], now: float, period: float) -> Latency:
    step = period / _POINTS
    by_stage: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
    by_time: defaultdict[float, list[float]] = defaultdict(list)
    for end, stage, cluster, _, seconds in samples:
        if end >= now - period:
            by_stage[stage, ""].append(seconds)
            by_stage[stage, cluster].append(seconds)
            if stage == DISPATCH:
                by_time[end // step * step].append(seconds)
    keys = sorted(by_stage, key=lambda key: (_ORDER.index(key[0]), key[1]))
    stages = (StageLatency(*key, **percentiles_of(by_stage[key])) for key in keys)
    series = (Point(at, **percentiles_of(by_time[at])) for at in sorted(by_time))
    return Latency(tuple(stages), tuple(series))


def percentiles_of(seconds: list[float]) -> dict[str, Any]:
    """By nearest rank, so each is a time that some job took."""
    seconds.sort()
    ranked = {f"p{p}": seconds[math.ceil(len(seconds) * p / 100) - 1] for p in (50, 90, 99)}
    return {"count": len(seconds), **ranked}
