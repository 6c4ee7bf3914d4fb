"""What a placement costs the real dispatcher in a large fleet and in a small one.

The workers are simulated, and their time is not counted. Each step ends one job and submits one.
A worker that preempts deletes its victims, and a job fails when that has happened five times. Such
a job is replaced too, or the small fleet would soon have no backlog.
"""

import argparse
import random
from dataclasses import dataclass, field
from itertools import count, cycle
from statistics import mean

from multikueue.host.heap import keep_pauses_short, thaw
from tests.dispatch.instant_fleet import PREEMPTING, InstantFleet, Quota

GPUS_PER_WORKER = 32
SMALL = 3, 10
ROUNDS = 10


@dataclass(frozen=True)
class Load:
    running: float = 1
    """The share of the GPUs that is in use."""
    waiting: int = 3
    """In each queue."""
    cohort: float | None = 1
    """The share of the fleet's GPUs that the cohorts have as their quota."""
    cohorts: float = 0
    """For each queue, if there is more than one."""
    nested: bool = False
    """The cohorts have one parent, and there are as many of them as each has queues."""
    owned: float = 0
    """The share of the cohorts' quota that their queues have as their own."""
    sizes: tuple[int, ...] = (1, 2, 4, 8)
    priorities: tuple[str | None, ...] = (None,)
    pools: tuple[str, ...] = ()
    """Each is a global flavor, and the workers have one each."""
    selecting: bool = False
    """Each job selects one pool, and has one of ten other node selectors."""
    strict: bool = False
    preempting: bool = False
    """At the hub, and on the workers."""
    worker: Quota | None = None
    """The workers' set-up, if it is not one ClusterQueue with the hub's policy."""
    all_differ: bool = False
    seconds_per_job: float = 0
    """If time passes, clusters come to be kept for the jobs that were passed over."""
    limit: int | None = None
    settings: dict = field(default_factory=dict)


ONE, FAIR, HOUR = (1,), {"fairSharing": True}, 3600
LARGE = 1, 2, 4, 8, 16
THREE = "low", None, None, "high"
LENDING = Quota(GPUS_PER_WORKER // 4, 0, PREEMPTING, queues=4)
LOADS = {
    "half full": Load(0.5, waiting=0, cohort=None, sizes=ONE),
    "nearly full": Load(waiting=0, cohort=None, sizes=ONE),
    "nearly full, one cohort": Load(waiting=0, sizes=ONE),
    "nearly full, no two jobs alike": Load(waiting=0, cohort=None, sizes=ONE, all_differ=True),
    "backlog": Load(cohort=None, sizes=ONE),
    "backlog, one cohort": Load(0.9, cohort=0.9, sizes=ONE),
    "backlog, fair sharing": Load(0.9, cohort=0.9, sizes=ONE, settings=FAIR),
    "backlog, preemption": Load(sizes=ONE, preempting=True),
    "mixed": Load(),
    "mixed, preemption": Load(preempting=True),
    "mixed, preemption, priorities": Load(preempting=True, priorities=THREE),
    "mixed, preemption, fair sharing": Load(preempting=True, settings=FAIR),
    "mixed, preemption, fair sharing, priorities": Load(
        preempting=True, priorities=THREE, settings=FAIR
    ),
    "own quotas, preemption": Load(owned=0.7, preempting=True),
    "own quotas, preemption, fair sharing": Load(owned=0.7, preempting=True, settings=FAIR),
    "own quotas, StrictFIFO": Load(owned=0.7, strict=True),
    "own quotas, StrictFIFO, nested": Load(owned=0.7, strict=True, nested=True),
    "nested": Load(nested=True),
    "nested, fair sharing": Load(nested=True, settings=FAIR),
    "nested, preemption": Load(nested=True, preempting=True),
    "nested, preemption, fair sharing": Load(nested=True, preempting=True, settings=FAIR),
    "workers preempt": Load(
        cohort=None, priorities=THREE, worker=Quota(GPUS_PER_WORKER, None, PREEMPTING, queues=1)
    ),
    "workers reclaim": Load(cohort=None, worker=LENDING),
    "mixed, reservations": Load(seconds_per_job=HOUR),
    "mixed, reservations, run limits": Load(seconds_per_job=HOUR, limit=8 * HOUR),
    "mixed, reservations, no rest": Load(seconds_per_job=HOUR, settings={"reserveShare": 1}),
    "large jobs, reservations": Load(seconds_per_job=HOUR, sizes=LARGE),
    "large jobs, reservations, own quotas": Load(seconds_per_job=HOUR, sizes=LARGE, owned=0.7),
    "large jobs, reservations, short of quota": Load(
        0.7, cohort=0.7, seconds_per_job=HOUR, sizes=LARGE
    ),
    "mixed, StrictFIFO": Load(strict=True),
    "mixed, three flavors": Load(pools=("a", "b", "c")),
    "mixed, node selectors": Load(pools=("a", "b", "c"), selecting=True),
    "mixed, a cohort for five queues": Load(cohorts=0.2, cohort=1.5),
}


class Bench:
    def __init__(self, load, workers, queues):
        self._load, self._dice, self._serials = load, random.Random(1), count()
        total, preemption = workers * GPUS_PER_WORKER, PREEMPTING if load.preempting else None
        cohorts = round(queues**0.5) if load.nested else max(1, int(queues * load.cohorts))
        each, shared = total, None
        if load.cohort:
            in_all = total * load.cohort / (len(load.pools) or 1)
            each = int(in_all * load.owned / queues)
            shared = int((in_all - each * queues) / cohorts)
        strategy = "StrictFIFO" if load.strict else "BestEffortFIFO"
        quota = Quota(each, shared, preemption, strategy, cohorts, load.pools, load.nested)
        self.fleet = fleet = InstantFleet(queues, quota, **load.settings)
        pools = cycle([(pool,) for pool in load.pools] or [()])
        for number in range(workers):
            quota = Quota(GPUS_PER_WORKER, preemption=preemption, pools=next(pools), queues=1)
            fleet.add_worker(f"worker-{number}", load.worker or quota, one_queue=False)
        running = int(total * load.running / mean(load.sizes))
        self._jobs = running + queues * load.waiting
        for _ in range(running):
            self._submit(self._dice.choice(fleet.teams))
            fleet.settle()
        for team in fleet.teams * load.waiting:
            self._submit(team)
            fleet.settle()
        fleet.now += load.seconds_per_job

    def run(self, steps):
        fleet, backlog = self.fleet, self.fleet.dispatcher.backlog
        for _ in range(steps):
            fleet.now += self._load.seconds_per_job / len(fleet.running)
            fleet.finish(self._dice.choice(list(fleet.running)))
            fleet.settle()
            while len(fleet.dispatcher.world.graph.holders) + len(backlog) < self._jobs:
                self._submit(self._dice.choice(fleet.teams))
                fleet.settle()

    def _submit(self, team):
        load, choose = self._load, self._dice.choice
        more = {"memory": 1024 + next(self._serials) * load.all_differ}
        if load.selecting:
            more["pod"] = {
                "nodeSelector": {"pool": choose(load.pools), "disk": choose("0123456789")}
            }
        if load.limit:
            more["activeDeadlineSeconds"] = load.limit
        self.fleet.submit(team, choose(load.sizes), priority=choose(load.priorities), **more)


def measure(load, workers, queues, steps):
    """For each fleet, the CPU seconds in `settle` for each job that started."""
    benches = Bench(load, *SMALL), Bench(load, workers, queues)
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
    print(f"{'CPU to place a job, in ms':<44}", *(f"{size:>12}" for size in sizes))
    for name in options.loads or LOADS:
        small, large = measure(LOADS[name], options.workers, options.queues, options.steps)
        print(
            f"{name:<44} {small * 1e3:12.2f} {large * 1e3:12.2f} {large / small:8.2f}x", flush=True
        )
        thaw()


if __name__ == "__main__":
    main()
