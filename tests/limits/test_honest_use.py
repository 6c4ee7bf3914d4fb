"""Under the default limits, through a standby, a takeover and a restore."""

import asyncio
import re
import subprocess
import sys
from collections import Counter

import pytest

from multikueue.host.etcd import embedded_etcd
from multikueue.model.resources import JOB, POD
from multikueue.sandbox import launchers
from multikueue.sandbox.replicas import hub_replicas
from multikueue.store.backup import write_backup
from multikueue.store.etcd import connect
from tests.api.builders import job
from tests.auth.callers import calling
from tests.limits.test_large_groups import create
from tests.support.names import new_namespace

pytestmark = pytest.mark.long
JOBS = 100


async def work(callers, standby):
    """A team sweeps and follows its jobs, while it is scraped and loads the dashboard."""
    ns = await new_namespace(callers.hub.client)
    team = await callers.new("submitter", ns, at=standby)
    async with team.watch(JOB.path(ns)) as following:
        calls = [team("POST", JOB.path(ns), job(ns, f"j{n}")) for n in range(JOBS)]
        calls += [team("GET", path) for path in ("/metrics", "/dashboard/") for _ in range(10)]
        codes = Counter(each.code for each in await asyncio.gather(*calls))
        assert codes == {201: JOBS, 200: 20}
        for _ in range(JOBS):
            await following()
    assert (await team("DELETE", JOB.path(ns), dryRun="All")).code == 200
    assert (await team("DELETE", JOB.path(ns), fieldSelector="metadata.name!=j0")).code == 200


async def holdings(hub):
    """Its pods, and each namespace's waiting jobs as the limit counts them."""
    pods = await hub.client.items(POD.path("default"))
    async with calling(hub) as callers:
        text = (await callers.admin()("GET", "/metrics")).body
    ratios = re.findall(r'used_ratio\{limit="waitingJobs".*\} (\S+)', text)
    return len(pods), [round(float(each) * 1_000_000) for each in ratios]


async def test_no_team_is_refused_and_no_pod_or_count_is_lost(tmp_path):
    backup, expected = tmp_path / "backup", (19, [1] * 7)
    async with (
        embedded_etcd(tmp_path / "store") as at,
        hub_replicas(tmp_path, at, count=2) as replicas,
        connect(at.urls, ca=at.ca, cert=at.cert, key=at.key) as etcd,
    ):
        leader, [standby] = await replicas.leader(), await replicas.standbys()
        async with calling(leader) as callers:
            await asyncio.gather(*(work(callers, standby) for _ in range(6)))
        # The last few pods and the deletion stay amendments for 4 seconds.
        await create(standby.client, "default", range(20), 1000)
        await standby.client.delete(POD.path("default", "p03"))
        with backup.open("wb") as file:
            await write_backup(etcd, file)
        await leader.process.kill()
        assert await holdings(await replicas.leader()) == expected
    restore = [sys.executable, "-m", "multikueue", "restore", backup]
    subprocess.run([*restore, "--data-dir", tmp_path / "restored"], check=True)
    async with launchers.hub(tmp_path / "restored") as hub:
        assert await holdings(hub) == expected
