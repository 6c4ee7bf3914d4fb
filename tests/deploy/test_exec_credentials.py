"""A real hub, whose kubeconfig for its worker runs a plugin."""

import base64

import psutil
import pytest

from multikueue.cli.client.clusters.worker_account import apply, revoke_others
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.hub.workers.pool import cluster_for_flag
from multikueue.model.access.worker_role import ACCOUNT_NAMESPACE, grants, own_account
from multikueue.model.resources import KUEUE_NAMESPACE, MULTIKUEUE_CLUSTER, SECRET, SERVICE_ACCOUNT
from multikueue.sandbox import launchers
from tests.deploy.setups import new_team, runs_a_job, until_link_says
from tests.support.exec_plugin import Plugin
from tests.support.names import unique
from tests.support.waiting import until


@pytest.fixture(scope="module")
async def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exec")
    async with launchers.hub(folder / "hub", flags=["--kubeconfig-dir", folder / "given"]) as hub:
        yield hub


async def new_account(client):
    """Its name, and a token."""
    name = unique("account")
    await apply(client, [*own_account(name), *grants(name, None, None)])
    path = SERVICE_ACCOUNT.path(ACCOUNT_NAMESPACE, name, "token")
    return name, (await client.create(path, {"spec": {}}))["status"]["token"]


async def test_a_token_is_renewed_on_a_401_and_on_expiry_over_one_connection(hub, worker):
    (first, old), (_, new) = [await new_account(worker.client) for _ in range(2)]
    team = await new_team(worker.client, hub.client)
    (folder := hub.data_dir.parent / "given").mkdir()
    plugin = Plugin(folder, worker.plane.kubeconfig, provideClusterInfo=True)
    plugin.answer("revoked", seconds=3600, once=True)
    plugin.answer(old, seconds=0)
    await hub.client.create(MULTIKUEUE_CLUSTER.path(), cluster_for_flag("gke", plugin.kubeconfig))
    assert await runs_a_job(hub.client, team)

    plugin.write("hold")
    await until(lambda: psutil.pid_exists(int(plugin.runs[-1][0])))
    assert await hub.client.get(MULTIKUEUE_CLUSTER.path(name="gke"))  # while the plugin hangs
    plugin.answer(new, seconds=3600)
    (folder / "hold").unlink()
    assert await runs_a_job(hub.client, team)
    await revoke_others(worker.client, first, ())
    assert await runs_a_job(hub.client, team)

    log = hub.process.log.read_text()
    assert log.count("worker gke is connected") == 1
    assert old not in log and new not in log


async def test_a_kubeconfig_that_comes_through_the_api_runs_nothing(hub, worker, tmp_path):
    plugin = Plugin(tmp_path, worker.plane.kubeconfig, command=str(tmp_path / "plugin"))
    plugin.answer(plugin.admin_token)
    data = {"kubeconfig": base64.b64encode(plugin.kubeconfig.read_bytes()).decode()}
    secret = SECRET.manifest("plugin", KUEUE_NAMESPACE, data=data)
    await hub.client.create(SECRET.path(KUEUE_NAMESPACE), secret)
    roundabout = hub.data_dir.parent / "given/../.." / tmp_path.name / plugin.kubeconfig.name
    for name, kind, location, refusal in (
        ("by-secret", "Secret", "plugin", "users[0].user.exec is not allowed"),
        ("by-path", "Path", plugin.kubeconfig, "was not given to this hub"),
        ("by-dots", "Path", roundabout, "was not given to this hub"),
    ):
        source = {"kubeConfig": {"locationType": kind, "location": str(location)}}
        cluster = MULTIKUEUE_CLUSTER.manifest(name, spec={"clusterSource": source})
        await hub.client.create(MULTIKUEUE_CLUSTER.path(), cluster)
        await until_link_says(hub.client, name, refusal)
        check = await hub.client.get(FLEET.path("", FLEET_NAME, "check"), {"cluster": name})
        assert refusal in check["findings"][0]["fault"]
    assert plugin.runs == []
