import asyncio

import msgspec
import pytest

from multikueue.dispatch.jobs.records import JobRecord
from multikueue.host.etcd import embedded_etcd
from multikueue.hub.leadership.namespace_usage import NamespaceUsage
from multikueue.hub.settings import Limits
from multikueue.model.errors import ApiError
from multikueue.model.kinds.table import KINDS
from multikueue.model.resources import CONFIG_MAP, JOB
from multikueue.sandbox.replicas import hub_replicas
from multikueue.store.collection import Change, Entry
from tests.api.builders import job, manifest
from tests.api.http import MERGE
from tests.support.names import new_namespace

KEY = "team", "old"


def bulky(name, size):
    return manifest("v1", "ConfigMap", name, data={"pad": "x" * size})


async def test_a_namespace_gets_exactly_its_waiting_jobs_and_others_get_theirs(hub, team, ns):
    answers = await asyncio.gather(
        *(team("POST", JOB.path(ns), job(ns, f"j{n}")) for n in range(8))
    )
    assert sorted(each.code for each in answers) == [201] * 3 + [403] * 5
    refusal = max(answers, key=lambda each: each.code).body
    assert f"exceeded quota: namespace {ns} has 3 jobs" in refusal["message"]
    assert "limits.waitingJobs" in refusal["message"]
    assert (await team("POST", JOB.path(ns), job(ns), dryRun="All")).code == 403
    assert f'limit="waitingJobs",namespace="{ns}"}} 1.0' in (await team("GET", "/metrics")).body
    other = await new_namespace(hub.client)
    await hub.client.create(JOB.path(other), job(other))

    path = JOB.path(ns, min(answers, key=lambda each: each.code).body["metadata"]["name"])
    assert (await team("PATCH", path, {"spec": {"suspend": True}}, MERGE)).code == 200
    assert (await team("DELETE", path)).code == 200
    assert (await team("POST", JOB.path(ns), job(ns))).code == 201


async def test_config_maps_and_edits_count_towards_storage(callers, ns):
    admin, path = callers.admin(), CONFIG_MAP.path(ns)
    for name, size in (("a", 900_000), ("b", 900_000), ("c", 1)):
        assert (await admin("POST", path, bulky(name, size))).code == 201
    refusal = await admin("POST", path, bulky("d", 900_000))
    assert refusal.code == 403 and "1.7 MiB of jobs and ConfigMaps" in refusal.body["message"]
    assert (await admin("PUT", f"{path}/c", bulky("c", 900_000))).code == 403
    assert (await admin("PUT", f"{path}/a", bulky("a", 1))).code == 200
    assert (await admin("PUT", f"{path}/c", bulky("c", 900_000))).code == 200


@pytest.mark.long
async def test_what_is_stored_still_counts_after_a_restart(tmp_path):
    (config := tmp_path / "hub.yaml").write_text("limits: {waitingJobs: 2}")
    async with (
        embedded_etcd(tmp_path / "store") as etcd,
        hub_replicas(tmp_path, etcd, flags=[f"--config={config}"], count=2) as replicas,
    ):
        first, path = await replicas.leader(), JOB.path("default")
        for name in ("a", "b"):
            await first.client.create(path, job("default", name))
        await first.client.delete(f"{path}/a")
        for name in ("c", None):  # a standby that followed, and then one that loaded
            leader = await replicas.leader()
            await leader.process.stop()
            successor = await replicas.leader()
            if name:
                await leader.process.start()
                await successor.client.create(path, job("default", name))
            with pytest.raises(ApiError, match="has 2 jobs"):
                await successor.client.create(path, job("default", "d"))


def stored(size, finished_at=None):
    record = msgspec.json.encode(JobRecord(received_at=1, finished_at=finished_at))
    return Entry(KEY, 1, {}, b"x" * size, record)


def test_a_finished_job_stops_waiting_and_still_takes_a_share_of_etcd():
    usage = NamespaceUsage(Limits(waiting_jobs=1), KINDS, lambda: 4 * 10_000)
    usage.changed(JOB, Change(1, KEY, None, waiting := stored(5000)))
    with pytest.raises(ApiError, match="waitingJobs"):
        usage.check(JOB, None, job("team"), 1000)
    usage.changed(JOB, Change(2, KEY, waiting, finished := stored(5000, finished_at=2)))
    usage.check(JOB, None, job("team"), 1000)
    with pytest.raises(ApiError, match="delete finished jobs"):
        usage.check(JOB, None, job("team"), 5000)
    usage.changed(JOB, Change(3, KEY, finished, None))
    assert list(usage.metrics()) == []


def test_a_full_namespace_takes_small_edits_but_not_without_end():
    usage = NamespaceUsage(Limits(), KINDS, lambda: 4 * 100_000)
    usage.changed(JOB, Change(1, KEY, None, old := stored(100_000)))
    usage.check(JOB, old, job("team"), 100_100)
    usage.changed(JOB, Change(1, KEY, None, stored(10_000)))
    usage.check(JOB, old, job("team"), 100_000)
    with pytest.raises(ApiError, match="storage"):
        usage.check(JOB, old, job("team"), 100_100)
