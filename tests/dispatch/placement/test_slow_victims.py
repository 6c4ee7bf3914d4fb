"""While its victims stop, what a preemptor counts on is its own, and nothing else is."""

from tests.dispatch.instant_fleet import Quota
from tests.dispatch.placement.slow_fleet import SlowFleet
from tests.dispatch.placement.test_needless_victims import reserve

OWN_VICTIMS = {"withinClusterQueue": "LowerPriority"}


def test_the_heads_after_a_preemptor_take_none_of_what_its_victim_has_yet_to_free():
    fleet = SlowFleet("ab", Quota(0, 4, OWN_VICTIMS), teams=3)
    fleet.limit("team-0", nominalQuota=4)
    fleet.start("team-0", 6, priority="low")
    jobs = [fleet.submit(*job) for job in (("team-0", 3), ("team-1", 2), ("team-2", 2))]
    fleet.settle()
    fleet.let_all_stop()
    assert set(fleet.running) == set(jobs)


def test_quota_that_a_queue_does_not_lend_is_not_kept_from_the_job_that_freed_it():
    fleet = SlowFleet("ab", Quota(2, 0, OWN_VICTIMS))
    fleet.limit("team-0", lendingLimit=1)
    fleet.start("team-1", 3, clusters="a")
    fleet.start("team-0", 1, clusters="a", priority="low")
    reserve(fleet, "team-0", 3, "b")
    preemptor = fleet.start("team-0", 1)
    fleet.let_all_stop()
    assert preemptor in fleet.running
