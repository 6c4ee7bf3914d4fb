"""What a reservation and `makeWayFor` cost the other jobs. Times are in hours."""

import pytest

from tests.planning.builders import FREE, HOUR, fleet, job, stints

RECLAIMS = {"preemption": {"reclaimWithinCohort": "Any"}}


def test_a_reservation_leaves_other_clusters_the_quota_that_its_own_will_free():
    jobs = [job(0, 5, 6), job(0.5, 1, 8), job(1, 1, 4)]
    assert stints(fleet({"a": 8, "b": 4}), jobs)[1:] == [[("a", 5, 6)], [("b", 1, 2)]]


def test_a_reservation_still_keeps_the_quota_that_its_cluster_will_not_free():
    jobs = [job(0, 5, 6), job(0.5, 1, 8), job(1, 9, 4)]
    assert stints(fleet({"a": 8, "b": 4}, {"red": 10}), jobs)[1:] == [[("a", 5, 6)], [("a", 6, 15)]]


def test_small_jobs_make_way_on_the_one_cluster_where_the_least_is_taken():
    jobs = [job(0, 4, 7), job(0, 4, 2), job(0, 4, 1, clusters=("b",)), job(1, 1, 8)]
    ran = stints(fleet({"a": 8, "b": 9}, makeWayFor=8), jobs, "hub", FREE._replace(checkpoint=HOUR))
    assert ran == [[("a", 0, 4)], [("b", 0, 1), ("b", 2, 5)], [("b", 0, 4)], [("b", 1, 2)]]


@pytest.mark.parametrize(
    ("setup", "first"),
    [
        (fleet({"a": 8}, {"red": 4, "blue": 4}), job(0, 4, 4)),
        (fleet({"a": 8}, {"red": 4, "blue": 4}, makeWayFor=4), job(0, 4, 4)),
        (fleet({"a": 8}, {"red": 4, "blue": 4}, makeWayFor=8), job(0, 4, 4, priority_class="high")),
        (fleet({"a": 8}, {"red": 4, "blue": 4}, makeWayFor=8, hub=RECLAIMS), job(0, 4, 4)),
    ],
    ids=["by default", "if large itself", "if its priority is higher", "on quota that is promised"],
)
def test_a_job_does_not_make_way(setup, first):
    assert stints(setup, [first, job(1, 1, 8, "blue")]) == [[("a", 0, 4)], [("a", 4, 5)]]


def test_a_job_makes_way_three_times_at_most():
    jobs = [job(0, 5, 1), *(job(at, 1, 8) for at in (1, 3, 5, 7))]
    small, *_, last = stints(fleet({"a": 8}, makeWayFor=8), jobs)
    assert (small, last) == ([("a", 0, 1), ("a", 2, 3), ("a", 4, 5), ("a", 6, 11)], [("a", 11, 12)])


def test_a_job_that_would_make_way_may_use_the_room_that_is_kept():
    jobs = [job(0, 4, 8), job(0.5, 1, 12), job(1, 9, 2)]
    _, large, small = stints(fleet({"a": 12}, makeWayFor=8), jobs)
    assert (large, small) == ([("a", 4, 5)], [("a", 1, 4), ("a", 5, 14)])


def test_a_large_job_waits_as_long_as_it_is_told_before_others_make_way():
    setup = fleet({"a": 8}, makeWayFor=8, makeWayAfter="2h")
    assert stints(setup, [job(0, 5, 1), job(1, 1, 8)])[1] == [("a", 3, 4)]


@pytest.mark.parametrize(("share", "start"), [(1, 9), (0.5, 6.5)])
def test_a_cluster_that_was_kept_has_a_rest_from_reservations(share, start):
    first, second = [job(0, 4, 6), job(0, 1, 8)], [job(5, 3, 6), job(5.5, 1, 8)]
    ran = stints(fleet({"a": 8}, reserveShare=share), [*first, *second, job(6.5, 9, 2)])
    assert ran[-1][0][1] == start


def test_a_job_that_was_passed_during_the_rest_has_its_reservation_after_it():
    first, second = [job(0, 4, 6), job(0, 1, 8)], [job(5, 5, 6), job(5.5, 1, 8)]
    ran = stints(fleet({"a": 8}, reserveShare=0.5), [*first, *second, job(9, 9, 2)])
    assert ran[-2:] == [[("a", 10, 11)], [("a", 11, 20)]]
