"""What a placement costs the real dispatcher in a large fleet and in a small one.

The workers are simulated, and their time is not counted. Each step ends one job and submits one.
"""

import argparse
import random
from dataclasses import dataclass
from itertools import count
from statistics import mean

from multikueue.host.heap import keep_pauses_short, thaw
from tests.dispatch.instant_fleet import PREEMPTING, InstantFleet, Quota

GPUS_PER_WORKER = 32
SMALL = 3, 10
ROUNDS = 10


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
    """If time passes, clusters come to be kept for the jobs that were passed over."""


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


class Bench:
    def __init__(self, load, workers, queues):
        self._load, self._dice, self._serials = load, random.Random(1), count()
        total, preemption = workers * GPUS_PER_WORKER, PREEMPTING if load.preempting else None
        quota = Quota(0, int(total * load.cohort), preemption) if load.cohort else Quota(total)
        self.fleet = fleet = InstantFleet(queues, quota, fairSharing=load.fair_sharing)
        for number in range(workers):
            fleet.add_worker(f"worker-{number}", Quota(GPUS_PER_WORKER, preemption=preemption))
        for _ in range(int(total * load.running / mean(load.sizes))):
            self._submit(self._dice.choice(fleet.teams))
            fleet.settle()
        for team in fleet.teams * load.waiting:
            self._submit(team)
        fleet.settle()
        fleet.now += load.seconds_per_job

    def run(self, steps):
        fleet = self.fleet
        for _ in range(steps):
            fleet.now += self._load.seconds_per_job / len(fleet.running)
            fleet.finish(self._dice.choice(list(fleet.running)))
            fleet.settle()
            self._submit(self._dice.choice(fleet.teams))
            fleet.settle()

    def _submit(self, team):
        memory = 1024 + next(self._serials) * self._load.all_differ
        self.fleet.submit(team, self._dice.choice(self._load.sizes), memory=memory)


def measure(load, workers, queues, steps):
    """For each fleet, the CPU seconds in `settle` for each job that started."""
    benches = Bench(load, *SMALL), Bench(load, workers, queues)
    steps = steps // 10 if load.seconds_per_job else steps
    for bench in benches:
        bench.run(steps // 2)
        bench.fleet.seconds.clear()
        bench.fleet.started.clear()
    for bench in benches * ROUNDS:  # in turns, so that both meet the same load on the machine
        bench.run(steps // ROUNDS)
    return [each.fleet.seconds["settle"] / len(each.fleet.started) for each in benches]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=100)
    parser.add_argument("--queues", type=int, default=1000)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("loads", nargs="*", metavar="LOAD", help=f"of: {'; '.join(LOADS)}")
    options = parser.parse_args()
    keep_pauses_short()
    sizes = (f"{w} x {q}" for w, q in (SMALL, (options.workers, options.queues)))
    print(f"{'CPU to place a job, in ms':<36}", *(f"{size:>12}" for size in sizes))
    for name in options.loads or LOADS:
        small, large = measure(LOADS[name], options.workers, options.queues, options.steps)
        print(
            f"{name:<36} {small * 1e3:12.2f} {large * 1e3:12.2f} {large / small:8.2f}x", flush=True
        )
        thaw()


if __name__ == "__main__":
    main()
