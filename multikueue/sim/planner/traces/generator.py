"""A seeded load of training jobs: mostly small and short, with most of the work in a few."""

import math
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Annotated, NamedTuple, TypeVar

from msgspec import Meta, field

from multikueue.model.decoding import Section
from multikueue.model.durations import Duration
from multikueue.model.errors import Problem
from multikueue.model.labels import DEFAULT_QUEUE
from multikueue.sim.planner.setup import Setup
from multikueue.sim.planner.traces.trace import GPU, Submission, Trace
from multikueue.sim.timeline import Dice

T = TypeVar("T")
Count = Annotated[int, Meta(ge=1, le=10**6)]
Weight = Annotated[float, Meta(gt=0, le=10**9)]
Fraction = Annotated[float, Meta(ge=0, le=1)]

_DAY = 24 * 3600
_SHORTEST_SECONDS = 60
_GPUS_IN_A_POD = 8
_MOST_JOBS = 1_000_000


class Size(Section, frozen=True):
    gpus: Count
    weight: Weight


_SIZES = tuple(map(Size, (1, 2, 4, 8, 16, 32), (50, 20, 15, 10, 4, 1)))


class Load(Section, frozen=True):
    """`docs/reference/planning.md` describes each field."""

    gpus: Count | None = None
    load: Annotated[float, Meta(gt=0, le=100)] = 0.95
    span: Duration = Duration(14 * _DAY)
    users: dict[str, Count] = field(default_factory=dict)
    priorities: dict[str, Weight] = field(default_factory=dict)
    sizes: Annotated[tuple[Size, ...], Meta(min_length=1)] | None = None
    median: Duration = Duration(3600)
    spread: Annotated[float, Meta(ge=0, le=10)] = 1.2
    longest: Duration = Duration(_DAY)
    daily_swing: Fraction = 0.3
    sweeps: Fraction = 0.05

    def __post_init__(self) -> None:
        if not (self.span and self.median and self.longest):
            raise ValueError("span, median and longest must be more than zero")


class _Batch(NamedTuple):
    """What one user submits at one moment."""

    user: str
    gpus: int
    priority_class: str
    durations: list[float]


def generate(load: Load, setup: Setup, seed: int, source: str) -> Trace:
    """The set-up supplies only what the load leaves unsaid."""
    dice = Dice(seed)
    teams = load.users or dict.fromkeys(map("/".join, setup.local_queues), 1)
    pools = [pool for worker in setup.workers for pool in worker.pools(GPU)]
    sizes = load.sizes or tuple(size for size in _SIZES if size.gpus <= max(pools, default=0))
    if not (sizes and (gpus := load.gpus or sum(pools))):
        raise Problem(
            f"{setup.name} has no standing quota of {GPU} to make a load for; use --trace"
        )
    batches = list(_batches(dice, load, teams, sizes, load.load * gpus * load.span))
    dice.shuffle(batches)  # or the last would tend to be the largest
    times = sorted(_arrival(dice, load) for _ in batches)
    jobs = [
        _job(batch, at, duration, source)
        for batch, at in zip(batches, times, strict=True)
        for duration in batch.durations
    ]
    return Trace(f"{source}, seed {seed}", jobs)


def _batches(
    dice: Dice, load: Load, teams: Mapping[str, int], sizes: tuple[Size, ...], work: float
) -> Iterator[_Batch]:
    """Until they add up to this many GPU-seconds, so that each seed offers the same load."""
    users = [team for team, count in teams.items() for _ in range(count)]
    activity = list(accumulate(dice.expovariate(1) for _ in users))
    by_size, jobs = {size.gpus: size.weight for size in sizes}, 0
    while work > 0:
        [user], gpus = dice.choices(users, cum_weights=activity), _pick(dice, by_size)
        count = dice.randint(4, 16) if gpus <= 2 and dice.chance(load.sweeps) else 1
        usual = dice.lognormvariate(math.log(load.median * gpus**0.25), load.spread)
        drawn = (usual * dice.uniform(0.9, 1.1) for _ in range(count))
        durations = [float(math.ceil(min(max(x, _SHORTEST_SECONDS), load.longest))) for x in drawn]
        work, jobs = work - gpus * sum(durations), jobs + count
        if jobs > _MOST_JOBS:
            raise Problem(f"the load has over {_MOST_JOBS:,} jobs; lower its span, gpus or load")
        yield _Batch(user, gpus, _pick(dice, load.priorities or {"": 1}), durations)


def _pick(dice: Dice, weights: Mapping[T, float]) -> T:
    return dice.choices(list(weights), list(weights.values()))[0]


def _arrival(dice: Dice, load: Load) -> float:
    while True:
        at = dice.uniform(0, load.span)
        rate = 1 + load.daily_swing * math.sin(math.tau * at / _DAY)
        if dice.chance(rate / (1 + load.daily_swing)):
            return float(round(at))


def _job(batch: _Batch, at: float, duration: float, place: str) -> Submission:
    team, _, queue = batch.user.partition("/")
    each = batch.gpus if batch.gpus % _GPUS_IN_A_POD else _GPUS_IN_A_POD
    return Submission(
        place=place,
        at=at,
        duration=duration,
        team=team,
        queue=queue or DEFAULT_QUEUE,
        requests={GPU: each},
        pods=batch.gpus // each,
        priority_class=batch.priority_class,
    )
