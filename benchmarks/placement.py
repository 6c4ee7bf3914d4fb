"""What a placement costs the real dispatcher in a large fleet and in a small one.

The workers are simulated, and their time is not counted. Each step ends one job and submits one.
"""

import argparse
import random
from dataclasses import dataclass
from itertools import count

from multikueue.host.heap import keep_pauses_short, thaw
from tests.dispatch.instant_fleet import PREEMPTING, InstantFleet, Quota

GPUS_PER_WORKER = 32
SMALL = 3, 10


@dataclass(frozen=True)
class Load:
    running: float
    """The share of the GPUs that is in use."""
    waiting: int = 0
    """In each queue."""
    cohort: float | None = None
    """The share of the fleet's GPUs that one cohort over all queues has as its quota."""
    sizes: tuple[int, ...] = (1,)
    fair_sharing: bool = False
    preempting: bool = False
    all_differ: bool = False
    seconds_per_job: float = 0
    """Past ten minutes, clusters are kept for the jobs that have been passed over."""


LOADS = {
    "half full": Load(0.5),
    "nearly full": Load(1),
    "nearly full, one cohort": Load(1, cohort=1),
    "nearly full, no two jobs alike": Load(1, all_differ=True),
    "backlog": Load(1, waiting=3),
    "backlog, one cohort": Load(0.9, waiting=3, cohort=0.9),
    "backlog, fair sharing": Load(0.9, waiting=3, cohort=0.9, fair_sharing=True),
    "backlog, 1 to 8 GPUs": Load(1, waiting=3, cohort=1, sizes=(1, 2, 4, 8)),
    "backlog, preemption": Load(1, waiting=3, cohort=1, preempting=True),
    "backlog, 1 to 8 GPUs, preemption": Load(1, 3, 1, (1, 2, 4, 8), preempting=True),
    "backlog, 1 to 8 GPUs, reservations": Load(1, 3, 1, (1, 2, 4, 8), seconds_per_job=3600),
}


def build(load, workers, queues):
    total, preemption = workers * GPUS_PER_WORKER, PREEMPTING if load.preempting else None
    quota = Quota(0, int(total * load.cohort), preemption) if load.cohort else Quota(total)
    fleet = InstantFleet(queues, quota, fairSharing=load.fair_sharing)
    for number in range(workers):
        fleet.add_worker(f"worker-{number}", Quota(GPUS_PER_WORKER, preemption=preemption))
    return fleet


def measure(load, workers, queues, steps):
    """The CPU seconds for each job that started: in `settle`, and in all of the dispatcher."""
    fleet, dice, serials = build(load, workers, queues), random.Random(1), count()

    def submit(team):
        memory = 1024 + next(serials) * load.all_differ
        fleet.submit(team, dice.choice(load.sizes), memory=memory)

    def run(steps):
        for _ in range(steps):
            fleet.now += load.seconds_per_job / len(fleet.running)
            fleet.finish(dice.choice(list(fleet.running)))
            fleet.settle()
            submit(dice.choice(fleet.teams))
            fleet.settle()

    gpus_per_job = sum(load.sizes) / len(load.sizes)
    for _ in range(int(workers * GPUS_PER_WORKER * load.running / gpus_per_job)):
        submit(dice.choice(fleet.teams))
        fleet.settle()
    for team in fleet.teams * load.waiting:
        submit(team)
    fleet.settle()
    run(steps // 2)
    fleet.seconds.clear()
    fleet.started.clear()
    run(steps)
    return fleet.seconds["settle"] / len(fleet.started), fleet.seconds.total() / len(fleet.started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=100)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("loads", nargs="*", metavar="LOAD", help=f"of: {'; '.join(LOADS)}")
    options = parser.parse_args()
    keep_pauses_short()
    print(f"{'CPU for each job, in us':<36} {'to place it':>26} {'from submission to end':>26}")
    for name in options.loads or LOADS:
        small = measure(LOADS[name], *SMALL, options.steps)
        large = measure(LOADS[name], options.workers, options.queues, options.steps)
        pairs = zip(small, large, strict=True)
        cells = (f"{a * 1e6:.0f} -> {b * 1e6:.0f} ({b / a:.2f}x)" for a, b in pairs)
        print(f"{name:<36}", *(f"{cell:>26}" for cell in cells), flush=True)
        thaw()


if __name__ == "__main__":
    main()
