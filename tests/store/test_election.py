import asyncio

import pytest

from multikueue.store import election
from multikueue.store.election import Deposed, Election
from tests.store.terms import running


async def test_a_leader_renews_its_lease_while_the_last_answer_is_late(store, monkeypatch):
    ours, renewed, renew = Election(store, "a"), asyncio.Queue(), store.renew
    claim = await ours.campaign("https://a")

    async def never_heard_back(lease):
        renewed.put_nowait(await renew(lease))
        await asyncio.Event().wait()

    monkeypatch.setattr(store, "renew", never_heard_back)
    monkeypatch.setattr(election, "LEASE_SECONDS", 0.1)
    async with running(ours.keep_leading(claim)):
        assert [await renewed.get() for _ in range(3)] == [True] * 3
    await ours.resign(claim)


async def test_a_leader_whose_lease_has_ended_is_deposed(store):
    ours = Election(store, "a")
    claim = await ours.campaign("https://a")
    await ours.resign(claim)

    with pytest.RaisesGroup(Deposed):
        await ours.keep_leading(claim)
