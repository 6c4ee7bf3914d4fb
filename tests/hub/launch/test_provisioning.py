"""Races for nodes that a cloud must provision first."""

from multikueue.model import labels
from multikueue.model.objects import key_of, labels_of
from multikueue.model.resources import JOB, PROVISIONING_REQUEST
from tests.hub.builders import queue
from tests.hub.clouds import flex_team
from tests.hub.image_webhook import MIRRORED_IMAGE, image_of, rewriting_images

CONFIG = {"races": {"clusters": 2, "pendingRequests": 3}}
DAY = 24 * 3600


async def test_the_cloud_that_delivers_wins_and_the_other_request_is_cancelled(fleet):
    team, clouds = await flex_team(fleet, "gke", "aks")
    job = await team.submit(gpus=8, parallelism=2, notes={labels.NODE_LIFETIME: "3600"})
    won, lost = await clouds["aks"].request(), await clouds["gke"].request()
    assert won["spec"]["parameters"] == {"maxRunDurationSeconds": "3600"}
    for cluster in clouds:  # each has reserved quota, with no nodes behind it
        await job.until("Waiting", saying=f"{cluster}: waiting for nodes to be provisioned")
    assert await team.held(JOB) == []

    await clouds["aks"].steer(delay=0)
    cluster, pods = await job.running_pods(2)
    nodes = {key_of(node)[1] for node in await clouds["aks"].nodes(won)}
    assert (cluster, {pod["spec"]["nodeName"] for pod in pods}) == ("aks", nodes)
    await clouds["gke"].until_cancelled(lost)

    await job.finish(2)
    assert await job.attempts() == [("aks", "Succeeded")]
    await clouds["aks"].until_cancelled(won)


async def test_when_every_cloud_delivers_one_runs_the_job_and_the_other_nodes_go(fleet):
    team, clouds = await flex_team(fleet, "onprem", "gke", "aks")
    job = await team.submit(gpus=8)
    requests = {cluster: await cloud.request() for cluster, cloud in clouds.items()}
    for cloud in clouds.values():
        await cloud.steer(delay=0)
    winner, _ = await job.running_pods()
    for loser in clouds.keys() - {winner}:
        await clouds[loser].until_cancelled(requests[loser])
    await job.until_attempts((winner, "Running"))


async def test_a_race_is_bounded_and_a_cloud_that_is_out_of_stock_gives_up_its_place(
    configured_fleet,
):
    team, clouds = await flex_team(configured_fleet, "onprem", "gke", "aks")
    job = await team.submit(gpus=8)
    reason = (await job.until("Waiting", saying="racing"))["reason"]
    first, second = [cluster for cluster in clouds if f"cluster {cluster}" in reason]
    [third] = clouds.keys() - {first, second}
    await team.until_holding(PROVISIONING_REQUEST, first, second)

    await clouds[first].steer(stock="out", delay=0)
    await team.until_holding(PROVISIONING_REQUEST, second, third)
    await clouds[third].steer(delay=0)
    await job.until("Running", on=third)
    await team.until_holding(PROVISIONING_REQUEST, third)


async def test_a_job_waits_at_the_hub_while_the_limit_of_pending_requests_is_reached(
    configured_fleet,
):
    team, clouds = await flex_team(configured_fleet, "gke")
    *_, last = [await team.submit(gpus=8) for _ in range(4)]
    await last.until("Waiting", saying="the limit of pending requests is reached")
    await team.until_holding(PROVISIONING_REQUEST, *["gke"] * 3)
    assert await last.tickets() == {}

    await clouds["gke"].steer(await clouds["gke"].request(), delay=0)
    await last.until_tickets("gke")


async def test_a_job_that_is_out_of_stock_everywhere_says_so_and_holds_nothing(fleet):
    team, clouds = await flex_team(fleet, "gke")
    await clouds["gke"].steer(stock="out", delay=0)
    job = await team.submit(gpus=8)
    await job.until("Waiting", saying="its last request for nodes failed")
    await team.until_nothing_is_held()
    await team.until_holding(PROVISIONING_REQUEST)


async def test_nodes_that_come_free_beat_a_reservation_with_nothing_behind_it(fleet):
    team, clouds = await flex_team(fleet, "gke", onprem=queue(gpus={"dgx-h100": 8}))
    first = await team.submit(gpus=8)
    await first.until("Running", on="onprem")
    second = await team.submit(gpus=8)
    request = await clouds["gke"].request()
    await first.finish()
    await second.until_attempts(("onprem", "Running"))
    await clouds["gke"].until_cancelled(request)


async def test_a_job_past_seven_days_or_a_thousand_nodes_is_not_sent_to_flex_start(fleet):
    team, _ = await flex_team(fleet, "gke", hub=5000, flex=5000)
    refused = {
        "its nodes last 7d, and the job declares 8d": {"activeDeadlineSeconds": 8 * DAY},
        "the job declares 7d1s": {"marks": {labels.MAX_EXEC_TIME: str(7 * DAY + 1)}},
        "the job declares 9d": {"notes": {labels.NODE_LIFETIME: str(9 * DAY)}},
        "it gives up to 1000 nodes, and the job has 1001 pods": {"parallelism": 1001},
    }
    for words, constraints in refused.items():
        job = await team.submit(gpus=1, **constraints)
        await job.until("Waiting", saying=words)
        assert (await job.verdicts())["gke"][0] == "Never"
    assert await team.held() == []
    largest = await team.submit(gpus=1, parallelism=1000, activeDeadlineSeconds=7 * DAY)
    await largest.until_tickets("gke")


async def test_a_ticket_has_the_rewrites_that_a_dry_run_shows(fleet):
    team, clouds = await flex_team(fleet, "gke")
    await clouds["gke"].steer(delay=0)
    async with rewriting_images(fleet.workers["gke"], team.name, in_dry_runs=True):
        job = await team.submit(gpus=8)
        _, [pod] = await job.running_pods()
    assert image_of(pod) == MIRRORED_IMAGE
    await job.until_attempts(("gke", "Running"))
    await job.until_tickets("gke")


async def test_a_copy_that_does_not_match_its_ticket_is_sent_directly_next_time(fleet):
    team, clouds = await flex_team(fleet, "gke")
    async with rewriting_images(fleet.workers["gke"], team.name, in_dry_runs=False):
        job = await team.submit(gpus=8)
        await job.until_tickets("gke")
        await clouds["gke"].steer(delay=0)
        await job.until_attempts(("gke", "Refused"), ("gke", "Running"))

    _, [pod] = await job.running_pods()
    assert image_of(pod) == MIRRORED_IMAGE
    assert labels.PREBUILT_WORKLOAD not in labels_of((await job.copies())["gke"])
    await job.until_tickets()
    await team.until_holding(PROVISIONING_REQUEST, "gke")
