import asyncio

import pytest

from multikueue.model.errors import Problem
from multikueue.model.resources import CONFIG_MAP
from multikueue.store.commits import RUN_OF_COMMITS
from multikueue.store.database import Database
from multikueue.store.election import Deposed
from multikueue.store.etcd import connect
from multikueue.store.format import HEAD_KEY, LEADER_KEY
from multikueue.store.members import EtcdError
from tests.store.terms import config, contents, load, term
from tests.support.stores import put


async def test_more_and_larger_changes_than_a_transaction_takes_are_all_stored(store):
    follower = await load(store)
    async with term(store, follower) as (database, _):
        for number in range(300):
            database.put(CONFIG_MAP, config(f"small-{number}"))
        for letter in "abc":
            database.put(CONFIG_MAP, config("large", letter * 2**20))
        assert not database.committed[CONFIG_MAP].entries
        await database.commits.barrier()
    assert database.version == 303
    assert contents(await load(store)) == contents(follower)


@pytest.mark.parametrize("writes", [True, False])
async def test_a_deposed_leader_passes_no_barrier_and_stores_nothing(store, writes):
    database = Database(await load(store))
    claim = await store.claim(LEADER_KEY, b"a test", await store.grant(300))
    await store.revoke(claim.lease)
    await store.claim(claim.key, claim.holder)  # even to a successor of the same name
    if writes:
        database.put(CONFIG_MAP, config("late"))
    waiter = database.commits.barrier()
    with pytest.raises(Deposed):
        await database.commits.run(claim)
    database.commits.close("it is over")
    for barrier in (waiter, database.commits.barrier()):
        with pytest.raises(EtcdError, match="it is over"):
            await barrier
    assert not contents(await load(store))[CONFIG_MAP]


async def test_a_barrier_alone_writes_nothing(store):
    async with term(store, await load(store)) as (database, claim):
        await database.commits.barrier()
        assert (await store.get(HEAD_KEY))[1] == claim.revision


async def test_after_a_run_of_commits_changes_gather_until_one_is_urgent(store, monkeypatch):
    monkeypatch.setattr("multikueue.store.commits.PACE_SECONDS", 3600)
    async with term(store, await load(store)) as (database, claim):
        for number in range(RUN_OF_COMMITS):
            database.put(CONFIG_MAP, config(f"prompt-{number}"))
            await database.commits.barrier(urgent=False)
        for number in range(3):
            database.put(CONFIG_MAP, config(f"gathered-{number}"))
            gathered = database.commits.barrier(urgent=False)
            assert (await store.get(HEAD_KEY))[1] == claim.revision + RUN_OF_COMMITS

        await database.commits.barrier()

        assert gathered.done()
        assert database.version == RUN_OF_COMMITS + 3
        assert (await store.get(HEAD_KEY))[1] == claim.revision + RUN_OF_COMMITS + 1


async def test_changes_that_are_never_urgent_are_all_committed(store):
    async with term(store, await load(store)) as (database, _):
        for number in range(RUN_OF_COMMITS + 3):
            database.put(CONFIG_MAP, config(f"status-{number}"))
            await database.next_commit()
        assert database.version == RUN_OF_COMMITS + 3


async def test_a_clean_stop_commits_what_was_staged(store, monkeypatch):
    monkeypatch.setattr("multikueue.store.commits._LAST_COMMITS_SECONDS", 60)
    async with term(store, await load(store)) as (database, _):
        await database.commits.barrier()
        database.put(CONFIG_MAP, config("last"))
        waiter = database.commits.barrier()
    assert waiter.result() is None
    assert list(contents(await load(store))[CONFIG_MAP]) == [("team", "last")]


async def test_a_repeated_swap_succeeds_once_and_a_late_one_undoes_nothing(store):
    def first():
        return store.swap(b"head", None, b"1", {b"key": b"first"})

    [revision] = set(await asyncio.gather(first(), first(), first()))
    assert await store.swap(b"head", b"1", b"2", {b"key": b"second"}) == revision + 1
    assert await first() is None
    assert await store.get(b"key") == (b"second", revision + 1)


async def test_a_newer_format_is_refused(store):
    await put(store, HEAD_KEY, b'{"format": 2}')
    with pytest.raises(Problem, match="format 2, and this release reads format 1"):
        await load(store)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda at: {"urls": ["127.0.0.1"]}, "is not an etcd URL"),
        (lambda at: {"urls": [at.urls[0].replace("https", "http")]}, "would not use the TLS files"),
        (lambda at: {"key": at.ca}, "cannot use etcd's TLS files"),
        (lambda at: {"ca": at.ca.with_name("missing")}, "missing.*No such file"),
    ],
)
async def test_a_wrong_endpoint_is_refused_at_once(etcd, change, message):
    with pytest.raises(Problem, match=message):
        async with connect(**vars(etcd) | change(etcd)):
            pass


async def test_tls_files_saved_on_windows_work(etcd, tmp_path):
    files = {name: tmp_path / name for name in ("ca", "cert", "key")}
    for name, path in files.items():
        path.write_text(getattr(etcd, name).read_text(), encoding="utf-8-sig", newline="\r\n")
    async with connect(etcd.urls, **files) as store:
        assert (await store.get(b"absent"))[0] is None
