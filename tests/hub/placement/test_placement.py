"""Which worker a job goes to, and when."""

import pytest

from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.objects import labels_of
from multikueue.model.resources import JOB, LOCAL_QUEUE, POD, WORKLOAD
from tests.hub.builders import HIGH, LOW, queue
from tests.hub.checked_fleet import HUB
from tests.hub.submitted import states
from tests.support.waiting import until

STRATEGIES = ("BestEffortFIFO", "StrictFIFO")


async def accelerator_team(fleet):
    return await fleet.team(
        queue(gpus={"a100-40gb": 8, "a100-80gb": 8, "h100": 12}, tpus={"tpu-v6e": 8}),
        onprem=queue(gpus={"dgx-a100": 8, "dgx-h100": 4}),
        gke=queue(gpus={"a3-high": 8}, tpus={"trillium-2x4": 8}),
        aks=queue(gpus={"nd-a100": 8}),
    )


async def where(job):
    summary = await job.until("Running")
    return summary["cluster"], *summary["flavors"]


async def test_a_job_goes_to_the_one_worker_that_can_admit_it_and_to_no_other(fleet):
    team = await fleet.team(onprem=1, gke=2, aks=4)
    job = await team.submit("train", cpu=3)
    await job.until("Running", on="aks")
    assert await team.held(JOB) == [("aks", "Job", "train")]

    cluster, [pod] = await job.running_pods()
    env = {each["name"]: each["value"] for each in pod["spec"]["containers"][0]["env"]}
    assert (cluster, env) == ("aks", {"MULTIKUEUE_ATTEMPT": "1", "MULTIKUEUE_CLUSTER": "aks"})
    await job.finish()
    assert await job.attempts() == [("aks", "Succeeded")]


async def test_workers_that_all_have_room_fill_in_the_listed_order(own_fleet, workers):
    order = ["aks", "onprem", "gke"]
    fleet = await own_fleet(kubeconfigs={name: workers[name].kubeconfig for name in order})
    team = await fleet.team(onprem=1, gke=1, aks=1)
    jobs = [await team.submit() for _ in order]
    assert [(await job.until("Running"))["cluster"] for job in jobs] == order


async def test_a_burst_is_spread_by_capacity_with_one_copy_for_each_job(fleet):
    team = await fleet.team(onprem=1, gke=2, aks=3)
    jobs = [await team.submit() for _ in range(6)]
    clusters = [(await job.until("Running"))["cluster"] for job in jobs]
    assert sorted(clusters) == ["aks"] * 3 + ["gke"] * 2 + ["onprem"]
    assert [len(await job.attempts()) for job in jobs] == [1] * 6


async def test_a_job_that_names_its_clusters_waits_for_them_while_others_are_idle(fleet):
    team = await fleet.team(onprem=4, aks=1)
    first, second = [await team.submit(clusters="aks") for _ in range(2)]
    await first.until("Running", on="aks")
    await second.until("Waiting", saying="cluster aks")
    await first.finish()
    await second.until("Running", on="aks")


async def test_gpus_and_tpus_are_matched_by_accelerator_whatever_each_cloud_calls_them(fleet):
    team = await accelerator_team(fleet)
    constraints = {
        ("aks", "a100-40gb"): {"gpus": 8, "accelerators": "a100-40gb"},
        ("onprem", "a100-80gb"): {"gpus": 8, "accelerators": "a100-80gb"},
        ("gke", "h100"): {"gpus": 8, "accelerators": "h100"},
        ("onprem", "h100"): {"gpus": 4, "accelerators": "h100"},
        ("gke", "tpu-v6e"): {"tpus": 4, "parallelism": 2},
    }
    jobs = [await team.submit(**wish) for wish in constraints.values()]
    assert [await where(job) for job in jobs] == list(constraints)

    nodes = [(await job.running_pods())[1][0]["spec"]["nodeName"] for job in jobs]
    pools = ["nd-a100", "dgx-a100", "a3-high", "dgx-h100", "trillium"]
    assert all(pool in node for pool, node in zip(pools, nodes, strict=True)), nodes


async def test_a_job_with_one_clouds_selector_goes_only_to_that_cloud(fleet):
    team = await accelerator_team(fleet)
    pod = {"nodeSelector": {"cloud.google.com/gke-accelerator": "nvidia-h100-80gb"}}
    first, second = await team.submit(gpus=8, pod=pod), await team.submit(gpus=1, pod=pod)
    assert await where(first) == ("gke", "h100")
    await second.until("Waiting", saying="cluster gke")
    verdicts = {name: verdict for name, (verdict, _) in (await second.verdicts()).items()}
    assert verdicts == {"onprem": "Never", "gke": "Full", "aks": "Never"}


async def test_a_worker_is_held_to_the_flavor_in_which_the_hub_has_quota(fleet):
    team = await fleet.team(
        queue(gpus={"a100-80gb": 0, "h100": 2}), onprem=queue(gpus={"dgx-a100": 8, "dgx-h100": 8})
    )
    job = await team.submit(gpus=2)
    assert await where(job) == ("onprem", "h100")
    assert "dgx-h100" in (await job.running_pods())[1][0]["spec"]["nodeName"]


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_jobs_wait_at_the_hub_without_a_copy_and_start_by_priority_then_age(fleet, strategy):
    team = await fleet.team(queue(100, queueingStrategy=strategy), gke=1)
    running = await team.submit("first")
    await running.until("Running")
    low, old = await team.submit("low", priority=LOW), await team.submit("old")
    high, young = await team.submit("high", priority=HIGH), await team.submit("young")
    line = [high, old, young, low]
    assert [(await job.explain())["place"] for job in line] == [1, 2, 3, 4]

    while line:
        assert await states(*line) == ["Waiting"] * len(line)
        assert [await job.copies() for job in line] == [{}] * len(line)
        await running.finish()
        running = line.pop(0)
        await running.until("Running")


async def test_under_best_effort_a_small_job_passes_a_large_one_that_must_wait(fleet):
    team = await fleet.team(gke=3)
    await (await team.submit(cpu=2)).until("Running")
    large, small = await team.submit(cpu=3), await team.submit(cpu=1)
    await small.until("Running")
    await large.until("Waiting", saying="needs 3 cpu")


async def test_under_strict_fifo_a_small_job_waits_behind_a_large_one(fleet):
    team = await fleet.team(queue(100, queueingStrategy="StrictFIFO"), gke=3)
    first = await team.submit(cpu=2)
    await first.until("Running")
    large, small = await team.submit(cpu=3), await team.submit(cpu=1)
    await small.until("Waiting", saying="waiting behind 1")
    await first.finish()
    await large.until("Running")
    assert await small.attempts() == []
    await large.finish()
    await small.until("Running")


@pytest.mark.parametrize("strategy", STRATEGIES)
async def test_a_job_that_fits_the_fleet_but_no_worker_says_so_and_blocks_nobody(fleet, strategy):
    team = await fleet.team(queue(6, queueingStrategy=strategy), onprem=2, gke=4)
    wide, huge = await team.submit(cpu=5, priority=HIGH), await team.submit(cpu=7, priority=HIGH)
    await (await team.submit()).until("Running")

    for job, words in ((wide, "no cluster can run it"), (huge, "allows at most 6")):
        await job.until("Waiting", saying=words)
        reserved = find_condition(await job.workload(), "QuotaReserved")
        assert reserved["status"] == "False" and words in reserved["message"]
        assert await job.copies() == {}
    verdicts = await wide.verdicts()
    assert {verdict for verdict, _ in verdicts.values()} == {"Never"}
    assert "allows at most 4" in verdicts["gke"][1]
    assert "LocalQueue" in verdicts["aks"][1]

    await team.edit_queue("gke", 6)
    await wide.until("Running", on="gke")


async def test_a_job_in_no_such_queue_says_so_and_runs_once_the_queue_exists(fleet):
    team = await fleet.team(gke=4)
    lost = await team.submit(marks={labels.QUEUE_NAME: "later"})
    await (await team.submit()).until("Running")
    reason = (await lost.until("Waiting", saying="later"))["reason"]
    reserved = find_condition(await lost.workload(), "QuotaReserved")
    assert (reserved["reason"], reserved["message"]) == ("Inadmissible", reason)

    for server in (HUB, "gke"):
        spec = {"clusterQueue": team.name}
        await fleet.create(server, LOCAL_QUEUE, "later", spec, namespace=team.name)
    await lost.until("Running")
    assert labels_of((await lost.copies())["gke"])[labels.QUEUE_NAME] == "later"


async def test_a_job_with_no_such_priority_class_says_so_and_gets_no_copy(fleet):
    team = await fleet.team(gke=4)
    job = await team.submit(priority="no-such-class")
    await job.until("Waiting", saying="no-such-class")
    assert await team.held(JOB, WORKLOAD) == []


async def test_room_that_a_local_job_holds_is_waited_for_at_the_hub(fleet):
    team = await fleet.team(gke=2)
    await team.submit_locally("gke", "local", cpu=2)
    await until(lambda: team.held(POD))
    job = await team.submit()
    await job.until("Waiting", saying="cluster gke")
    await fleet.clients["gke"].delete(JOB.path(team.name, "local"))
    await job.until("Running")
    assert await job.attempts() == [("gke", "Running")]
