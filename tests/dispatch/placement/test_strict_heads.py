"""StrictFIFO queues that own quota, on the hub, where a head may lack a worker or the quota."""

import random

import pytest

from multikueue.dispatch.placement.placer import Placer
from tests.dispatch.instant_fleet import Quota
from tests.dispatch.placement.test_preempting_at_scale import fill
from tests.dispatch.placement.test_scale import fleet_of
from tests.dispatch.placement.test_wakes import sleepers, steps
from tests.support.counting import calls_of


def test_room_that_a_head_keeps_is_offered_to_none_of_the_queues_behind_it(monkeypatch):
    fleet = fleet_of(1, 50, Quota(2, 0, strategy="StrictFIFO"), gpus=100)
    running = [fleet.submit("team-0", gpus) for gpus in (1, 1, 98)]
    fleet.settle()
    first, *_ = (fleet.submit(team, 2 - n % 2) for n, team in enumerate(fleet.teams[1:]))
    last = fleet.submit("team-0")
    fleet.settle()
    tries = calls_of(monkeypatch, Placer, "nominate")
    fleet.finish(running[0])
    fleet.settle()
    assert len(tries) == 1
    assert "kept for the workload at the head of another queue" in fleet.reason(last)
    fleet.finish(running[1])
    fleet.settle()
    assert list(fleet.running) == [running[2], first]


@pytest.mark.parametrize("change", ["none", "a wake", "a job with no hope"])
def test_quota_stays_kept_for_a_head_that_is_behind_a_job_with_no_hope(change):
    fleet = fleet_of(1, 2, Quota(4, 0, strategy="StrictFIFO"), gpus=100)
    [borrower] = fill(fleet, ["team-1"], 6)
    fill(fleet, ["team-0"], 1, clusters="nowhere")
    [head] = fill(fleet, ["team-0"], 4)
    [later] = fill(fleet, ["team-1"], 1)
    if change == "a wake":
        fleet.dispatcher.backlog.wake_all()
    elif change == "a job with no hope":
        fleet.submit("team-0", 2, clusters="nowhere", priority="high")
    fleet.settle()
    assert "kept for the workload at the head of another queue" in fleet.reason(later)
    fleet.finish(borrower)
    fleet.settle()
    assert list(fleet.running) == [head, later]


@pytest.mark.parametrize("seed", range(5))
def test_waking_every_head_starts_no_job(seed):
    dice = random.Random(seed)
    policy = dice.choice([None, None, {"withinClusterQueue": "LowerPriority"}])
    quota = Quota(dice.choice([2, 3]), 0, policy, "StrictFIFO", cohorts=dice.choice([1, 1, 2]))
    fleet = fleet_of(dice.choice([3, 5]), 6, quota, gpus=4, fairSharing=dice.random() < 0.4)
    for step, _ in enumerate(steps(fleet, dice, 70)):
        if step % 10 == 9:
            assert not list(sleepers(fleet))
            started = len(fleet.started)
            fleet.dispatcher.backlog.wake_all()
            fleet.settle()
            assert len(fleet.started) == started
