import grpc
import pytest
from aetcd import rpc

from multikueue.host.etcd import embedded_etcd
from multikueue.store.format import ROOT
from multikueue.store.members import Compacted
from multikueue.store.upkeep import Upkeep
from tests.support.stores import FOREIGN, connected, delete_from, fill_until_alarm, has_alarm, put
from tests.support.waiting import until


async def read_at(store, revision):
    return [value async for _, value in store.scan(FOREIGN, revision)]


async def settle_size(store):
    """The size that etcd tells lags behind its writes, but not behind this."""
    await store.members.current.maintenance.Defragment(rpc.DefragmentRequest())


async def test_history_is_compacted_only_once_it_is_old_and_only_by_the_one_in_charge(store):
    old = await put(store, FOREIGN, b"old")
    new = await put(store, FOREIGN, b"new")
    await Upkeep(store).tend(may_act=True)
    await Upkeep(store, history_seconds=0).tend(may_act=False)
    assert await read_at(store, old) == [b"old"]
    await Upkeep(store, history_seconds=0).tend(may_act=True)
    assert await read_at(store, new) == [b"new"]
    with pytest.raises(Compacted):
        await read_at(store, old)


async def test_an_etcd_that_hides_its_size_is_compacted_and_never_taken_for_full(store, caplog):
    """As early 3.6 does from all but root. The tests' etcd tells anyone."""

    async def denied(*_, **__):
        nothing = grpc.aio.Metadata()
        raise grpc.aio.AioRpcError(grpc.StatusCode.PERMISSION_DENIED, nothing, nothing)

    store.members.current.maintenance.Status = denied
    old, _ = await put(store, FOREIGN, b"old"), await put(store, FOREIGN, b"new")
    upkeep = Upkeep(store, history_seconds=0)
    for _ in range(2):
        store.bytes_written += 2**32
        await upkeep.tend(may_act=True)
    assert upkeep.space.shortage(0) is None
    assert len(caplog.messages) == 1 and "the role root" in caplog.text
    with pytest.raises(Compacted):
        await read_at(store, old)


async def test_a_full_etcd_is_left_alone_while_it_is_shared_and_mended_once_it_is_not(tmp_path):
    async with embedded_etcd(tmp_path, 2**22) as endpoint, connected(endpoint) as store:
        upkeep, first = Upkeep(store), await put(store, FOREIGN, b"first")

        async def tended(check):
            await upkeep.tend(may_act=True)
            return check(upkeep.space.shortage(0))

        await until(lambda: tended(lambda shortage: shortage is None))
        assert "nearly full (4 of 4 MiB)" in await until(lambda: upkeep.space.shortage(2**21))
        await fill_until_alarm(store)
        await delete_from(store, FOREIGN + b"0")
        await until(lambda: tended(lambda shortage: "NOSPACE" in shortage))
        assert await has_alarm(store)
        assert await read_at(store, first) == [b"first"]

        await delete_from(store, FOREIGN)
        await until(lambda: tended(lambda shortage: shortage is None))
        assert not await has_alarm(store)
        await put(store, ROOT + b"works")


async def test_a_nearly_full_etcd_keeps_a_revision_long_enough_to_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr("multikueue.store.upkeep._READ_BYTES_PER_SECOND", 1)
    async with embedded_etcd(tmp_path, 2**25) as endpoint, connected(endpoint) as store:
        # Small values, or the pages that a later write copies could count as urgent growth.
        for number in range(336):
            await put(store, ROOT + b"%d" % number, bytes(2**16))
        await settle_size(store)
        upkeep = Upkeep(store)
        await upkeep.tend(may_act=True)
        assert upkeep.space.shortage(0)
        reading_at = await put(store, ROOT + b"small")
        for _ in range(3):
            await upkeep.tend(may_act=True)

        assert len([key async for key, _ in store.scan(ROOT, reading_at)]) > 336


@pytest.mark.parametrize("has_stood_by", [False, True])
async def test_a_new_leader_compacts_early_only_for_what_has_grown_since(tmp_path, has_stood_by):
    """Others that started with it are still reading the store."""
    async with embedded_etcd(tmp_path, 2**26) as endpoint, connected(endpoint) as store:
        upkeep = Upkeep(store)
        upkeep.space.kept = 30 * 2**20  # over half of the room

        async def grow(name):
            for number in range(64):
                await put(store, ROOT + b"%s-%d" % (name, number), bytes(2**16))
            await settle_size(store)

        if has_stood_by:
            await upkeep.tend(may_act=False)
        reading_at = await put(store, ROOT + b"read")
        await grow(b"before")
        if has_stood_by:
            await upkeep.tend(may_act=False)

        await upkeep.tend(may_act=True)
        assert await read_at(store, reading_at) == []

        await grow(b"after")
        await upkeep.tend(may_act=True)
        with pytest.raises(Compacted):
            await read_at(store, reading_at)
