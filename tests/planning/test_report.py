import pytest

from multikueue.sim.planner.comparison import compare
from multikueue.sim.planner.traces.trace import Trace
from tests.planning.builders import FREE, HOUR, fleet, job, outcome


def test_a_burst_is_measured_until_its_last_job_ends():
    setup = fleet({"a": 4}, {"red": 2, "blue": 2}, prices={"a": 2})
    jobs = [job(0, 1, 4), job(0, 1, 1, "blue")]
    found = outcome(setup, jobs, "fcfs", FREE._replace(startup=HOUR))

    summary = found.summary
    assert (summary.utilisation, summary.useful, summary.lost) == (10 / 16, 5 / 16, 0)
    assert (summary.accelerator_hours, summary.cost) == (10, 20)
    assert {name: w.mean for name, w in summary.by_size.items()} == {"1": 2 * HOUR, "2-4": 0}
    assert {name: w.mean for name, w in summary.by_team.items()} == {"blue": 2 * HOUR, "red": 0}
    assert summary.fairness == (1 + 3) ** 2 / (2 * (1 + 9))
    assert found.series.held == [4] * 100 + [1] * 100
    assert found.series.waiting == [1] * 100 + [0] * 100


def test_a_steady_load_is_measured_from_its_tenth_to_its_last_submission():
    jobs = [*(job(n, 1, 1) for n in range(10)), *(job(100 + n, 1, 3) for n in range(90))]
    summary = outcome(fleet({"a": 4}), jobs).summary
    assert (summary.measured_from, summary.measured_to) == (100 * HOUR, 189 * HOUR)
    assert summary.utilisation == 3 / 4


@pytest.mark.parametrize("later", [1, 1.01, 50])
def test_a_short_trace_is_measured_whole(later):
    summary = outcome(fleet({"a": 8}), [job(0, 1, 1), job(later, 1, 8)]).summary
    assert summary.utilisation == pytest.approx(9 / (8 * (later + 1)))


def test_a_job_larger_than_the_fleet_runs_in_no_ideal_pool():
    summary = outcome(fleet({"a": 8}), [job(0, 10, 16), job(0, 10, 1)]).summary
    assert summary.ideal == summary.utilisation == 1 / 8


def test_an_ideal_pool_wastes_nothing_on_fragments():
    jobs = [job(n / 2, 1, 3) for n in range(100)]
    summary = outcome(fleet({"a": 4}), jobs, "fcfs").summary
    assert (summary.utilisation, summary.ideal) == (3 / 4, 1)


def test_the_p95_is_by_nearest_rank():
    waits = outcome(fleet({"a": 1}), [job(0, 1, 1)] * 40).summary.wait
    assert (waits.jobs, waits.mean, waits.p95) == (40, 19.5 * HOUR, 37 * HOUR)


def test_a_job_ends_at_the_limit_that_it_declares():
    assert outcome(fleet({"a": 1}), [job(0, 5, 1, limit=HOUR)]).summary.accelerator_hours == 1


def test_each_figure_is_averaged_over_the_traces_that_have_it():
    traces = [Trace("one", [job(0, 1, 4)] * 2), Trace("two", [job(0, 1, 1)])]
    told = []
    [found] = compare(
        traces, [fleet({"a": 4})], ["hub"], FREE, lambda *x: told.append(x)
    ).candidates
    assert found.mean.utilisation == pytest.approx((1 + 0.25) / 2)
    assert {name: w.mean for name, w in found.mean.by_size.items()} == {"2-4": HOUR / 2, "1": 0}
    assert told == [(1, 3), (2, 3), (3, 3)]
