"""A large job that small ones keep passing has a cluster kept for it."""

import pytest

from multikueue.model import labels
from tests.hub.builders import HIGH
from tests.hub.submitted import states

pytestmark = pytest.mark.long

# With no rests, or one test's reservation would deny the next test its own.
CONFIG = {"reserveAfter": "0s", "reserveShare": 1}


def limited_to(minutes):
    return {"marks": {labels.MAX_EXEC_TIME: str(minutes * 60)}}


async def test_one_cluster_drains_for_a_large_job_while_the_others_go_on(configured_fleet):
    team = await configured_fleet.team(gke=4, aks=1)
    running = await team.submit(cpu=2)
    await running.until("Running", on="gke")
    large = await team.submit("large", cpu=4)
    await large.until("Waiting", saying="cluster gke")

    await (await team.submit()).until("Running", on="aks")
    small = await team.submit()
    await small.until("Waiting", saying=f"room on gke is kept for {team.name}/large")
    assert (await (await team.submit(priority=HIGH)).finish())["cluster"] == "gke"
    await running.finish()
    await large.until("Running", on="gke")
    assert await small.attempts() == []
    await large.finish()
    await small.until("Running", on="gke")


async def test_a_job_passes_a_reservation_only_if_it_will_end_in_time(configured_fleet):
    team = await configured_fleet.team(gke=4)
    await (await team.submit(cpu=2, **limited_to(60))).until("Running")
    large = await team.submit("large", cpu=4)
    await large.until("Waiting", saying="cluster gke")

    unlimited, long = await team.submit(), await team.submit(**limited_to(61))
    await (await team.submit(**limited_to(30))).finish()
    await (await team.submit(activeDeadlineSeconds=1800)).finish()
    assert await states(unlimited, long) == ["Waiting"] * 2

    await large.delete()
    for job in (unlimited, long):
        await job.until("Running")
