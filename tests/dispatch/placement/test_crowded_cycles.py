"""A cycle with many heads is made in slices, which admit those that one whole cycle would."""

import random

import pytest

from multikueue.admission.queueing import cycle
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.placement import placer
from multikueue.dispatch.placement.placer import Placer
from tests.dispatch.instant_fleet import PREEMPTING, Quota, setup
from tests.dispatch.placement.test_scale import fleet_of
from tests.dispatch.placement.test_wakes import HOUR, random_fleet, sleepers, steps
from tests.support.counting import calls_of


def tries_by_settle(monkeypatch):
    tries, counts, settle = calls_of(monkeypatch, Placer, "nominate"), [], Dispatcher.settle

    def counted(dispatcher):
        tries.clear()
        due = settle(dispatcher)
        counts.append(len(tries))
        return due

    monkeypatch.setattr(Dispatcher, "settle", counted)
    return counts


def edit(fleet, quota):
    for obj in setup(fleet.teams, quota):
        fleet.configure(obj)


@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_an_edit_that_lets_every_queue_preempt_is_worked_off_in_slices(monkeypatch, fair):
    fleet = fleet_of(1, 150, Quota(1, 0), gpus=2, fairSharing=fair)
    fleet.submit("team-0", 2)
    fleet.settle()
    names = [fleet.submit(team, 1) for team in fleet.teams[1:]]
    fleet.settle()
    counts = tries_by_settle(monkeypatch)
    edit(fleet, Quota(1, 0, PREEMPTING))
    fleet.settle()
    assert list(fleet.running) == names[:2]
    assert sum(counts) > 150
    assert max(counts) <= 80


@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_much_new_room_is_given_out_in_slices_and_in_the_order_of_one_cycle(monkeypatch, fair):
    def play(heads):
        monkeypatch.setattr(cycle, "HEADS_AT_A_TIME", heads)
        fleet, dice = fleet_of(1, 20, Quota(0, 1), gpus=99, fairSharing=fair), random.Random(1)
        for team in fleet.teams * 2:
            fleet.submit(team, priority=dice.choice([None, "low", "high"]))
        fleet.settle()
        edit(fleet, Quota(0, 28))
        fleet.settle()
        return fleet.started

    assert play(4) == play(1000)


@pytest.mark.parametrize("seed", range(6))
def test_no_job_sleeps_when_every_cycle_is_in_slices(monkeypatch, seed):
    monkeypatch.setattr(cycle, "HEADS_AT_A_TIME", 1)
    dice = random.Random(seed)
    fleet = random_fleet(dice)
    for _ in steps(fleet, dice, 50):
        assert not list(sleepers(fleet))
    started = len(fleet.started)
    fleet.dispatcher.backlog.wake_all()
    fleet.settle()
    assert len(fleet.started) == started


def test_the_last_head_has_its_turn_although_quota_is_freed_after_every_slice(monkeypatch):
    monkeypatch.setattr(cycle, "HEADS_AT_A_TIME", 2)
    fleet = fleet_of(1, 20, Quota(0, 9, strategy="StrictFIFO"), gpus=4)
    monkeypatch.setattr(placer, "lacks_of", lambda *_: ())  # so that no blocked head may rest
    fleet.submit("team-0", 3)
    fleet.settle()
    for team in fleet.teams[:-1]:
        fleet.submit(team, 2)
    last, world = fleet.submit(fleet.teams[-1]), fleet.dispatcher.world
    for _ in range(60):
        fleet.dispatcher._turns.take(1, fleet.now)
        world.graph.note_freed(world.graph.queues["team-0"])
    assert world.jobs[last].is_placed


def test_the_heads_of_one_cycle_do_not_together_take_the_quota_that_is_kept():
    fleet = fleet_of(2, 4, Quota(0, 14), gpus=8)
    running = []
    for gpus in (6, 5, 3):
        running.append(fleet.submit("team-0", gpus))
        fleet.settle()
    large = fleet.submit("team-1", 8)
    fleet.settle()
    fleet.now += HOUR
    fleet.settle()
    fleet.finish(running[1])
    fleet.settle()
    fleet.submit("team-2", 3)
    fleet.submit("team-3", 2)
    fleet.settle()
    fleet.finish(running[0])
    fleet.settle()
    assert large in fleet.running


def test_a_worker_that_joins_between_two_slices_is_for_the_foremost(monkeypatch):
    monkeypatch.setattr(cycle, "HEADS_AT_A_TIME", 2)
    fleet = fleet_of(0, 20, Quota(0, 1))
    urgent = fleet.submit("team-0", priority="high")
    for team in fleet.teams[1:]:
        fleet.submit(team)
    fleet.dispatcher._turns.take(1, fleet.now)
    fleet.add_worker("late", Quota(1))
    fleet.settle()
    assert list(fleet.running) == [urgent]


@pytest.mark.parametrize("cohorts", [1, 2], ids=["to its cohort", "to another cohort"])
def test_a_head_that_loses_its_worker_does_not_lose_its_quota_to_a_later_one(cohorts):
    fleet = fleet_of(0, 4, Quota(0, 1, cohorts=cohorts))
    for gpus in (2, 4, 9):
        fleet.add_worker(f"of-{gpus}", Quota(gpus))
    first, second = fleet.submit("team-0", 2), fleet.submit("team-1", 2)
    fleet.submit("team-3", 4)
    fleet.settle()
    edit(fleet, Quota(0, 7 if cohorts == 1 else 5, cohorts=cohorts))
    fleet.settle()
    assert fleet.started == [(first, "of-2"), (second, "of-4")]
