"""`multikueue trace` with no job named."""

import json
import random

import pytest

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.dispatch.reports.latency import DISPATCH, Sample, latency_of
from multikueue.model.errors import ApiError
from tests.support.commands import multikueue
from tests.support.waiting import until

LATENCY = FLEET.path("", FLEET_NAME, "latency")


@pytest.mark.long
async def test_the_figures_are_those_of_the_jobs_traces_also_under_a_new_leader(fleet):
    team = await fleet.team(aks=3)
    jobs, took = [await team.submit() for _ in range(3)], []
    for job in jobs:
        await job.finish()
        ends = {stage["name"]: stage["end"] for stage in (await job.trace())["stages"]}
        took.append(ends["admit"] - ends["queue"])
    trace = "trace", "-n", team.name, "--kubeconfig", fleet.hub.kubeconfig

    def dispatch(report):
        rows = [row for row in report["stages"] if row["stage"] == DISPATCH]
        return [(row["cluster"], row["count"], row["p50"], row["p99"]) for row in rows]

    wanted = [(cluster, 3, sorted(took)[1], max(took)) for cluster in ("", "aks")]
    assert dispatch(json.loads((await multikueue(*trace, "-o", "json"))[1])) == wanted

    await fleet.hub.process.stop()
    await fleet.hub.process.start()

    async def recalled():
        return dispatch(await fleet.hub.client.get(LATENCY, {"namespace": team.name})) == wanted

    await until(recalled)
    rows = [line.split()[:3] for line in (await multikueue(*trace))[1].splitlines()]
    assert rows[0] == ["STAGE", "CLUSTER", "JOBS"] and [DISPATCH, "(all)", "3"] in rows


async def test_a_period_that_is_no_duration_is_refused(hub):
    with pytest.raises(ApiError, match="since: 'yesterday' is not a duration"):
        await hub.client.get(LATENCY, {"since": "yesterday"})


@pytest.mark.parametrize("seed", range(20))
def test_a_percentile_is_the_least_time_that_covers_its_share_of_the_period(seed):
    draw = random.Random(seed)
    samples = [
        Sample(
            draw.uniform(0, 200), DISPATCH, draw.choice("ab"), ("ns", "job"), draw.expovariate(1)
        )
        for _ in range(draw.randint(20, 300))
    ]
    report, recent = latency_of(samples, 200, 100), [s for s in samples if s.end >= 100]
    assert sum(point.count for point in report.series) == len(recent)
    for row in report.stages:
        times = [s.seconds for s in recent if row.cluster in ("", s.cluster)]
        assert row.count == len(times)
        for share, value in ((50, row.p50), (90, row.p90), (99, row.p99)):
            below, within = sum(t < value for t in times), sum(t <= value for t in times)
            assert below * 100 < share * len(times) <= within * 100
