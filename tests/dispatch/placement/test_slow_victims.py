"""While its victims stop, what a preemptor counts on is its own, and nothing else is."""

import pytest

from tests.dispatch.instant_fleet import PREEMPTING, Quota
from tests.dispatch.placement.slow_fleet import SlowFleet
from tests.dispatch.placement.test_needless_victims import reserve

OWN_VICTIMS = {"withinClusterQueue": "LowerPriority"}


def with_kept_quota(free):
    """A reservation keeps 4 of the GPUs that are free, and needs 4 more from the last on `a`."""
    fleet = SlowFleet("abc", Quota(0, free + 2, OWN_VICTIMS), teams=3)
    fleet.limit("team-1", nominalQuota=8)
    last = fleet.start("team-0", 4, clusters="a")
    fleet.start("team-1", 6, clusters="b", priority="low")
    return fleet, last, reserve(fleet, "team-0", 8, "a")


@pytest.mark.parametrize("order", ["preemptor last", "preemptor first", "a cycle apart"])
def test_a_preemptor_and_another_head_do_not_together_take_the_quota_that_is_kept(order):
    fleet, last, holder = with_kept_quota(free=6)
    jobs = [("team-1", 8, "b"), ("team-2", 2, "c")]
    for team, gpus, cluster in jobs[::-1] if order == "preemptor last" else jobs:
        fleet.submit(team, gpus, clusters=cluster)
        if order == "a cycle apart":
            fleet.settle()
    fleet.settle()
    fleet.let_all_stop()
    fleet.end(last)
    assert holder in fleet.running


def test_a_job_starts_on_the_quota_that_a_reservation_and_a_preemptor_leave():
    fleet, *_ = with_kept_quota(free=8)
    fleet.start("team-1", 8, clusters="b")
    assert fleet.stopping
    assert fleet.start("team-2", 2, clusters="c") in fleet.running


def test_another_s_victim_does_not_delay_a_job_that_may_take_kept_quota():
    fleet = SlowFleet("abc", Quota(0, 8, PREEMPTING), teams=3, fairSharing=True)
    fleet.limit("team-2", nominalQuota=8, lendingLimit=0)
    victim = fleet.start("team-2", 8, clusters="c", priority="low")
    ending, *_ = (fleet.start("team-0", 2, clusters="a", priority="low") for _ in range(4))
    reserve(fleet, "team-0", 4, "b", priority="low")
    fleet.start("team-2", 8, clusters="c")
    fleet.end(ending)
    assert fleet.start("team-1", 2, priority="low") in fleet.running
    assert fleet.evicted == [victim]


def test_the_heads_after_a_preemptor_take_none_of_what_its_victim_has_yet_to_free():
    fleet = SlowFleet("ab", Quota(0, 4, OWN_VICTIMS), teams=3)
    fleet.limit("team-0", nominalQuota=4)
    fleet.start("team-0", 6, priority="low")
    jobs = [fleet.submit(*job) for job in (("team-0", 3), ("team-1", 2), ("team-2", 2))]
    fleet.settle()
    fleet.let_all_stop()
    assert set(fleet.running) == set(jobs)


@pytest.mark.parametrize("fair", [False, True], ids=["classic", "fair"])
def test_a_preemptor_keeps_the_free_quota_that_it_counts_on(fair):
    fleet = SlowFleet("ab", Quota(3, 0, OWN_VICTIMS), teams=3, fairSharing=fair)
    fleet.start("team-2", 5)
    fleet.start("team-0", 2, priority="low")
    preemptor = fleet.start("team-0", 3)
    larger = fleet.start("team-1", 2, priority="high")
    assert larger not in fleet.running
    assert fleet.start("team-2", 1) in fleet.running
    fleet.let_all_stop()
    assert preemptor in fleet.running


def test_a_borrower_keeps_no_free_quota_from_a_queue_that_would_reclaim_it():
    fleet = SlowFleet("ab", Quota(4, 0, PREEMPTING))
    fleet.start("team-0", 3)
    fleet.start("team-0", 3, priority="low")
    fleet.start("team-0", 4)
    assert fleet.stopping
    assert fleet.start("team-1", 2) in fleet.running


def test_quota_that_a_queue_does_not_lend_is_not_kept_from_the_job_that_freed_it():
    fleet = SlowFleet("ab", Quota(2, 0, OWN_VICTIMS))
    fleet.limit("team-0", lendingLimit=1)
    fleet.start("team-1", 3, clusters="a")
    fleet.start("team-0", 1, clusters="a", priority="low")
    reserve(fleet, "team-0", 3, "b")
    preemptor = fleet.start("team-0", 1)
    fleet.let_all_stop()
    assert preemptor in fleet.running


def test_a_preemptor_does_not_lose_its_room_while_another_s_victim_stops():
    fleet = SlowFleet("a", Quota(100, 0, OWN_VICTIMS))
    victim, _ = (fleet.start(team, 4, priority="low") for team in fleet.teams)
    preemptor, _ = (fleet.start(team, 4) for team in fleet.teams)
    fleet.let_stop(victim)
    assert preemptor in fleet.running


def two_preemptors(*gpus, strategy="BestEffortFIFO"):
    """Of one cohort, which has no quota free. The later one's victims have these sizes."""
    fleet = SlowFleet("ab", Quota(4, 0, OWN_VICTIMS, strategy, cohorts=2), teams=3)
    fleet.limit("team-0", nominalQuota=6)
    fleet.start("team-2", 2, clusters="b")
    fleet.start("team-0", 2, clusters="a", priority="low")
    fleet.start("team-0", 2, clusters="a")
    victims = [fleet.start("team-2", n, clusters="b", priority="low") for n in gpus]
    fleet.start("team-0", 2, clusters="a")
    return fleet, fleet.start("team-2", 4, clusters="b"), victims


def test_a_preemptor_does_not_take_the_quota_that_another_s_victim_has_freed():
    fleet, later, [victim] = two_preemptors(4)
    fleet.let_stop(victim)
    assert later in fleet.running


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "StrictFIFO"])
def test_a_preemptor_keeps_its_room_while_it_yields_to_another(strategy):
    fleet, _, victims = two_preemptors(2, 2, strategy=strategy)
    fleet.let_stop(victims[0])
    assert fleet.start("team-1", 4, clusters="a") not in fleet.running


def test_a_preemptor_keeps_its_free_quota_in_the_cycle_in_which_another_starts():
    fleet = SlowFleet("ab", Quota(2, 0, OWN_VICTIMS), teams=3)
    fleet.start("team-2", 2)
    victim, _ = (fleet.start(f"team-{n}", gpus, priority="low") for n, gpus in ((0, 2), (1, 1)))
    preemptor, _ = (fleet.start(team, 2) for team in ("team-1", "team-0"))
    fleet.submit("team-2", 1)
    fleet.let_stop(victim)
    fleet.let_all_stop()
    assert preemptor in fleet.running


def test_a_preemptor_waits_for_its_victim_although_that_no_longer_borrows():
    fleet = SlowFleet("ab", Quota(8, 0, PREEMPTING))
    fleet.start("team-0", 4, clusters="a", priority="low")
    ending, victim = (fleet.start("team-1", n, clusters=on) for n, on in ((6, "b"), (4, "a")))
    preemptor = fleet.start("team-0", 4, clusters="a")
    fleet.end(ending)
    fleet.let_all_stop()
    assert preemptor in fleet.running
    assert fleet.evicted == [victim]


def test_no_job_makes_way_that_would_then_stand_before_the_large_one():
    fleet = SlowFleet("a", Quota(100, 0, strategy="StrictFIFO"), makeWayFor=8, makeWayAfter="0s")
    fleet.start("team-0", 2)
    fleet.start("team-0", 8)
    assert not fleet.evicted
