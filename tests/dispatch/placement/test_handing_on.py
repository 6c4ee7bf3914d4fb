"""A cluster that nearly has room is kept for a large job, and at what cost. Times are in hours."""

from itertools import pairwise

import pytest

from tests.dispatch.instant_fleet import Quota
from tests.dispatch.placement.kept_fleet import KeptFleet
from tests.planning.builders import fleet, job, stints

RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}
TEAMS = {"red": 1, "blue": 4, "green": 3}
START = 2
ON_A, ON_B = {"clusters": ("a",)}, {"clusters": ("b",)}


def starts(jobs, teams=None, workers=None, **more):
    """After a drain of `a`, so that it has a rest from those. Times count from then."""
    drain = [job(0, 1, 1, **ON_A), job(0, 1, 8, **ON_A)]
    later = [job(START + at, *rest, **also) for (at, *rest), also in map(_split, jobs)]
    setup = fleet(workers or {"a": 8}, teams, reserveShare=0.001, **more)
    return [ran[0][1] - START for ran in stints(setup, drain + later)[len(drain) :]]


def _split(fields):
    return (fields[:-1], fields[-1]) if isinstance(fields[-1], dict) else (fields, {})


def test_a_large_borrower_has_the_cluster_that_another_has_left():
    assert starts([(0, 2, 8), (0.5, 1, 8), (1, 9, 1, "blue")], TEAMS) == [0, 2, 3]


@pytest.mark.parametrize(("staying", "expected"), [(2, [3, 4]), (3, [10, 1])])
def test_a_cluster_is_kept_once_three_quarters_of_the_room_is_free(staying, expected):
    jobs = [(0, 3, staying), (0, 1, 8 - staying), (0.5, 1, 8), (0.75, 9, 1)]
    assert starts(jobs)[2:] == expected


@pytest.mark.parametrize(
    ("other", "settings"),
    [
        ((1, 9, 1, "blue", {"priority_class": "high"}), {}),
        ((0.25, 9, 1, "blue"), {}),
        ((1, 9, 1, "blue"), {"ownQuotaDelay": "0s"}),
        ((1, 9, 1, "blue"), {"fairSharing": True}),
    ],
    ids=["higher priority", "older", "no delay", "fair sharing"],
)
def test_some_jobs_still_go_before_a_large_borrower(other, settings):
    jobs = sorted([(0, 2, 8, {"priority_class": "high"}), (0.5, 1, 8), other], key=lambda j: j[0])
    assert starts(jobs, TEAMS, **settings)[jobs.index(other)] == 2


def test_a_queue_that_may_reclaim_its_quota_never_gives_way_to_a_borrower():
    jobs = [(0, 2, 8, "green"), (0.5, 1, 8), (1, 9, 1, "blue")]
    assert starts(jobs, TEAMS | {"green": 8}, hub=RECLAIMS)[-1] == 2


def test_a_job_within_its_quota_does_not_give_way_to_a_borrower_of_its_own_size():
    jobs = [(0, 2, 8), (0.5, 1, 8), (1, 1, 8, "blue")]
    assert starts(jobs, {"red": 1, "blue": 8}) == [0, 3, 2]


def test_a_job_within_its_quota_gives_way_to_a_stream_of_borrowers_only_for_a_while():
    stream = [(0, 1, 8)] * 12
    assert starts([*stream, *[(0.5, 1, 1, "blue")] * 3], TEAMS)[-3:] == [5, 5, 5]


def test_a_job_within_its_quota_takes_kept_room_when_its_delay_ends():
    jobs = [(0, 9, 2), (0, 1, 6), (0.5, 1, 8), (0.75, 1, 1, "blue")]
    assert starts(jobs, TEAMS)[-1] == 4.75


def test_a_job_within_its_quota_waits_out_no_drain_for_a_team_that_borrows():
    jobs = [job(0, 30, 5), job(0.5, 1, 4), job(1, 1, 1, "blue")]
    assert stints(fleet({"a": 8}, {"red": 4, "blue": 4}), jobs)[-1] == [("a", 5, 6)]


def test_the_delay_counts_from_when_the_team_had_quota_for_the_job():
    jobs = [(0, 20, 2), (0, 3, 6, "blue"), (0.5, 1, 8), (0.75, 1, 1, "blue")]
    assert starts(jobs, TEAMS)[-1] == 7


def test_a_job_within_its_quota_goes_at_once_to_another_cluster_that_has_room():
    jobs = [(0, 9, 2, ON_A), (0, 1, 6, ON_A), (0.5, 1, 8), (2, 1, 1, "blue")]
    assert starts(jobs, TEAMS | {"red": 2}, {"a": 8, "b": 1})[-1] == 2


def test_a_cluster_is_let_go_once_a_job_that_may_pass_has_taken_the_room():
    jobs = [(0, 9, 2), (0, 1, 6), (0.5, 1, 8), (0.75, 1, 1), (2, 9, 3, {"priority_class": "high"})]
    assert starts(jobs)[3:] == [2, 2]


def test_a_cluster_is_let_go_if_the_last_job_there_does_not_end():
    assert starts([(0, 99, 2), (0, 1, 6), (0.5, 1, 8), (0.75, 1, 1), (15, 1, 1)])[3:] == [13, 15]


def test_a_job_that_never_ends_keeps_its_cluster_idle_ever_more_seldom():
    hours = range(1, 90)
    jobs = [(0, 91, 2), (0, 1, 6), (0.5, 1, 8), *((hour - 0.25, 0.5, 1) for hour in hours)]
    ran = sorted(starts(jobs)[3:])
    idle = [(round(a), round(b)) for a, b in pairwise(ran) if b - a > 2]
    assert idle == [(25, 37), (61, 73)]


def test_no_cluster_is_kept_for_a_job_that_lacks_quota_as_well():
    jobs = [(0, 9, 4, ON_B), (0, 1, 6), (0.5, 1, 8), (0.75, 1, 6)]
    assert starts(jobs, {"red": 11}, {"a": 8, "b": 4})[-1] == 1


@pytest.mark.parametrize(
    "on_b",
    [
        [job(0, 1000, 2, **ON_B)],
        [job(0, 6, 2, **ON_B), job(3.5, 99, 6, priority_class="high", **ON_B)],
    ],
    ids=["the last job there never ends", "another takes the room"],
)
def test_a_job_does_not_lose_its_drain_for_a_cluster_that_may_never_have_room(on_b):
    stream = [job(1 + n / 4, 2.3 + n % 7 * 0.37, 1, **ON_A) for n in range(100)]
    large = job(0.5, 1, 8)
    jobs = [job(0, 5, 4, **ON_A), job(0, 3, 6, **ON_B), *on_b, large, *stream]
    jobs.sort(key=lambda each: each.at)
    assert stints(fleet({"a": 8, "b": 8}), jobs)[jobs.index(large)] == [("a", 5, 6)]


def test_the_delay_need_not_begin_before_room_is_kept_but_begins_no_later():
    jobs = [(0, 30, 2, ON_A), (0, 4.5, 6, ON_A), (0, 1, 4, "blue", ON_B), (0.5, 1, 8, ON_A)]
    teams = TEAMS | {"red": 5}
    assert starts([*jobs, (0.75, 1, 1, "blue", ON_A)], teams, {"a": 8, "b": 4})[-1] <= 4.5 + 4


@pytest.mark.parametrize(("queues", "expected"), [({}, 6), ({"hub": RECLAIMS}, 2)])
def test_a_holder_counts_as_a_borrower_once_its_team_has_used_its_quota(queues, expected):
    urgent = job(1, 100, 8, priority_class="high", **ON_B)
    jobs = [job(0, 100, 1, "blue", **ON_A), job(0.5, 1, 8, **ON_A), urgent]
    setup = fleet({"a": 8, "b": 8}, {"red": 8, "blue": 8}, **queues)
    assert stints(setup, [*jobs, job(2, 1, 1, "blue", **ON_A)])[-1][0][1] == expected


def test_a_job_that_waited_for_a_holder_with_quota_goes_once_that_must_borrow():
    urgent = job(9, 100, 8, priority_class="high", **ON_B)
    jobs = [job(0, 100, 1, "blue", **ON_A), job(0.5, 1, 8, **ON_A), job(2, 1, 1, "blue", **ON_A)]
    setup = fleet({"a": 8, "b": 8}, {"red": 8, "blue": 8})
    assert stints(setup, [*jobs, urgent])[2] == [("a", 9, 10)]


@pytest.mark.parametrize("quota", [Quota(100, 0), Quota(8)], ids=["no room", "another's quota"])
def test_a_job_is_not_told_of_kept_room_that_it_could_not_use(quota):
    hub = KeptFleet(["a", "b"], quota)
    hub.start("team-0", 2, clusters="a")
    hub.start("team-0", 8, clusters="a")
    hub.wait(1)
    assert hub.kept == {"a"}
    hub.start("team-1", 8, clusters="b")
    pinned = hub.start("team-1", clusters="b")
    assert pinned not in hub.running and "kept" not in hub.reason(pinned)


def test_a_job_is_told_for_whom_it_waits_and_for_how_long_at_most():
    hub = KeptFleet(["a"], Quota(4, 0))
    hub.start("team-0", 2)
    large = hub.start("team-0", 8)
    hub.wait(1)
    small = hub.start("team-1")
    assert f"room on a is kept for job {large}" in hub.reason(small)
    assert "gives way to a borrower for at most 4h" in hub.reason(small)


def test_a_job_is_told_which_cluster_is_kept_for_it():
    fleet = KeptFleet("ab")
    [holder] = fleet.keep("b")
    found = fleet.dispatcher.explainer.explain(fleet.dispatcher.world.jobs[holder])
    assert found.summary.reason.startswith("room that comes free on b is kept for it; cluster b:")


def test_no_cluster_is_kept_for_a_job_that_a_strict_head_has_passed():
    head = {"priority_class": "high", "clusters": ("b",)}
    jobs = [(0, 20, 1, ON_B), (0, 2, 8), (0.5, 1, 8), (1, 1, 1, head)]
    teams, strict = {"red": 10, "blue": 4}, {"queueingStrategy": "StrictFIFO"}
    assert starts([*jobs, (1.5, 1, 1, "blue")], teams, {"a": 8, "b": 1}, hub=strict)[-1] == 2
