"""Kinds of capacity, in the order that the hub's settings give them."""

import json
import time

import pytest

from multikueue.model.resources import PROVISIONING_REQUEST
from tests.hub.builders import queue
from tests.hub.clouds import FLEX, flex_team, provisioned_queue
from tests.hub.submitted import states
from tests.support.flex_start import Cloud

pytestmark = pytest.mark.long

CONFIG = {
    "capacity": [{"kind": "reserved"}, {"kind": "flex-start"}, {"kind": "on-demand"}],
    "races": {"patience": "1h", "pendingRequests": 2},
}
ON_DEMAND = queue(gpus={"a3-high": 16})


async def test_a_job_takes_reserved_nodes_then_waits_for_flex_start_then_takes_on_demand(
    configured_fleet,
):
    team, clouds = await flex_team(
        configured_fleet, "aks", onprem=queue(gpus={"dgx-h100": 8}), gke=ON_DEMAND
    )
    await (await team.submit(gpus=8)).until("Running", on="onprem")
    job = await team.submit(gpus=8)
    await job.until("Waiting", saying="aks: waiting for nodes to be provisioned")
    await clouds["aks"].steer(stock="out", delay=0)
    await job.until_attempts(("gke", "Running"))


async def test_racers_stay_patient_when_they_hold_all_the_requests_and_all_the_quota(
    configured_fleet,
):
    team, clouds = await flex_team(configured_fleet, "aks", flex=8, gke=ON_DEMAND)
    racers = [await team.submit(gpus=4), await team.submit(gpus=4)]
    await team.until_holding(PROVISIONING_REQUEST, "aks", "aks")
    assert (await (await team.submit(gpus=4)).finish())["cluster"] == "gke"
    assert await states(*racers) == ["Waiting"] * 2

    await clouds["aks"].steer(delay=0)
    for job in racers:
        await job.until_attempts(("aks", "Running"))


async def test_a_worker_is_steered_past_its_first_flavor_only_if_labels_can_do_it(configured_fleet):
    fleet = configured_fleet
    on_demand = await fleet.flavor("gke", {"cloud.google.com/gke-nodepool": "a3-high"})
    await fleet.set_up("gke", flavors={on_demand: {"globalFlavor": "h100"}})
    teams = [
        await fleet.team(
            queue(gpus={"h100": 8}), gke=await provisioned_queue(fleet, "gke", {first: 8, FLEX: 8})
        )
        for first in (on_demand, "a3-high")
    ]
    await Cloud(fleet.clients["gke"], teams[0].name).steer(delay=0)
    assert "provisioned" in await (await teams[0].submit(gpus=8)).node()
    # Every label of a3-high is also on the flex-start flavor, so no selector rules it out.
    assert "a3-high" in await (await teams[1].submit(gpus=8)).node()


async def test_a_kind_that_is_not_listed_is_not_used(configured_fleet):
    await configured_fleet.set_up("aks", capacity="spot")
    team = await configured_fleet.team(aks=1)
    job = await team.submit()
    await job.until("Waiting", saying="spot is not among the hub's kinds of capacity")


async def test_a_job_gives_up_on_flex_start_after_its_patience_but_not_before_a_kinds_delay(
    own_fleet, tmp_path
):
    kinds = [{"kind": "flex-start"}, {"kind": "spot"}, {"kind": "on-demand", "after": "1h"}]
    config = tmp_path / "config.json"
    config.write_text(json.dumps({"capacity": kinds, "races": {"patience": "2s"}}))
    fleet = await own_fleet("--config", config)
    await fleet.set_up("onprem", capacity="spot")
    team, clouds = await flex_team(fleet, "aks", onprem=queue(gpus={"dgx-h100": 8}), gke=ON_DEMAND)

    submitted = time.monotonic()
    first = await team.submit(gpus=8)
    await first.until("Running", on="onprem")
    assert time.monotonic() - submitted >= 2
    await first.until_tickets()

    await clouds["aks"].steer(stock="out", delay=0)
    second = await team.submit(gpus=8)
    await second.until("Waiting", saying="its last request for nodes failed")
    verdict, why = (await second.verdicts())["gke"]
    assert verdict == "Full" and "kept for jobs that have waited 1h" in why
