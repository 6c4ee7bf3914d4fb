import asyncio
import json

import pytest

from multikueue.model.resources import CONFIG_MAP, JOB
from multikueue.store.format import LEADER_KEY
from tests.api.http import Http
from tests.hub.builders import manifest
from tests.replicas.load import WORKER, steady_load
from tests.support.names import new_namespace
from tests.support.stores import connected
from tests.support.waiting import until


async def test_every_job_runs_once_when_the_leader_is_killed(replicas, fleet):
    leader = await replicas.leader()
    async with steady_load(fleet):
        await leader.process.kill()
    assert await replicas.leader() is not leader


async def test_a_leader_that_stops_cleanly_leaves_no_lease_to_wait_out(cluster, replicas, fleet):
    leader = await replicas.leader()
    async with steady_load(fleet), connected(cluster.endpoint) as etcd:
        await leader.process.stop()
        holder, _ = await etcd.get(LEADER_KEY)
    assert leader.client.server.encode() not in (holder or b"")


@pytest.mark.long
async def test_every_job_runs_once_when_the_leader_is_frozen_and_thawed(replicas, fleet):
    leader = await replicas.leader()
    async with steady_load(fleet) as load:
        leader.process.freeze()
        await load.progresses()
        leader.process.thaw()
    assert await replicas.leader() is not leader
    await until(lambda: leader.client.get(JOB.path()))  # it is a standby again


async def test_a_thawed_leader_serves_no_stale_read_and_stores_no_stale_write(replicas):
    old = await replicas.leader()
    ns = await new_namespace(old.client)
    path = CONFIG_MAP.path(ns, "c")
    made = await old.client.create(CONFIG_MAP.path(ns), manifest(CONFIG_MAP, "c", data={"v": "1"}))
    async with (http := Http(old.kubeconfig)).session:
        await asyncio.gather(*(http("GET", path) for _ in range(3)))  # opens the connections
        old.process.freeze()
        await (await replicas.leader()).client.patch(path, {"data": {"v": "2"}})
        waiting = asyncio.gather(http("GET", path), http("PUT", path, made | {"data": {"v": "0"}}))
        await (await replicas.leader()).client.get(path)  # meanwhile, those two are sent
        old.process.thaw()
        read, written = await waiting
    assert (read.code, read.body["data"]) == (200, {"v": "2"})
    assert written.code in (409, 503)
    assert (await old.client.get(path))["data"] == {"v": "2"}


async def test_a_standby_takes_over_waiting_and_running_jobs_as_they_were_last_left(
    replicas, fleet
):
    team = await fleet.team(1, **{WORKER: 100})
    running = await team.submit()
    await running.until("Running")
    deleted, held, waiting = [await team.submit() for _ in range(3)]
    await deleted.delete()
    await fleet.hub.client.patch(held.path, {"spec": {"suspend": True}})
    await (await replicas.leader()).process.stop()
    await running.finish()
    await waiting.finish()
    assert await held.attempts() == []
    await fleet.hub.client.patch(held.path, {"spec": {"suspend": False}})
    await held.finish()
    assert len(await fleet.hub.client.items(JOB.path(team.name))) == 3


async def test_a_watch_resumes_from_any_version_under_the_next_leader(replicas):
    leader, (standby, _) = await replicas.leader(), await replicas.standbys()
    client, path = standby.client, CONFIG_MAP.path(await new_namespace(standby.client))
    start = (await client.get(path))["metadata"]["resourceVersion"]

    async def come_and_go(name):
        await client.create(path, manifest(CONFIG_MAP, name))
        await client.patch(f"{path}/{name}", {"data": {"v": "1"}})
        await client.delete(f"{path}/{name}")

    async with (http := Http(standby.kubeconfig)).session:
        async with http.watch(path, resourceVersion=start) as following:
            await asyncio.gather(*map(come_and_go, "abc"))
            seen = [await following() for _ in range(9)]
            await leader.process.kill()
            assert await following() is None  # an orderly end, which any client resumes from
        after = await until(lambda: client.create(path, manifest(CONFIG_MAP, "after")))
        for index, (_, obj) in enumerate(seen):
            version = obj["metadata"]["resourceVersion"]
            async with http.watch(path, resourceVersion=version) as following:
                rest = [await following() for _ in seen[index:]]
            assert json.dumps(rest) == json.dumps([*seen[index + 1 :], ("ADDED", after)])
