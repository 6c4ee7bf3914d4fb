"""What comes back from the past is paused, and lets in no token that may have been revoked."""

import asyncio
import json
import shutil
from dataclasses import replace

import pytest
from aetcd import rpc

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.host.binaries import binary
from multikueue.hub.auth.credentials import Credentials
from multikueue.hub.leadership.restoring import restore_file
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient
from multikueue.model.access.tokens import TOKEN
from multikueue.model.resources import CONFIG_MAP
from multikueue.sandbox import launchers
from multikueue.sandbox.replicas import etcd_cluster, etcd_flags, hub_replicas
from multikueue.store.backup import check_backup, write_backup
from multikueue.store.database import Database
from multikueue.store.follower import Follower
from multikueue.store.format import CREDENTIALS_KEY, LEADER_KEY
from multikueue.store.lineage import is_from_snapshot
from tests.api.http import Http
from tests.store.terms import config, running
from tests.support.stores import FOREIGN, compact, connected, delete_from, put
from tests.support.waiting import until

FLEET = FLEET.path(name=FLEET_NAME)
LEAKED = {"metadata": {"name": "leaked"}, "spec": {"role": "admin"}}


@pytest.mark.parametrize("keep_tokens", [False, True])
async def test_a_backup_brings_back_no_token_unless_told_to(store, tmp_path, keep_tokens):
    await Follower.prepare(store)
    await Credentials(tmp_path, ()).share(store, "https://localhost")
    before = json.loads((await store.get(CREDENTIALS_KEY))[0])
    database = Database(await Follower.load(store, (TOKEN, CONFIG_MAP)))
    async with running(database.commits.run(await store.claim(LEADER_KEY, b"a test"))):
        database.put(TOKEN, LEAKED, b'{"sha256":""}')
        database.put(CONFIG_MAP, config("kept"))
        await database.commits.barrier()
    with (path := tmp_path / "backup").open("wb") as file:
        await write_backup(store, file)
    await delete_from(store, b"\0")

    ended = await restore_file(store, path, check_backup(path)[0], keep_tokens=keep_tokens)
    restored = (await Follower.load(store, (TOKEN, CONFIG_MAP))).collections
    after = json.loads((await store.get(CREDENTIALS_KEY))[0])
    assert ended == ([] if keep_tokens else [LEAKED])
    assert (len(restored[TOKEN].entries), len(restored[CONFIG_MAP].entries)) == (keep_tokens, 1)
    assert (after.pop("token") == before.pop("token")) == keep_tokens
    assert after == before


async def test_a_busy_etcd_is_never_taken_for_a_restored_one(store):
    async def write_on():
        while True:
            await asyncio.gather(*(put(store, FOREIGN) for _ in range(20)))

    async with running(write_on()):
        assert not any([await is_from_snapshot(store) for _ in range(5)])
    assert not await is_from_snapshot(store)


@pytest.mark.long
async def test_nor_is_a_member_that_lags_restarts_or_has_been_defragmented(tmp_path):
    flags, tidy = ("--election-timeout=500", "--snapshot-count=10"), rpc.DefragmentRequest()
    async with etcd_cluster(tmp_path, *flags) as cluster, connected(cluster.endpoint) as store:
        assert not await is_from_snapshot(store)
        for process, member in zip(cluster.members, store.members.all, strict=True):
            await process.kill()
            await asyncio.gather(*(put(store, FOREIGN) for _ in range(50)))
            await compact(store)
            await process.spawn()
            async with connected(replace(cluster.endpoint, urls=[member.url])) as alone:
                assert not await is_from_snapshot(alone)
                await alone.members.call(lambda m: m.maintenance.Defragment(tidy))
                assert not await is_from_snapshot(alone)


@pytest.mark.long
@pytest.mark.parametrize(
    ("of_disk", "hub_restarts"), [(False, True), (False, False), (True, False)]
)
async def test_a_snapshot_pauses_the_hub_once_and_ends_its_tokens(tmp_path, of_disk, hub_restarts):
    async with (
        etcd_cluster(tmp_path / "etcd", "--election-timeout=500", size=1) as cluster,
        launchers.hub(tmp_path / "hub", flags=etcd_flags(at := cluster.endpoint)) as hub,
        (former_admin := Http(hub.kubeconfig)).session,
    ):
        [member], snapshot, data = cluster.members, tmp_path / "db", tmp_path / "etcd/etcd-0/data"
        await hub.client.create(TOKEN.path(), LEAKED)
        for number in range(20):
            await hub.client.create(
                CONFIG_MAP.path("default"), {"metadata": {"name": f"c{number}"}}
            )
        tls = f"--cacert={at.ca}", f"--cert={at.cert}", f"--key={at.key}"
        if of_disk:
            member.freeze()
            shutil.copytree(data, snapshot)
            member.thaw()
        else:
            await etcdctl(f"--endpoints={at.urls[0]}", *tls, "snapshot", "save", snapshot)
        await hub.client.delete(TOKEN.path(name="leaked"))

        await (hub.process.kill() if hub_restarts else asyncio.sleep(0))
        await member.kill()
        shutil.rmtree(data)
        same = ("--name=", "--initial-cluster=", "--initial-advertise-peer-urls=")
        identity = [word for word in map(str, member.argv) if word.startswith(same)]
        if of_disk:
            snapshot.rename(data)
        else:
            await etcdctl("snapshot", "restore", snapshot, f"--data-dir={data}", *identity)
        await member.start()
        await (hub.process.start() if hub_restarts else asyncio.sleep(0))

        async def is_refused():
            """A leader whose lease is in the snapshot finds out at its next commit."""
            new = {"metadata": {"generateName": "later-"}}
            return (await former_admin("POST", CONFIG_MAP.path("default"), new)).code == 401

        await until(is_refused)
        assert (await until(lambda: hub.client.get(FLEET)))["spec"] == {"restored": True}
        assert await hub.client.items(TOKEN.path()) == []
        assert len(await hub.client.items(CONFIG_MAP.path())) == 20
        await hub.client.patch(FLEET, {"spec": {"restored": False}})

        await hub.process.stop()
        await member.kill()
        await member.start()
        await hub.process.start()
        assert (await hub.client.get(FLEET))["spec"] == {"restored": False}
        assert hub.process.log.read_text().count("back at an earlier state") == 1


@pytest.mark.long
async def test_a_standby_that_was_away_during_a_rollback_takes_the_new_token(tmp_path):
    async with (
        etcd_cluster(tmp_path / "etcd", "--election-timeout=500", size=1) as cluster,
        hub_replicas(tmp_path, cluster.endpoint, count=2) as replicas,
        connected(cluster.endpoint) as store,
    ):
        [member], snapshot, data = cluster.members, tmp_path / "db", tmp_path / "etcd/etcd-0/data"

        def tokens():
            return {(hub.data_dir / "admin.token").read_text() for hub in replicas.hubs}

        leader, former = await replicas.leader(), tokens()
        member.freeze()
        shutil.copytree(data, snapshot)
        member.thaw()
        for _ in range(100):  # so that the standby's watches wait for a revision that is far ahead
            await put(store, FOREIGN)
        await leader.client.request("DELETE", TOKEN.path(name="admin"))
        await until(lambda: len(tokens()) == 1 and tokens() != former)
        former |= tokens()
        async with KubeClient(from_file(leader.kubeconfig)) as admin:
            await admin.create(CONFIG_MAP.path("default"), {"metadata": {"name": "lost"}})
        [standby] = await replicas.standbys()
        standby.process.freeze()
        await member.kill()
        shutil.rmtree(data)
        snapshot.rename(data)
        await member.start()
        await store.revoke((await store.standing(LEADER_KEY))[0].lease)
        await until(lambda: tokens() - former)
        await replicas.leader()
        standby.process.thaw()
        await until(lambda: len(tokens()) == 1)


async def etcdctl(*words):
    program = (await binary("etcd")).resolve().with_name("etcdctl")
    if "restore" in words and program.with_name("etcdutl").exists():  # 3.6 has only this
        program = program.with_name("etcdutl")
    quiet = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(program, *words, **quiet)
    output, _ = await process.communicate()
    assert process.returncode == 0, output
