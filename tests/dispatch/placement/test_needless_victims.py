"""No job is stopped for a reservation, nor for room that goes to another than its preemptor."""

import pytest

from tests.dispatch.instant_fleet import PREEMPTING, Quota, setup
from tests.dispatch.placement.kept_fleet import KeptFleet
from tests.hub.builders import GPU


def short_of_quota(quota, **config):
    """Four jobs on `a` have all the quota, and `b` is empty."""
    fleet = KeptFleet("ab", quota, **config)
    running = [fleet.start("team-0", 2, clusters="a", priority="low") for _ in range(4)]
    return fleet, running


def reserve(fleet, team, gpus, cluster, **more):
    holder = fleet.start(team, gpus, clusters=cluster, **more)
    fleet.wait(1)
    assert fleet.kept == {cluster}
    return holder


def stopped(fleet, names):
    starts = [name for name, _ in fleet.started]
    return [name for name in names if name not in fleet.running or starts.count(name) > 1]


def test_a_borrower_does_not_preempt_to_make_up_the_quota_of_a_reservation():
    fleet, running = short_of_quota(Quota(0, 8, PREEMPTING), fairSharing=True)
    reserve(fleet, "team-0", 4, "b", priority="low")
    assert fleet.start("team-1", 2, priority="low") in fleet.running
    assert stopped(fleet, running) == running[-1:]


def test_a_job_reclaims_only_what_is_lacking_beside_the_quota_that_is_kept():
    fleet = KeptFleet("ab", Quota(4, 0, {"reclaimWithinCohort": "Any"}))
    *running, ending = (fleet.start("team-0", 2, clusters="a") for _ in range(4))
    reserve(fleet, "team-0", 6, "b")
    fleet.end(ending)
    assert fleet.start("team-1", 4) in fleet.running
    assert stopped(fleet, running) == running[-1:]


def test_a_job_takes_the_kept_quota_on_which_its_victim_would_start_again():
    fleet, (ending, *running) = short_of_quota(Quota(0, 8, PREEMPTING), fairSharing=True)
    reserve(fleet, "team-0", 4, "b", priority="low")
    fleet.end(ending)
    assert fleet.start("team-1", 2, priority="low") in fleet.running
    assert stopped(fleet, running) == []


def test_a_preemptor_leaves_the_quota_that_is_kept_from_its_victims_too():
    quota = Quota(0, 8, {"reclaimWithinCohort": "Any"})
    fleet, (ending, *running) = short_of_quota(quota, fairSharing=True)
    holder = reserve(fleet, "team-0", 4, "b")
    fleet.end(ending)
    assert fleet.start("team-1", 2) in fleet.running
    assert stopped(fleet, running) == running[-1:]
    fleet.end(running[0])
    assert holder in fleet.running


def test_a_job_that_is_kept_out_of_a_cluster_preempts_no_one_there():
    fleet = KeptFleet("a", Quota(100, 0, {"withinClusterQueue": "LowerPriority"}))
    running = [fleet.start("team-0", 4, priority="low") for _ in range(2)]
    reserve(fleet, "team-1", 4, "a")
    assert fleet.start("team-0", 2) not in fleet.running
    assert stopped(fleet, running) == []


@pytest.mark.parametrize("is_first", [True, False])
def test_a_preemptor_and_another_head_do_not_count_on_the_same_free_room(is_first):
    fleet = KeptFleet("a", Quota(100, 0, {"withinClusterQueue": "LowerPriority"}))
    victim = fleet.start("team-0", 2, priority="low")
    jobs = [("team-0", 8), ("team-1", 4)]
    first, _ = (fleet.submit(*job) for job in (jobs if is_first else jobs[::-1]))
    fleet.settle()
    assert list(fleet.running) == ([first] if is_first else [victim, first])
    assert len(fleet.started) == 2


@pytest.mark.parametrize("in_one_cycle", [True, False])
def test_two_preemptors_on_one_cluster_stop_one_victim_each(in_one_cycle):
    fleet = KeptFleet("a", Quota(100, 0, {"withinClusterQueue": "LowerPriority"}))
    running = [fleet.start(team, 2, priority="low") for team in ("team-0", "team-1") * 2]
    first = fleet.submit("team-0", 2)
    if not in_one_cycle:
        fleet.dispatcher.settle()  # its victim is told to stop, and no worker has answered
    second = fleet.start("team-1", 2)
    assert {first, second} <= fleet.running.keys()
    assert len(stopped(fleet, running)) == 2


def test_a_job_waits_for_the_room_that_is_left_of_another_s_victim():
    fleet = KeptFleet("a", Quota(100, 0, {"withinClusterQueue": "LowerPriority"}))
    running = [fleet.start(team, 4, priority="low") for team in ("team-0", "team-1")]
    first = fleet.submit("team-0", 2)
    fleet.dispatcher.settle()
    second = fleet.start("team-1", 2)
    assert {first, second} <= fleet.running.keys()
    assert stopped(fleet, running) == running[:1]


def test_a_preemptor_under_a_borrowing_limit_takes_no_quota_before_its_victim_has_stopped():
    quota = Quota(4, 0, {"withinClusterQueue": "LowerPriority"})
    fleet = KeptFleet("ab", quota)
    queue = next(o for o in setup(fleet.teams, quota) if o["kind"] == "ClusterQueue")
    queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = 4
    fleet.configure(queue)
    fleet.start("team-1", 6, clusters="a")
    fleet.start("team-0", 2, clusters="a", priority="low")
    reserve(fleet, "team-0", 8, "a")
    fleet.submit("team-0", 2)
    for _ in range(5):
        fleet.dispatcher.settle()
    account = fleet.dispatcher.world.graph.queues["team-0"].root.account(("gpus", GPU))
    assert account.used == account.subtree
