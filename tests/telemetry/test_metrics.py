"""What a real Prometheus learns from the hub and from an agent."""

import re

import pytest

from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE
from tests.hub.builders import HIGH, LOW, queue
from tests.hub.launch.test_races import busy_team
from tests.support.waiting import until
from tests.telemetry.prometheus import ALERTS, running_prometheus

MANUAL = ALERTS.parents[1] / "docs/reference/observability.md"


@pytest.fixture(scope="module")
async def prometheus(hub, agent_address, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    async with running_prometheus(folder, hub.kubeconfig, agent_address) as prometheus:
        yield prometheus


async def until_values(prometheus, wanted):
    async def reached():
        assert {query: await prometheus.value(query) for query in wanted} == wanted
        return True

    await until(reached)


async def test_hub_and_agent_count_a_teams_jobs_under_kueues_names(fleet, prometheus):
    preempting = queue(2, preemption={"withinClusterQueue": "LowerPriority"})
    team = await fleet.team(preempting, aks=2)
    first = await team.submit(cpu=1.5, priority=LOW)
    await first.until("Running")
    second = await team.submit(cpu=2, priority=HIGH)
    await second.until("Running")
    await first.until("Waiting")

    def both(values):
        return {
            f'sum({name}{{job="{job}",{where},{more}}})': value
            for job in ("hub", "agent")
            for (name, where, more), value in values.items()
        }

    ours, local = f'cluster_queue="{team.name}"', f'namespace="{team.name}",name="main"'
    await until_values(
        prometheus,
        both(
            {
                ("kueue_cluster_queue_nominal_quota", ours, 'resource="cpu"'): 2,
                ("kueue_cluster_queue_borrowing_limit", ours, ""): float("inf"),
                ("kueue_cluster_queue_resource_usage", ours, 'flavor="general"'): 2,
                ("kueue_cluster_queue_status", ours, 'status="active"'): 1,
                ("kueue_admitted_active_workloads", ours, ""): 1,
                ("kueue_admitted_workloads_total", ours, f'priority_class="{HIGH}"'): 1,
                ("kueue_quota_reserved_workloads_total", ours, ""): 2,
                ("kueue_admission_wait_time_seconds_count", ours, ""): 2,
                ("kueue_evicted_workloads_total", ours, f'priority_class="{LOW}"'): 1,
                ("kueue_local_queue_resource_reservation", local, ""): 2,
                ("kueue_local_queue_admitted_workloads_total", local, ""): 2,
            }
        )
        | {
            f'kueue_pending_workloads{{job="hub",{ours},status="inadmissible"}}': 1,
            f'kueue_local_queue_pending_workloads{{job="hub",{local},status="active"}}': 0,
            f'kueue_evicted_workloads_total{{job="hub",{ours},reason="Preempted"}}': 1,
            f'multikueue_workloads_dispatched_total{{{ours},cluster="aks"}}': 2,
            'multikueue_worker_up{cluster="aks"}': 1,
            'count(multikueue_attempts_ended_total{cluster="aks",cause="PodsNotStarted"})': 1,
            'multikueue_worker_jobs{cluster="aks"}': 1,
            "sum(multikueue_leader)": 2,
        },
    )

    await second.finish()
    await first.until("Running")
    await until_values(prometheus, both({("kueue_finished_workloads_total", ours, ""): 1}))
    await first.delete()
    await fleet.hub.client.delete(LOCAL_QUEUE.path(team.name, "main"))
    await fleet.hub.client.delete(CLUSTER_QUEUE.path(name=team.name))
    left = f'{{__name__=~"kueue.*",job="hub",{ours}}} or {{job="hub",{local}}}'
    await until_values(prometheus, {f"absent({left})": 1})


async def test_accelerator_hours_grow_while_a_job_runs_and_stop_with_it(fleet, prometheus):
    team = await fleet.team(queue(gpus={"a100-40gb": 2}), aks=queue(gpus={"nd-a100": 2}))
    job = await team.submit(gpus=2)
    hours = f'multikueue_accelerator_hours_total{{namespace="{team.name}",flavor="a100-40gb"}}'
    early = await until(lambda: prometheus.value(hours))

    async def has_grown():
        return await prometheus.value(hours) > early

    await until(has_grown)
    await job.finish()
    ends = {stage["name"]: stage["end"] for stage in (await job.trace())["stages"]}
    finished = f'kueue_finished_workloads_total{{job="hub",cluster_queue="{team.name}"}}'
    await until_values(prometheus, {finished: 1})
    await until_values(prometheus, {f"changes({hours}[2s])": 0})
    # The meter runs from commit to commit, and the stages from sight to sight.
    held = await prometheus.value(hours) * 3600 / 2
    assert held == pytest.approx(ends["run"] - ends["admit"], rel=0.25, abs=0.5)


async def test_withdrawals_and_wrong_predictions_are_counted(fleet, prometheus):
    team = await busy_team(fleet, "aks")
    racing = await team.submit()
    await racing.until_tickets("aks")
    await racing.delete()
    refusing = await fleet.team(aks=1)
    await refusing.submit_locally("aks", "taken", marks={"kueue.x-k8s.io/queue-name": None})
    await refusing.submit("taken")
    await until_values(
        prometheus,
        {
            'multikueue_withdrawals_total{cluster="aks",kind="ticket"} >= bool 1': 1,
            'multikueue_predictions_total{cluster="aks",outcome="wrong"} >= bool 1': 1,
        },
    )


async def test_an_alert_is_raised_for_jobs_in_a_queue_that_admits_nothing(fleet, prometheus):
    team = await fleet.team(queue(1, stopPolicy="Hold"), wait=False)
    await team.submit()
    alert = f'ALERTS{{alertname="MultikueueQueueIsInactive",cluster_queue="{team.name}"}}'
    await until_values(prometheus, {alert: 1, "count(ALERTS)": 1})
    [group] = (await prometheus.get("rules"))["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}


async def test_the_manual_lists_each_metric_and_the_alerts_use_no_other(fleet, prometheus):
    async def names():
        found = await prometheus.get("metadata")
        return {name for name in found if name.startswith(("kueue_", "multikueue_"))}

    served, manual = await until(names), MANUAL.read_text()
    for name in served:
        short = re.sub(r"^(multikueue|kueue(_local_queue|_cluster_queue)?)_", "", name)
        assert f"`{short}`" in manual or f"`{name}`" in manual, name
    used = re.findall(r"\b(?:multi)?kueue_\w+", ALERTS.read_text())
    assert {name.removesuffix("_bucket") for name in used} <= served
