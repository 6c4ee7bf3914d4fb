"""Borrowing and lending limits, reservations, `makeWayFor` and slow victims, together at random."""

import random

import pytest

from tests.dispatch.instant_fleet import Quota
from tests.dispatch.placement.slow_fleet import SlowFleet
from tests.dispatch.placement.test_slow_victims import OWN_VICTIMS
from tests.dispatch.placement.test_wakes import POLICIES, sleepers

MOST_WAITING = 5


def limited_fleet(dice, preemption, strategy="BestEffortFIFO"):
    own, shared = dice.choice([(3, 0), (4, 0), (4, 2)])
    quota = Quota(own, shared, preemption, strategy, dice.choice([1, 1, 2]), is_nested=True)
    config = {"fairSharing": dice.random() < 0.3, "makeWayFor": dice.choice([None, None, 6])}
    workers = dice.choice(["ab", "abc"])
    fleet = SlowFleet(
        workers, quota, teams=3, reserveAfter="1m", reserveShare=1, makeWayAfter="3m", **config
    )
    for name in fleet.tenants:
        if dice.random() < 0.7:
            fleet.limit(name, borrowingLimit=dice.choice([2, 4, 6]))
        if dice.random() < 0.4:
            fleet.limit(name, lendingLimit=dice.randint(0, own if name in fleet.teams else shared))
    return fleet


def waiting(fleet):
    dispatcher = fleet.dispatcher
    return [name for name, job in dispatcher.world.jobs.items() if job in dispatcher.backlog]


def preemptors(fleet):
    return {job.uid for job in fleet.dispatcher._turns._books.claimants}


def steps(fleet, dice, count):
    """Jobs that wait are thinned out, as a long line makes each step dear and shows no more."""
    for _ in range(count):
        action, running = dice.random(), sorted(fleet.running.keys() - fleet.stopping.keys())
        if action < 0.2 and running:
            fleet.finish(dice.choice(running))
        elif action < 0.5 and fleet.stopping:
            fleet.let_stop(dice.choice([*fleet.stopping]))
        else:
            for name in [x for x in waiting(fleet) if x not in preemptors(fleet)][:-MOST_WAITING]:
                fleet.dispatcher.job_deleted(name)
            for _ in range(dice.choice([1, 1, 3])):
                gpus, cluster = dice.choice([1, 1, 2, 2, 3, 6, 8]), dice.choice([None, "a"])
                priority = dice.choice([None, "high" if gpus > 3 else "low"])
                fleet.submit(dice.choice(fleet.teams), gpus, priority=priority, clusters=cluster)
        fleet.now += dice.choice([0, 100])
        fleet.settle()
        yield


@pytest.mark.parametrize("seed", range(10))
def test_no_limit_is_passed_and_no_job_sleeps(seed):
    dice = random.Random(seed)
    strategy = dice.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"])
    fleet = limited_fleet(dice, dice.choice(POLICIES[1:]), strategy)
    for _ in steps(fleet, dice, 40):
        assert fleet.stopping or not list(sleepers(fleet))


@pytest.mark.parametrize("seed", range(30))
def test_a_lone_preemptor_starts_once_its_victims_have_stopped(seed):
    dice = random.Random(seed)
    fleet, owed = limited_fleet(dice, OWN_VICTIMS), set()
    for _ in steps(fleet, dice, 40):
        owed |= preemptors(fleet)
        if not fleet.stopping:
            assert len(owed) > 1 or owed <= {name for name, _ in fleet.started}
            owed.clear()
