"""Costs are counted in operations. Each short cut is also checked against the long way round."""

import random

import pytest

from multikueue.admission.queueing import lanes, parking
from multikueue.dispatch.placement import placer
from multikueue.dispatch.placement.placer import Placer
from multikueue.dispatch.placement.prediction import Predictor
from multikueue.dispatch.queueing import rechecks
from multikueue.dispatch.queueing.waiting import WaitingRoom
from multikueue.model.resources import MULTIKUEUE_CLUSTER, WORKLOAD_PRIORITY_CLASS
from tests.dispatch.instant_fleet import PREEMPTING, InstantFleet, Quota
from tests.hub.builders import manifest
from tests.support.counting import calls_of


def fleet_of(workers, teams, quota, *, gpus=2, **config):
    fleet = InstantFleet(teams, quota, **config)
    for number in range(workers):
        fleet.add_worker(f"worker-{number}", Quota(gpus))
    return fleet


def churn(fleet, dice, steps, *, sizes=(1,), memories=(1024,), priorities=(None,), then=None):
    """Jobs arrive faster than they end. Returns the order and the places in which they started."""
    for _ in range(steps):
        if fleet.running and dice.random() < 0.4:
            fleet.finish(dice.choice(sorted(fleet.running)))
        else:
            more = {"memory": dice.choice(memories), "priority": dice.choice(priorities)}
            fleet.submit(dice.choice(fleet.teams), dice.choice(sizes), **more)
        fleet.settle()
        if then:
            then()
    return fleet.started


@pytest.mark.parametrize("free", [1, 30])
def test_a_placement_looks_at_one_worker_of_forty(monkeypatch, free):
    fleet = fleet_of(40, 2, Quota(1000))
    for _ in range(80 - free):
        fleet.submit("team-0")
    fleet.settle()
    made, asked = (
        calls_of(monkeypatch, Predictor, "__init__"),
        calls_of(monkeypatch, Predictor, "predict"),
    )
    name = fleet.submit("team-1")
    fleet.settle()
    assert name in fleet.running
    assert (len(made), len(asked)) == (1, 1)


def test_a_job_that_waits_for_a_large_fleet_says_so_and_names_the_worker_that_is_down():
    fleet = fleet_of(6, 1, Quota(1000))
    fleet.dispatcher.workers.lost("worker-5", "it does not answer", silent=True)
    names = [fleet.submit("team-0", 2) for _ in range(6)]
    fleet.settle()
    assert fleet.reason(names[-1]) == (
        "no cluster has room for it: it needs 2 nvidia.com/gpu;"
        " cluster worker-5: it does not answer"
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_shortlist_finds_the_place_that_asking_every_worker_does(monkeypatch, seed):
    def play():
        dice, names = random.Random(seed), [f"worker-{number}" for number in range(7)]
        fleet = InstantFleet(2, Quota(1000), listed=dice.sample(names, dice.choice([0, 3])))
        for name in names:
            is_borrowed, gpus = dice.random() < 0.3, dice.randint(1, 9)
            quota = Quota(0, gpus) if is_borrowed else Quota(gpus)
            fleet.add_worker(name, quota, settings=f"price: {dice.randint(1, 2)}")
        return churn(fleet, dice, 60, sizes=(1, 2, 4))

    by_shortlist = play()
    monkeypatch.setattr(placer, "FEW_WORKERS", 100)
    assert by_shortlist == play()


CROWDS = {
    "short of workers": (Quota(1000), {}),
    "short of the cohort's quota": (Quota(0, 3), {}),
    "with fair sharing": (Quota(0, 3), {"fairSharing": True}),
    "with preemption": (Quota(0, 3, PREEMPTING), {}),
    "in StrictFIFO queues": (Quota(0, 3, strategy="StrictFIFO"), {}),
    "in many cohorts": (Quota(0, 3, cohorts=50), {}),
    "in many cohorts with fair sharing": (Quota(0, 3, cohorts=50), {"fairSharing": True}),
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_freed_room_is_offered_to_a_few_of_a_hundred_queues(monkeypatch, crowd):
    quota, config = CROWDS[crowd]
    fleet = fleet_of(2, 100, quota, **config)
    for team in fleet.teams * 2:
        fleet.submit(team)
    fleet.settle()
    tries, before = calls_of(monkeypatch, Placer, "nominate"), len(fleet.started)
    fleet.finish(next(iter(fleet.running)))
    fleet.settle()
    assert len(fleet.started) == before + 1
    assert len(tries) <= 4


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_waitlist_serves_queues_in_the_order_that_waking_all_does(monkeypatch, crowd, seed):
    def play():
        fleet = fleet_of(2, 8, CROWDS[crowd][0], **CROWDS[crowd][1])
        return churn(fleet, random.Random(seed), 80, priorities=(None, None, "high"))

    by_waitlist = play()
    monkeypatch.setattr(placer, "lacks_of", lambda *_: ())
    assert by_waitlist == play()


@pytest.mark.parametrize("seed", range(12))
def test_no_job_sleeps_through_a_chance_to_start(monkeypatch, seed):
    monkeypatch.setattr(lanes, "FEW_SHAPES", 1)
    monkeypatch.setattr(parking, "MOST_CONTENDERS", seed % 2)
    dice = random.Random(seed)
    quota = Quota(dice.choice([0, 2, 100]), dice.choice([4, 12]), dice.choice([None, PREEMPTING]))
    config = {"fairSharing": dice.random() < 0.5, "makeWayFor": dice.choice([None, None, 3])}
    fleet = fleet_of(dice.choice([2, 5]), 4, quota, gpus=5, **config)

    def waking_everyone_starts_nothing():
        started = len(fleet.started)
        with monkeypatch.context() as patched:
            patched.setattr(lanes.Lane, "wake", offer_all)
            fleet.dispatcher.backlog.wake_all()
            fleet.settle()
        assert len(fleet.started) == started

    def offer_all(lane, shelf):
        for first in list(shelf.firsts):
            lane.offer(lane.groups[first.shape])

    for _ in range(6):
        churn(fleet, dice, 12, sizes=(1, 2, 3, 5), memories=range(1024, 1030))
        waking_everyone_starts_nothing()


def test_a_sweep_of_unlike_jobs_is_not_tried_through_at_first_nor_as_each_ends(monkeypatch):
    fleet, tries = fleet_of(1, 1, Quota(2)), calls_of(monkeypatch, Placer, "nominate")
    names = [
        fleet.submit("team-0", memory=1500 - number, activeDeadlineSeconds=3000 + number)
        for number in range(400)
    ]
    fleet.settle()
    assert len(tries) < 150
    tries.clear()
    fleet.finish(names[0])
    fleet.settle()
    assert list(fleet.running) == names[1:3]
    assert len(tries) <= 3
    assert "leaves 0 free" in fleet.reason(names[-1])


@pytest.mark.parametrize("seed", range(6))
def test_unlike_jobs_start_in_the_order_that_trying_each_gives(monkeypatch, seed):
    def play(few):
        monkeypatch.setattr(lanes, "FEW_SHAPES", few)
        monkeypatch.setattr(parking, "MOST_CONTENDERS", few)
        fleet, dice = fleet_of(1, 1, Quota(13), gpus=13), random.Random(seed)
        for number in range(30):
            fleet.submit("team-0", dice.randint(2, 7), memory=1024 + number)
        fleet.settle()
        more = {"memories": range(1024, 1050), "priorities": (None, None, "high")}
        return churn(fleet, dice, 60, sizes=range(2, 8), **more)

    by_families = play(1)
    monkeypatch.setattr(placer, "lacks_of", lambda *_: ())
    assert by_families == play(1000)


def test_a_job_that_others_make_way_for_is_not_spoken_for_by_smaller_ones():
    fleet = fleet_of(1, 1, Quota(100), gpus=7, makeWayFor=7)
    for number in range(100):
        fleet.submit("team-0", 4, memory=1024 + number)
    large = fleet.submit("team-0", 7)
    fleet.settle()
    assert large in fleet.running


def test_a_new_priority_reaches_jobs_in_slices_and_none_starts_meanwhile(monkeypatch):
    monkeypatch.setattr(rechecks, "_LOOKS_AT_A_TIME", 50)
    fleet = fleet_of(1, 1, Quota(1))
    first, *_ = (fleet.submit("team-0") for _ in range(200))
    raised = [fleet.submit("team-0", priority="low") for _ in range(20)]
    fleet.settle()
    entered = calls_of(monkeypatch, WaitingRoom, "enter")
    fleet.finish(first)
    fleet.configure(manifest(WORKLOAD_PRIORITY_CLASS, "low", value=5))
    assert not entered
    fleet.settle()
    assert len(entered) == len(raised)
    assert list(fleet.running) == raised[:1]


def test_timers_that_fall_due_together_fire_in_slices(monkeypatch):
    fleet = InstantFleet(1, Quota(1000))
    fleet.add_worker("near", Quota(1))
    fleet.add_worker("far", Quota(1000), settings="spillOverDelay: 1m")
    for _ in range(60):
        fleet.submit("team-0")
    fleet.settle()
    entered = calls_of(monkeypatch, WaitingRoom, "enter")
    fleet.now += 61
    assert fleet.dispatcher.settle() <= fleet.now
    assert len(entered) <= 16
    fleet.settle()
    assert len(fleet.running) == 60


def test_a_ladder_knows_what_is_unused_although_workers_change_and_leave():
    def check():
        for ladder in list(ladders._alike.values()):
            spare = enumerate(rung.mirror.graph.spare[rung.pair] for rung in ladder.rungs)
            assert ladder.unused() == {number: free for number, free in spare if free}
            seen.append(len(ladder.unused()))

    fleet, dice, seen = fleet_of(6, 2, Quota(1000)), random.Random(0), []
    ladders = fleet.dispatcher._placer._candidates.ladders
    churn(fleet, dice, 30, sizes=(1, 2), then=check)
    fleet.add_worker("late", Quota(3))
    churn(fleet, dice, 30, sizes=(1, 2), then=check)
    assert len(set(seen)) > 3
    fleet.dispatcher.configure(MULTIKUEUE_CLUSTER, ("", "late"), None)
    fleet.settle()
    assert "late" not in ladders._turnover.since(0)
