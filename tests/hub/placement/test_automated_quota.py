"""`quotaManagement: Automated`."""

from multikueue.model.conditions import is_true
from multikueue.model.resources import CLUSTER_QUEUE
from tests.hub.builders import queue
from tests.hub.checked_fleet import HUB
from tests.support.waiting import until

UNSET = queue(0, gpus={"h100": 0, "a100-80gb": 0})


async def until_quota(team, cpu, h100, a100):
    async def reached():
        found = await team.fleet.hub.client.get(CLUSTER_QUEUE.path(name=team.name))
        flavors = (each for group in found["spec"]["resourceGroups"] for each in group["flavors"])
        quotas = {each["name"]: int(each["resources"][0]["nominalQuota"]) for each in flavors}
        assert quotas == {"general": cpu, "h100": h100, "a100-80gb": a100}
        return is_true(found, "MultiKueueManagerQuotaAutomation")

    await until(reached)


async def automated_team(fleet):
    team = await fleet.team(
        UNSET,
        onprem=queue(1, gpus={"dgx-h100": 4, "dgx-a100": 8}),
        gke=queue(2, gpus={"a3-high": 16}),
        aks=queue(4),
    )
    await team.edit_queue(
        HUB, await fleet.cluster_set("onprem", "gke", quotaManagement="Automated")
    )
    await until_quota(team, cpu=3, h100=20, a100=8)
    return team


async def test_quota_is_the_sum_of_the_sets_workers_for_each_flavor_and_follows_their_edits(fleet):
    team = await automated_team(fleet)
    job = await team.submit(cpu=5)
    await job.until("Waiting", saying="allows at most 3")

    await team.edit_queue("gke", queue(5, gpus={"a3-high": 8}))
    await until_quota(team, cpu=6, h100=12, a100=8)
    await job.until("Running", on="gke")

    await team.edit_queue(HUB, UNSET)
    await until_quota(team, cpu=6, h100=12, a100=8)


async def test_quota_does_not_fall_while_a_worker_is_away(relayed_fleet):
    fleet, relay = await relayed_fleet("gke")
    team = await automated_team(fleet)
    await relay.cut()
    await fleet.until_health("gke", False)
    await team.edit_queue("onprem", queue(1, gpus={"dgx-h100": 0, "dgx-a100": 16}))
    await until_quota(team, cpu=3, h100=20, a100=16)
    await relay.mend()
    await until_quota(team, cpu=3, h100=16, a100=16)
