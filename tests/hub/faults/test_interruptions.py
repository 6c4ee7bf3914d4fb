"""A worker or the hub is away, but no worker is silent for as long as the hub will bear."""

import asyncio
import time

import pytest

from multikueue.model.conditions import is_true
from multikueue.model.resources import JOB, KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER, SECRET
from multikueue.sandbox.watching import watching
from tests.hub.builders import queue
from tests.hub.checked_fleet import HUB
from tests.hub.faults.faulty_fleet import (
    MOVE,
    from_secret,
    room_on_onprem,
    secret_data,
    until_copy_is_complete,
)
from tests.support.waiting import until

pytestmark = pytest.mark.long

TIMEOUT = 8
CONFIG = {"workerLostTimeout": f"{TIMEOUT}s"}


async def test_connections_that_drop_again_and_again_restart_nothing(fleet):
    team, job = await fleet.running_on_gke(notes=MOVE)
    await room_on_onprem(team, 1)
    before, end = await job.running_pods(), time.monotonic() + TIMEOUT
    while time.monotonic() < end:
        await fleet.relay.cut()
        await asyncio.gather(fleet.until_health("gke", False), asyncio.sleep(2))
        await fleet.mend()
    assert await job.running_pods() == before
    await job.finish()
    assert await job.attempts() == [("gke", "Succeeded")]
    await fleet.ends_clean()


async def test_time_while_the_hub_was_down_does_not_count_against_a_worker(fleet):
    """Nor is a job lost that ends meanwhile, and that is to be deleted as soon as it has ended."""
    team, job = await fleet.running_on_gke(notes=MOVE)
    await team.edit_queue("gke", 2)
    brief = await team.submit(ttlSecondsAfterFinished=0)
    await brief.running_pods()
    await room_on_onprem(team, 2)

    await fleet.cut()
    await fleet.hub.process.kill()
    await brief.end_pods()
    await asyncio.gather(until_copy_is_complete(brief, "gke"), asyncio.sleep(TIMEOUT))
    await fleet.hub.process.start()
    await job.until("Running", on="gke", saying="Connection refused")
    await fleet.until_health("onprem", True)

    seen = []
    async with watching((fleet.hub.client, JOB, lambda key, obj: seen.append((key[1], obj)))):
        await fleet.mend()
        await until(lambda: (brief.name, None) in seen)
    *_, last, _ = (obj for name, obj in seen if name == brief.name)
    assert is_true(last, "Complete")
    await job.finish()
    assert await job.attempts() == [("gke", "Succeeded")]
    await fleet.ends_clean()


async def test_a_worker_that_says_nothing_holds_up_no_other_at_start_or_midway(fleet):
    team, running = await fleet.running_on_gke()
    await team.edit_queue("gke", 2)
    await room_on_onprem(team, 1)
    fleet.relay.hang()
    bound = await team.submit(clusters="gke")
    await room_on_onprem(team, 1)
    await fleet.until_health("gke", False, saying="no answer in time")

    await fleet.hub.process.kill()
    await fleet.hub.process.start()
    await (await team.submit(seconds=0)).until("Complete", on="onprem")
    await fleet.until_health("gke", False)

    await fleet.mend()  # which delivers what both hubs had sent
    for job in (bound, running):
        await job.finish()
        assert await job.attempts() == [("gke", "Succeeded")]
    await fleet.ends_clean()


async def test_jobs_submitted_with_no_usable_worker_start_when_one_connects(fleet):
    only_aks = queue(3, **await fleet.cluster_set("aks"))
    team = await fleet.team(only_aks, aks=3, wait=False)
    jobs = [await team.submit(seconds=0) for _ in range(3)]
    for job in jobs:
        await job.until("Waiting", saying="cluster aks: there is no MultiKueueCluster")
    await fleet.create(HUB, MULTIKUEUE_CLUSTER, "aks", from_secret("aks"))
    await fleet.until_health("aks", False, "does not exist")
    await jobs[0].until("Waiting", saying="cluster aks: the hub cannot use it")

    data = secret_data(fleet.workers["aks"].kubeconfig)
    await fleet.create(HUB, SECRET, "aks", namespace=KUEUE_NAMESPACE, data=data)
    for job in jobs:
        await job.until("Complete", on="aks")
    await fleet.ends_clean()
