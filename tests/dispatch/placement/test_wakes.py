"""Room that stays free wakes only the jobs that could have it, and it wakes every one of those."""

import random
from itertools import filterfalse

import pytest

from multikueue.admission.fitting.nomination import Nomination
from multikueue.dispatch.placement.placer import Placer
from tests.dispatch.instant_fleet import PREEMPTING, InstantFleet, Quota
from tests.dispatch.placement.kept_fleet import KeptFleet
from tests.dispatch.placement.test_scale import fleet_of
from tests.support.counting import calls_of

HOUR = 3600
POLICIES = (
    None,
    PREEMPTING,
    {"withinClusterQueue": "LowerPriority"},
    {"reclaimWithinCohort": "LowerPriority", "borrowWithinCohort": {"policy": "LowerPriority"}},
)


def tries_for_an_end(monkeypatch, fleet, name):
    with monkeypatch.context() as patched:
        tries = calls_of(patched, Placer, "nominate")
        fleet.finish(name)
        fleet.settle()
        return len(tries)


@pytest.mark.parametrize(
    "quota", [Quota(100), Quota(0, 100), Quota(0, 8)], ids=["own", "borrowed", "scarce"]
)
@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_room_that_is_kept_is_offered_to_none_of_a_hundred_queues(monkeypatch, quota, fair):
    fleet = fleet_of(1, 100, quota, gpus=8, fairSharing=fair)
    running = [fleet.submit("team-0") for _ in range(8)]
    fleet.settle()
    large = fleet.submit("team-1", 8)
    fleet.settle()
    fleet.now += HOUR
    fleet.settle()
    for team in fleet.teams:
        fleet.submit(team)
    fleet.settle()
    assert max(tries_for_an_end(monkeypatch, fleet, name) for name in running) <= 5
    assert list(fleet.running) == [large]


@pytest.mark.parametrize("config", [{}, {"fairSharing": True}], ids=["classic", "fair"])
def test_too_little_room_is_offered_to_no_queue_that_has_no_victims(monkeypatch, config):
    fleet = fleet_of(1, 100, Quota(0, 8, PREEMPTING), gpus=8, **config)
    running = [fleet.submit(team) for team in fleet.teams[:8]]
    fleet.settle()
    for team in fleet.teams:
        fleet.submit(team, 4)
    fleet.settle()
    assert max(tries_for_an_end(monkeypatch, fleet, name) for name in running[:3]) <= 2


def test_room_is_not_offered_to_queues_whose_share_would_only_equal_the_highest(monkeypatch):
    fleet = fleet_of(1, 100, Quota(0, 9, PREEMPTING), gpus=9, fairSharing=True)
    small = fleet.submit("team-0")
    for team in fleet.teams[1:]:
        fleet.submit(team, 4)
        fleet.settle()
    assert tries_for_an_end(monkeypatch, fleet, small) <= 2


def test_room_that_is_kept_is_not_offered_to_jobs_whose_limits_are_just_too_long(monkeypatch):
    fleet, limited = fleet_of(1, 100, Quota(0, 100), gpus=8), {"activeDeadlineSeconds": 8 * HOUR}
    running = [fleet.submit("team-0", gpus, **limited) for gpus in (1, 7)]
    fleet.submit("team-1", 8)
    fleet.settle()
    fleet.now += HOUR
    for team in fleet.teams:
        fleet.submit(team, **limited)
    fleet.settle()
    assert tries_for_an_end(monkeypatch, fleet, running[0]) <= 2
    assert list(fleet.running) == running[1:]


def test_selectors_that_no_worker_minds_share_one_line_for_its_room(monkeypatch):
    fleet = fleet_of(1, 40, Quota(100), gpus=1)
    first, *_ = (fleet.submit(team, pod={"nodeSelector": {"disk": team}}) for team in fleet.teams)
    fleet.settle()
    assert tries_for_an_end(monkeypatch, fleet, first) <= 3


def test_a_job_that_has_passed_a_higher_one_is_its_victim_once_that_is_enough():
    fleet = fleet_of(1, 2, Quota(2, 0, {"withinClusterQueue": "LowerPriority"}), gpus=9)
    first, *_ = (fleet.submit("team-1") for _ in range(3))
    fleet.settle()
    high = fleet.submit("team-0", 2, priority="high")
    fleet.settle()
    fleet.submit("team-0", 1)
    fleet.settle()
    fleet.finish(first)
    fleet.settle()
    assert high in fleet.running


def test_quota_is_no_longer_kept_once_another_cohort_fills_the_cluster_that_is_kept():
    fleet = KeptFleet("ab", Quota(0, 8, cohorts=2))
    fleet.start("team-0", 6, clusters="b")
    fleet.start("team-0", 4, clusters="a")
    fleet.wait(1)
    small = fleet.start("team-0", 2, clusters="b")
    assert small not in fleet.running
    fleet.start("team-1", 8, clusters="a", priority="high")
    assert small in fleet.running


def random_fleet(dice):
    strategy = dice.choice(["BestEffortFIFO", "BestEffortFIFO", "StrictFIFO"])
    own, shared = dice.choice([(0, 6), (0, 20), (2, 4), (3, 0), (6, None), (100, None)])
    quota = Quota(own, shared, dice.choice(POLICIES), strategy, dice.choice([1, 1, 2]))
    config = {
        "fairSharing": dice.random() < 0.4,
        "reserveShare": dice.choice([0.5, 1]),
        "makeWayFor": dice.choice([None, None, 4]),
        "makeWayAfter": dice.choice(["0s", "20m"]),
    }
    fleet = InstantFleet(5, quota, **config)
    for number in range(dice.choice([1, 2, 5])):
        fleet.add_worker(f"worker-{number}", Quota(dice.choice([4, 5])))
    return fleet


def steps(fleet, dice, count):
    limits = dice.choice([[None], [None, 600, HOUR], [600, HOUR, 2 * HOUR]])
    for _ in range(count):
        if fleet.running and dice.random() < 0.4:
            fleet.finish(dice.choice(sorted(fleet.running)))
        else:
            more = {"priority": dice.choice([None, None, "low", "high"])}
            if limit := dice.choice(limits):
                more["activeDeadlineSeconds"] = limit
            fleet.submit(dice.choice(fleet.teams), dice.choice([1, 1, 2, 3, 4]), **more)
        fleet.now += dice.choice([0, 200])
        fleet.settle()
        yield


def sleepers(fleet):
    """The parked jobs that a try would let take free room that no head keeps back."""
    dispatcher = fleet.dispatcher
    parking, placer = dispatcher.backlog.parking, dispatcher._placer
    for shelf in filterfalse(parking.is_yielding, list(parking.waitlist._entries)):
        for waiting in shelf.firsts:
            found: Nomination = placer.nominate(waiting.key, waiting.shape)
            if found.assignment.fits:
                yield waiting.key.key


@pytest.mark.parametrize("seed", range(12))
def test_no_job_on_the_waitlist_could_start(seed):
    dice = random.Random(seed)
    fleet = random_fleet(dice)
    for _ in steps(fleet, dice, 70):
        assert not list(sleepers(fleet))


@pytest.mark.parametrize("seed", range(12))
def test_no_job_on_the_waitlist_could_start_as_clusters_are_handed_on(seed):
    dice = random.Random(seed)
    quota = Quota(*dice.choice([(2, 0), (2, 4), (4, 0), (0, 20)]))
    fleet = InstantFleet(5, quota, ownQuotaDelay="10m", reserveAfter="1m")
    for number in range(dice.choice([1, 2, 5])):
        fleet.add_worker(f"worker-{number}", Quota(dice.choice([4, 5])))
    for _ in steps(fleet, dice, 100):
        assert not list(sleepers(fleet))
