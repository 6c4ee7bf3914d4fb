"""Each dispatcher on cases that are small enough to work out by hand, and on random ones."""

import random

import pytest

from multikueue.sim.planner.ledger import Assumptions
from multikueue.sim.planner.replay import DISPATCHERS, play
from multikueue.sim.planner.traces.trace import Trace
from tests.planning.builders import FREE, HOUR, ON_REQUEST, PREEMPTS, fleet, job, outcome, stints

every_dispatcher = pytest.mark.parametrize("dispatcher", DISPATCHERS)


@pytest.mark.parametrize(("dispatcher", "start"), [("fcfs", 3), ("hub", 1), ("all-at-once", 1)])
def test_only_fcfs_keeps_a_small_job_behind_a_large_one(dispatcher, start):
    jobs = [job(0, 2, 4), job(0.5, 1, 8), job(1, 0.5, 1)]
    ran = stints(fleet({"a": 8}, reserveAfter="1d"), jobs, dispatcher)
    assert ran == [[("a", 0, 2)], [("a", 2, 3)], [("a", start, start + 0.5)]]


def test_fcfs_takes_the_cluster_that_a_job_fills_best():
    ran = stints(fleet({"a": 8, "b": 2}), [job(0, 1, 2), job(0, 1, 8)], "fcfs")
    assert ran == [[("b", 0, 1)], [("a", 0, 1)]]


def test_a_static_team_waits_for_its_own_cluster_unless_that_is_too_small():
    setup = fleet({"small": 4, "big": 8}, {"red": 8, "blue": 4})
    jobs = [job(0, 5, 8), job(6, 1, 4, "blue"), job(6, 1, 4, "blue"), job(9, 1, 8, "blue")]
    assert stints(setup, jobs, "static") == [
        [("big", 0, 5)],
        [("small", 6, 7)],
        [("small", 7, 8)],
        [("big", 9, 10)],
    ]


@pytest.mark.parametrize(("dispatcher", "start"), [("all-at-once", 0), ("incremental", 0.08)])
def test_incremental_reaches_the_fourth_worker_five_minutes_later(dispatcher, start):
    [[ran]] = stints(fleet({"a": 1, "b": 1, "c": 1, "d": 8}), [job(0, 1, 8)], dispatcher)
    assert ran == ("d", start, start + 1)


@pytest.mark.parametrize(("dispatcher", "start"), [("all-at-once", 2), ("hub", 1)])
def test_a_manager_holds_quota_for_a_job_that_no_worker_has_room_for(dispatcher, start):
    jobs = [job(0, 2, 3), job(0, 3, 3), job(0.5, 1, 2), job(1, 1, 1)]
    ran = stints(fleet({"a": 4, "b": 4}, reserveAfter="1d"), jobs, dispatcher)
    assert ran[3] == [("a", start, start + 1)]


@pytest.mark.parametrize("dispatcher", ["hub", "all-at-once", "incremental"])
@pytest.mark.parametrize("where", [{"hub": PREEMPTS}, {"on": {"a": PREEMPTS}}])
def test_a_preempted_job_goes_on_from_its_checkpoint(dispatcher, where):
    setup = fleet({"a": 4}, {"red": 4 if "hub" in where else 8}, **where)
    jobs = [job(0, 4, 4), job(1.5, 1, 4, priority_class="high")]
    model = Assumptions(startup=HOUR / 4, shutdown=HOUR / 2, checkpoint=HOUR, provisioning=0)

    assert stints(setup, jobs, dispatcher, model) == [
        [("a", 0, 2), ("a", 3.25, 6.5)],
        [("a", 2, 3.25)],
    ]
    summary = outcome(setup, jobs, dispatcher, model).summary
    assert (summary.preemptions, summary.lost) == (1, pytest.approx(1 / 6.5))
    assert (summary.wait.mean, summary.wait.p95) == (0.875 * HOUR, 1.25 * HOUR)


@every_dispatcher
def test_nodes_on_request_come_late_and_are_paid_for_but_are_not_capacity(dispatcher):
    setup = fleet({"a": 1, "cloud": 8}, on={"cloud": ON_REQUEST}, prices={"cloud": 3})
    jobs, model = [job(0, 2, 8)], FREE._replace(provisioning=HOUR / 2)

    assert stints(setup, jobs, dispatcher, model) == [[("cloud", 0.5, 2.5)]]
    summary = outcome(setup, jobs, dispatcher, model).summary
    assert (summary.accelerators, summary.utilisation, summary.cost) == (1, 0, 48)


@every_dispatcher
def test_a_job_gets_only_the_accelerators_and_clusters_that_it_names(dispatcher):
    setup = fleet({"a": 4, "b": 4}, models={"a": "l4", "b": "h100"})
    jobs = [job(0, 1, 1, accelerators=("h100",)), job(0, 1, 1, clusters=("b",))]
    assert stints(setup, jobs, dispatcher) == [[("b", 0, 1)]] * 2


@every_dispatcher
def test_a_job_that_could_never_run_blocks_nobody_and_is_reported(dispatcher):
    found = outcome(fleet({"a": 4, "b": 4}), [job(0, 1, 8), job(1, 1, 4)], dispatcher)
    assert (found.summary.unfinished, found.summary.wait.mean) == (1, 0)
    assert found.why_unfinished.startswith("test: no cluster c")


@every_dispatcher
@pytest.mark.parametrize("seed", range(4))
def test_all_work_is_done_once_and_no_cluster_is_overfilled(dispatcher, seed):
    dice, sizes = random.Random(seed), {"a": 4, "b": 8, "c": 6, "d": 8}
    setup = fleet(
        sizes,
        {"red": 14, "blue": 12},
        hub={"preemption": PREEMPTS["preemption"] | {"reclaimWithinCohort": "Any"}},
        on={"b": PREEMPTS, "d": ON_REQUEST | PREEMPTS},
        fairSharing=seed % 2 == 1,
        makeWayFor=8 if seed > 1 else None,
    )
    jobs = [
        job(
            dice.uniform(0, 8),
            dice.uniform(0.1, 3),
            dice.choice((1, 1, 2, 4, 8)),
            dice.choice(("red", "blue")),
            priority_class=dice.choice(("", "", "high")),
        )
        for _ in range(40)
    ]
    stage, _ = play(Trace("test", jobs), setup, dispatcher, Assumptions(60, 30, 1800, 600))

    held = [(stint, task.job.size) for task in stage.ledger.tasks for stint in task.stints]
    for each, _ in held:
        there = ((s, size) for s, size in held if s.site.cluster == each.site.cluster)
        busy = sum(size for s, size in there if s.start <= each.start < s.end)
        assert busy <= sizes[each.site.cluster]
    for task in stage.ledger.tasks:
        assert task.is_finished
        assert sum(stint.kept for stint in task.stints) == pytest.approx(task.job.duration)
        times = [task.submitted, *(at for s in task.stints for at in (s.start, s.end))]
        assert times == sorted(times)
