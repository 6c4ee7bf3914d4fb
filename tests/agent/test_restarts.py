"""Agents and API servers that stop, die and freeze."""

import signal

import pytest

from multikueue.model.resources import JOB, WORKLOAD
from tests.agent.cluster import LEADS, STANDS_BY
from tests.support.waiting import until

SHORT_LEASE = {"leaseSeconds": 4}
# With no controller to write their status, any change to these Jobs is the agent's.
UNMANAGED = {"suspend": True, "managedBy": "example.com/test"}


async def snapshot(tenant, *names):
    return [(await tenant.get(JOB, name), await tenant.workload(name)) for name in names]


async def test_after_being_killed_it_neither_evicts_nor_admits_too_much(spare, guest):
    async with spare.agent(**SHORT_LEASE) as first:
        await guest.queue(3)
        for name in ("stays", "ends", "goes"):
            await guest.run(name, **UNMANAGED)
        await guest.wait_in_line("large", 2, **UNMANAGED)
        before = await snapshot(guest, "stays")
        await first.kill()
    await guest.finish("ends")
    await guest.delete(JOB, "goes")

    async with spare.agent():
        await guest.started("large")
        await guest.shows("ends", "Finished")
        await guest.wait_in_line("excess")
        assert await snapshot(guest, "stays") == before


async def test_a_clean_stop_hands_over_without_waiting_for_the_lease(spare, guest):
    async with spare.agent(leaseSeconds=3600) as leader, spare.agent(until=STANDS_BY) as standby:
        await guest.queue(1)
        await guest.run("first")
        assert LEADS not in standby.log.read_text()

        await leader.stop()

        assert "exited with 0" in str(await leader.ended())
        await until(lambda: LEADS in standby.log.read_text())
        await until(lambda: guest.submit("second"))  # through the new leader's webhook
        await guest.shows("second", "QuotaReserved", False)


@pytest.mark.long
async def test_a_leader_that_was_frozen_writes_nothing_when_it_thaws(spare, guest):
    async with spare.agent(**SHORT_LEASE) as frozen, spare.agent(until=STANDS_BY) as standby:
        await guest.queue(1)
        frozen.send_signal(signal.SIGSTOP)
        try:
            await until(lambda: LEADS in standby.log.read_text())
            standby.send_signal(signal.SIGSTOP)  # so that only the old leader could act
            await guest.submit("train", **UNMANAGED)
            frozen.send_signal(signal.SIGCONT)

            await until(lambda: STANDS_BY in frozen.log.read_text())
            assert await guest.client.items(WORKLOAD.path(guest.name)) == []
        finally:
            frozen.send_signal(signal.SIGCONT)
            standby.send_signal(signal.SIGCONT)
        await guest.started("train")


@pytest.mark.long
async def test_it_carries_on_after_the_api_server_was_away_for_longer_than_the_lease(spare, guest):
    async with spare.agent(**SHORT_LEASE) as agent:
        await guest.queue(1)
        await guest.run("first", **UNMANAGED)
        await guest.wait_in_line("second", **UNMANAGED)
        before = await snapshot(guest, "first")

        await spare.plane.apiserver.kill()
        await until(lambda: "stopped leading" in agent.log.read_text())
        await spare.plane.apiserver.start()

        await until(lambda: guest.submit("third"))
        await guest.shows("third", "QuotaReserved", False)
        assert await snapshot(guest, "first") == before
        await guest.finish("first")
        await guest.started("second")
        assert "Traceback" not in agent.log.read_text()


@pytest.mark.long
async def test_it_keeps_its_term_through_a_short_restart_of_the_api_server(spare, guest):
    async with spare.agent(leaseSeconds=3600) as agent:
        await guest.queue(1)
        await guest.run("first", **UNMANAGED)
        await guest.wait_in_line("second", **UNMANAGED)

        await spare.plane.apiserver.kill()
        await spare.plane.apiserver.start()

        await guest.delete(JOB, "first")
        await guest.started("second")
        assert agent.log.read_text().count(LEADS) == 1
