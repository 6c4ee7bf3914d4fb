"""Preemption, the hub's or a worker's own, looks at few queues and workers, and misses none."""

import random

import pytest

from multikueue.admission.fitting.victim_supplies import Spoils
from multikueue.admission.preemption.search import VictimSearch
from multikueue.dispatch.placement import placer
from multikueue.dispatch.placement.placer import Placer
from multikueue.dispatch.placement.prediction import Predictor
from multikueue.dispatch.placement.ranking import rank
from tests.dispatch.instant_fleet import PREEMPTING, InstantFleet, Quota, setup
from tests.dispatch.placement.test_scale import churn, fleet_of
from tests.dispatch.placement.test_wakes import sleepers, tries_for_an_end
from tests.support.counting import calls_of

MIXED = {"sizes": (1, 1, 2, 4), "priorities": (None, None, "low", "high")}
WORKERS = {
    "one queue": Quota(6, None, PREEMPTING, queues=1),
    "two that lend": Quota(3, 0, PREEMPTING, queues=2),
    "one for each team": Quota(2, 0, {"reclaimWithinCohort": "LowerPriority"}),
    "nested": Quota(1, 1, PREEMPTING, cohorts=2, is_nested=True),
}


def preempting_workers(quota, count=6, teams=4):
    fleet = InstantFleet(teams, Quota(1000), reserveAfter="1000h")
    for number in range(count):
        fleet.add_worker(f"worker-{number}", quota, one_queue=False)
    return fleet


def fill(fleet, teams, gpus, **more):
    names = []
    for team in teams:
        names.append(fleet.submit(team, gpus, **more))
        fleet.settle()
    return names


@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_a_reclaim_looks_at_few_of_forty_borrowers_and_workers(monkeypatch, fair):
    fleet = fleet_of(40, 41, Quota(0, 80, PREEMPTING), fairSharing=fair)
    fill(fleet, fleet.teams[:40] * 2, 1)
    fleet.configure(owner_of_one_gpu(fleet.teams[40]))
    fleet.settle()
    looked = calls_of(monkeypatch, VictimSearch, "candidates_in")
    made = calls_of(monkeypatch, Predictor, "__init__")
    [name] = fill(fleet, fleet.teams[40:], 1)
    assert name in fleet.running
    assert len({queue for _, queue in looked}) <= 4
    assert len(made) <= 3


def owner_of_one_gpu(team):
    objects = setup([team], Quota(1, 0, PREEMPTING))
    return next(each for each in objects if each["kind"] == "ClusterQueue")


@pytest.mark.parametrize("cohorts", [1, 2])
def test_victims_that_are_scattered_over_the_workers_wake_nobody(monkeypatch, cohorts):
    quota = Quota(0, 30 // cohorts, PREEMPTING, cohorts=cohorts, is_nested=cohorts > 1)
    fleet = fleet_of(6, 60, quota, gpus=5, fairSharing=True)
    for team in fleet.teams[:6]:  # each has a worker, with one GPU more than a fair share
        *_, small = fill(fleet, [team], 4) + fill(fleet, [team], 1)
    fill(fleet, fleet.teams[6:], 4)
    assert len(fleet.started) == 12
    assert tries_for_an_end(monkeypatch, fleet, small) <= 2


def test_own_victims_that_are_scattered_wake_nobody_until_one_of_their_workers_has_room(
    monkeypatch,
):
    fleet = fleet_of(3, 4, Quota(0, 9, PREEMPTING), gpus=3, fairSharing=True)
    others = []
    for team in fleet.teams[1:]:
        fill(fleet, ["team-0"], 1, priority="low")
        others += fill(fleet, [team] * 2, 1)
    [large] = fill(fleet, ["team-0"], 3)
    tries = calls_of(monkeypatch, Placer, "nominate")
    for name in others[2:4]:
        assert not tries
        fleet.finish(name)
        fleet.settle()
    assert large in fleet.running


def test_one_victim_is_offered_to_few_of_the_queues_that_could_take_it(monkeypatch):
    fleet = fleet_of(2, 60, Quota(0, 8, PREEMPTING), gpus=4, fairSharing=True)
    _, other = fill(fleet, fleet.teams[:2], 4)
    fill(fleet, fleet.teams[:1] + fleet.teams[2:], 4)
    assert tries_for_an_end(monkeypatch, fleet, other) <= 6


def test_one_victim_is_offered_to_few_of_the_cohorts_that_could_take_it(monkeypatch):
    quota = Quota(0, 1, PREEMPTING, cohorts=20, is_nested=True)
    fleet = fleet_of(1, 20, quota, gpus=20, fairSharing=True)
    _, victim = fill(fleet, ["team-0"], 9) + fill(fleet, ["team-0"], 3)
    [other] = fill(fleet, ["team-1"], 8)
    first, *_ = fill(fleet, fleet.teams[2:], 10)
    assert tries_for_an_end(monkeypatch, fleet, other) <= 8
    assert first in fleet.running
    assert victim not in fleet.running


@pytest.mark.parametrize("worker", ["one queue", "two that lend"])
def test_an_end_is_offered_to_few_queues_whose_jobs_a_worker_might_preempt_for(monkeypatch, worker):
    fleet = preempting_workers(WORKERS[worker], teams=60)
    for _ in range(6):
        [first] = fill(fleet, fleet.teams[:1], 1, priority="low")
        fill(fleet, fleet.teams[:1], 2, priority="high")
        fill(fleet, fleet.teams[1:2], 3, priority="high")
    fill(fleet, fleet.teams, 6)
    assert first in fleet.running
    assert tries_for_an_end(monkeypatch, fleet, first) <= 3


@pytest.mark.parametrize("worker", WORKERS)
@pytest.mark.parametrize("seed", range(2))
def test_the_shortlist_finds_as_good_a_worker_as_asking_each_does(monkeypatch, worker, seed):
    def asking_each_agrees(self, job, shape, **options):
        found = nominate(self, job, shape, **options)
        with monkeypatch.context() as patched:
            patched.setattr(placer, "FEW_WORKERS", 100)
            plain = nominate(self, job, shape, **options)
        offers = [[each.offer for each in placer.placements_of(x)] for x in (found, plain)]
        ranks = [[rank(offer, 0, 0, fleet.now) for offer in each] for each in offers]
        assert ranks[0] == ranks[1]
        displacing.extend(offer for offer in offers[0] if offer.victims)
        return found

    nominate, displacing = Placer.nominate, []
    monkeypatch.setattr(Placer, "nominate", asking_each_agrees)
    fleet = preempting_workers(WORKERS[worker], 5)
    fill(fleet, fleet.teams[:2] * 10, 2, priority="low")
    churn(fleet, random.Random(seed), 60, **MIXED)
    assert displacing


@pytest.mark.parametrize("worker", WORKERS)
@pytest.mark.parametrize("seed", range(2))
def test_no_job_sleeps_that_a_worker_would_preempt_for(worker, seed):
    def check():
        assert not list(sleepers(fleet))

    fleet = preempting_workers(WORKERS[worker], 2)
    churn(fleet, random.Random(seed), 70, then=check, **MIXED)


@pytest.mark.parametrize(("seed", "cohorts"), [(0, 1), (1, 1), (2, 1), (3, 1), (0, 3), (1, 3)])
def test_no_job_could_preempt_that_waits_for_more_spoils(monkeypatch, seed, cohorts):
    def check():
        for shelf, entries in dispatcher.backlog.parking.waitlist._entries.items():
            lacks = [entry.lack for entry in entries.values()]
            if any(isinstance(x, Spoils) for x in entries) and not any(x.is_met for x in lacks):
                checked.extend(shelf.firsts)
                tries = (dispatcher._placer.nominate(x.key, x.shape) for x in shelf.firsts)
                assert not any(each.succeeds for each in tries)

    quota = Quota(seed // 3, 15 // cohorts, PREEMPTING, cohorts=cohorts, is_nested=cohorts > 1)
    fleet = fleet_of(5 if seed % 2 else 3, 8, quota, gpus=5, fairSharing=True)
    monkeypatch.setattr(placer, "_are_far", lambda _: False)  # so that each try is a full search
    dispatcher, checked = fleet.dispatcher, []
    churn(fleet, random.Random(seed), 70, then=check, **MIXED)
    assert len(checked) > 50
