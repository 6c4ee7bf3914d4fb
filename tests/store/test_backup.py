import gzip
import io

import pytest

from multikueue.model.errors import ApiError, Problem
from multikueue.model.resources import CONFIG_MAP, NAMESPACE
from multikueue.store.backup import check_backup, restore_backup, write_backup
from tests.store.terms import config, contents, load, write
from tests.support.stores import FOREIGN, delete_from, put


@pytest.fixture
async def saved(store, tmp_path):
    """A backup's path and the follower that wrote its objects. The store is empty again."""
    objects = [config(f"c-{number}", 'né\n"') for number in range(300)]
    follower = await write(store, *objects, config("large", "x" * 2**20))
    with (path := tmp_path / "backup").open("wb") as file:
        assert await write_backup(store, file) == 301
    await delete_from(store, b"\0")
    return path, follower


async def restore(store, path, header=None):
    marker = {"metadata": {"name": "marker"}}
    await restore_backup(store, path, header or check_backup(path)[0], NAMESPACE, marker)


async def test_a_restore_gives_the_same_objects_under_versions_that_no_client_holds(store, saved):
    path, original = saved
    await put(store, FOREIGN, b"theirs")
    await restore(store, path)
    restored = await load(store)
    assert contents(restored)[CONFIG_MAP] == contents(original)[CONFIG_MAP]
    assert list(contents(restored)[NAMESPACE]) == [("", "marker")]
    assert restored.head.hub_id == original.head.hub_id
    assert (await store.get(FOREIGN))[0] == b"theirs"

    later = await write(store, config("later"))
    await delete_from(store, b"\0")
    await restore(store, path)
    for held in (original.head.sequence, later.head.sequence):
        with pytest.raises(ApiError, match="too old"):
            (await load(store)).collections[CONFIG_MAP].changes(held)


async def test_a_store_in_use_is_not_touched(store, saved):
    follower = await write(store, config("mine"))
    with pytest.raises(Problem, match="already holds a hub's data"):
        await restore(store, saved[0])
    assert contents(await load(store)) == contents(follower)


async def test_half_a_restore_is_not_served_and_can_be_done_again(store, saved, tmp_path):
    path, original = saved
    lines = gzip.decompress(path.read_bytes()).replace(b"c-1", b"stray-1").splitlines(True)
    (failing := tmp_path / "failing").write_bytes(gzip.compress(b"".join(lines[:200]) + b"?"))
    with pytest.raises(Problem, match="damaged"):
        await restore(store, failing, check_backup(path)[0])
    with pytest.raises(Problem, match=r"restore .* has not finished"):
        await load(store)
    await restore(store, path)
    assert contents(await load(store))[CONFIG_MAP] == contents(original)[CONFIG_MAP]


async def test_a_cut_foreign_or_newer_file_is_refused_for_its_own_reason(saved):
    path, _ = saved
    whole = path.read_bytes()

    def edited(old, new):
        return gzip.compress(gzip.decompress(whole).replace(old, new, 1))

    flipped = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    refusals = {
        "cut short or damaged": [whole[:5], whole[: len(whole) // 2], whole[:-1], flipped],
        "damaged": [edited(b"/multikueue/objects/", FOREIGN)],
        "not a file that": [b"", b"kind: Job\n", gzip.compress(b"\xff"), gzip.compress(b"{}")],
        "has format 2, and this release reads format 1": [edited(b'"format":1', b'"format":2')],
        "has data format 2": [edited(b'"head":{"format":1', b'"head":{"format":2')],
    }
    for message, files in refusals.items():
        for content in files:
            path.write_bytes(content)
            with pytest.raises(Problem, match=message):
                check_backup(path)
    with pytest.raises(Problem, match=r"cannot read .*No such file"):
        check_backup(path.with_name("missing"))


async def test_an_etcd_that_no_hub_has_used_gives_no_backup(store):
    with pytest.raises(Problem, match="holds no hub's data"):
        await write_backup(store, io.BytesIO())
