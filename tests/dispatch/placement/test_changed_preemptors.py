"""A preemptor that changes while its victims stop keeps its claim only as long as it has a use."""

import pytest

from multikueue.model.resources import COHORT
from tests.dispatch.instant_fleet import Quota
from tests.dispatch.placement.slow_fleet import SlowFleet
from tests.dispatch.placement.test_slow_victims import OWN_VICTIMS


@pytest.mark.parametrize("change", ["its priority", "a spill-over delay"])
def test_it_keeps_the_free_quota_that_it_counts_on(change):
    fleet = SlowFleet("ab", Quota(3, 0, OWN_VICTIMS), teams=3)
    fleet.add_worker("far", Quota(0), settings="spillOverDelay: 1m")
    fleet.start("team-2", 5)
    fleet.start("team-0", 2, priority="low")
    preemptor = fleet.start("team-0", 3, priority="high" if change == "its priority" else None)
    fleet.now += 5
    fleet.start("team-1", 2, priority="high")
    if change == "its priority":
        fleet.reprioritize(preemptor, None)
    fleet.wait(0 if change == "its priority" else 62 / 3600)
    fleet.let_all_stop()
    assert preemptor in fleet.running


def test_it_leaves_no_worker_idle_by_yielding_to_a_blocked_head():
    fleet = SlowFleet("ab", Quota(4, 0, OWN_VICTIMS, "StrictFIFO", cohorts=2), teams=3)
    fleet.limit("team-2", nominalQuota=8)
    fleet.start("team-2", 2, clusters="b")
    fleet.start("team-0", 6, clusters="a", priority="high")
    victim = fleet.start("team-0", 2, clusters="a", priority="low")
    preemptor = fleet.start("team-0", 2, clusters="a")
    fleet.start("team-2", 6, clusters="b")
    fleet.reprioritize(preemptor, "high")
    fleet.settle()
    fleet.let_all_stop()
    outsider = fleet.start("team-1", 2, clusters="a")
    assert {preemptor, victim, outsider} & fleet.running.keys()


def test_it_gives_up_its_room_if_it_is_put_behind_a_parked_job():
    fleet = SlowFleet("a", Quota(100, 0, OWN_VICTIMS), teams=2)
    fleet.start("team-0", 4, priority="high")
    victim = fleet.start("team-0", 4)
    fleet.start("team-0", 4, priority="low")
    fleet.reprioritize(fleet.start("team-0", 4, priority="high"), "low")
    fleet.settle()
    fleet.let_all_stop()
    assert victim in fleet.running


def test_a_parked_one_can_be_deleted_just_after_its_cohort():
    quota = Quota(4, 2, {"reclaimWithinCohort": "LowerPriority"}, is_nested=True)
    fleet = SlowFleet("ab", quota, teams=3, fairSharing=True)
    jobs = fleet.start("team-1", 8, priority="low"), fleet.start("team-0", 8)
    fleet.let_all_stop()
    fleet.dispatcher.configure(COHORT, ("", "cohort-0"), None)
    for job in jobs:  # with no turn between
        fleet.dispatcher.job_deleted(job)
    assert len(fleet.dispatcher.backlog) == 0
