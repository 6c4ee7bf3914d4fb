"""A ClusterQueue's stopPolicy, on the hub."""

from tests.hub.checked_fleet import HUB
from tests.hub.submitted import states


async def test_a_held_queue_admits_nothing_and_a_drained_one_also_stops_its_jobs(fleet):
    team = await fleet.team(gke=4)
    running = await team.submit()
    await running.until("Running")
    await team.edit_queue(HUB, {"stopPolicy": "Hold"})
    waiting = await team.submit()
    await waiting.until("Waiting", saying="stopPolicy is Hold")
    assert await states(running) == ["Running"]

    await team.edit_queue(HUB, {"stopPolicy": "HoldAndDrain"})
    await running.until("Waiting", saying="stopPolicy is HoldAndDrain")
    await team.until_nothing_is_held()
    await team.edit_queue(HUB, {"stopPolicy": "None"})
    await running.finish()
    await waiting.finish()
