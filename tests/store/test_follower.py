import random

import pytest

from multikueue.model.resources import CONFIG_MAP, NAMESPACE
from multikueue.store.follower import Outdated
from tests.store.terms import config, contents, load, running, term, write
from tests.support.stores import compact
from tests.support.waiting import until


async def test_a_follower_has_the_leader_s_history_however_changes_were_grouped(store):
    leader, standby, heard = await load(store), await load(store), []
    chance = random.Random(5)
    async with running(standby.follow(heard.extend)), term(store, leader) as (database, claim):
        database.put(NAMESPACE, {"metadata": {"name": "team"}})
        for step in range(600):
            name = chance.choice("abcde")
            if chance.random() < 0.3:
                database.delete(CONFIG_MAP, ("team", name))
            else:
                database.put(CONFIG_MAP, config(name, str(step)), chance.choice([None, b"[1]"]))
            if chance.random() < 0.03:
                await database.commits.barrier()
        await database.commits.barrier()
        await until(lambda: standby.head == leader.head)
        await standby.catch_up(claim)
    assert [change.version for _, change in heard] == list(range(1, database.version + 1))
    for resource, collection in leader.collections.items():
        assert standby.collections[resource].changes(0) == collection.changes(0)
    assert contents(standby) == contents(leader)


async def test_a_follower_goes_on_when_only_others_history_was_compacted(store):
    standby = await write(store, config("a"))
    await compact(store)
    behind = standby.revision
    async with running(standby.follow(lambda _: None)):
        await until(lambda: standby.revision > behind)
        leader = await write(store, config("b"))
        await until(lambda: contents(standby) == contents(leader))
    assert len(standby.collections[CONFIG_MAP].changes(0)) == 2


async def test_a_follower_that_missed_compacted_changes_says_so(store):
    standby = await load(store)
    await write(store, config("missed"))
    await compact(store)
    with pytest.raises(Outdated):
        await standby.follow(lambda _: None)


async def test_a_follower_that_stands_still_misses_nothing_that_is_compacted_meanwhile(store):
    standby, heard, received, watch = await load(store), [], [], store.watch

    async def noting(*args):
        async for each in watch(*args):
            yield each
            received.append(each[0])

    async def warm_up():
        before = contents(standby)
        leader = await write(store, config("meanwhile"))
        await until(lambda: received and received[-1] >= leader.revision)
        await compact(store)
        assert contents(standby) == before and not heard

    store.watch = noting
    await standby.stand_still_for(warm_up(), heard.extend)

    assert [change.key for _, change in heard] == [("team", "meanwhile")]
    async with running(standby.follow(heard.extend)):
        behind = standby.revision
        await until(lambda: standby.revision > behind)
        leader = await write(store, config("later"))
        await until(lambda: contents(standby) == contents(leader))


async def test_a_new_leader_waits_for_its_predecessor_s_last_commit(store):
    standby = await load(store)
    leader = await write(store, config("last"))
    async with term(store, standby) as (_, claim), running(standby.follow(lambda _: None)):
        await standby.catch_up(claim)
        assert contents(standby) == contents(leader)
