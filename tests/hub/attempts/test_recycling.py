"""Jobs whose provisioned nodes expire or are taken back."""

import pytest

from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.objects import key_of
from multikueue.model.resources import PROVISIONING_REQUEST
from tests.hub.builders import HIGH, queue
from tests.hub.clouds import FLEX, flex_team
from tests.support.waiting import until

pytestmark = pytest.mark.long

RECYCLES = {labels.RECYCLE_LEAD_TIME: "1s"}


async def short_lived_team(fleet, *clusters, **queues):
    """The hub takes gke's nodes to last 2 s. They last longer, so no test races their end."""
    await fleet.set_up("gke", flavors={FLEX: {"longestRun": "2s"}})
    return await flex_team(fleet, *clusters, **queues)


async def pending_request(cloud):
    async def found():
        waiting = (each for each in await cloud.requests() if not is_true(each, "Provisioned"))
        return next(waiting, None)

    return await until(found)


async def deliver(cloud):
    request = await pending_request(cloud)
    await cloud.steer(request, delay=0)
    return request


async def runs_on(job, cloud, request):
    return await job.node() in [key_of(node)[1] for node in await cloud.nodes(request)]


async def test_a_job_that_opts_in_moves_to_new_nodes_without_queueing_again(fleet):
    team, clouds = await short_lived_team(fleet, "gke", hub=8)
    job, cloud = await team.submit(gpus=8, notes=RECYCLES), clouds["gke"]
    old = await deliver(cloud)
    await until(lambda: runs_on(job, cloud, old))
    urgent = await team.submit(gpus=8, priority=HIGH)

    await pending_request(cloud)
    assert await job.attempts() == [("gke", "Running")]
    new = await deliver(cloud)
    await job.until_attempts(("gke", "Recycled"), ("gke", "Running"))
    await until(lambda: runs_on(job, cloud, new))
    await cloud.until_cancelled(old)
    assert (await urgent.attempts(), await urgent.tickets()) == ([], {})

    await urgent.delete()
    await pending_request(cloud)
    await job.finish()
    await team.until_holding(PROVISIONING_REQUEST)


async def test_only_a_job_that_opts_in_is_recycled_and_its_new_nodes_may_be_elsewhere(fleet):
    team, clouds = await short_lived_team(fleet, "gke", "aks")
    plain = await team.submit(gpus=8, clusters="gke")
    await deliver(clouds["gke"])
    await plain.until("Running")
    job = await team.submit(gpus=8, notes=RECYCLES)
    lost = await clouds["aks"].request()
    await deliver(clouds["gke"])
    await job.until("Running", on="gke")
    await clouds["aks"].until_cancelled(lost)

    await deliver(clouds["aks"])
    await job.until_attempts(("gke", "Recycled"), ("aks", "Running"))
    await team.until_holding(PROVISIONING_REQUEST, "gke", "aks")
    assert await plain.attempts() == [("gke", "Running")]


async def test_a_recycled_job_takes_nodes_that_are_free_already(fleet):
    team, clouds = await short_lived_team(fleet, "gke", onprem=queue(gpus={"dgx-h100": 0}))
    job = await team.submit(gpus=8, notes=RECYCLES)
    await deliver(clouds["gke"])
    await job.running_pods()
    await team.edit_queue("onprem", queue(gpus={"dgx-h100": 8}))
    await job.until_attempts(("gke", "Recycled"), ("onprem", "Running"))
    await team.until_holding(PROVISIONING_REQUEST)


async def test_a_job_whose_nodes_are_revoked_queues_again(fleet):
    team, clouds = await flex_team(fleet, "gke")
    job, cloud = await team.submit(gpus=8), clouds["gke"]
    old = await deliver(cloud)
    await job.running_pods()

    await cloud.steer(old, lifetime=0, notice=3600)
    await job.until("Waiting", saying="waiting for nodes to be provisioned")
    await cloud.until_cancelled(old)
    await deliver(cloud)
    await job.finish()
    assert await job.attempts() == [("gke", "CapacityRevoked"), ("gke", "Succeeded")]
    assert (await job.read())["status"].get("failed", 0) == 0


async def test_a_job_that_is_revoked_before_its_new_nodes_come_keeps_its_request_for_them(fleet):
    team, clouds = await short_lived_team(fleet, "gke")
    job, cloud = await team.submit(gpus=8, notes=RECYCLES), clouds["gke"]
    old = await deliver(cloud)
    await job.running_pods()
    new = await pending_request(cloud)

    await cloud.steer(old, lifetime=0, notice=3600)
    await job.until_attempts(("gke", "CapacityRevoked"))
    await cloud.steer(new, delay=0)
    await until(lambda: runs_on(job, cloud, new))
