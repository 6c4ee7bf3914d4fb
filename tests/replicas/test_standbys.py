import gzip
import json

import pytest
import yaml

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.model.resources import CONFIG_MAP, JOB
from tests.api.http import MERGE, Http
from tests.hub.builders import manifest
from tests.replicas.load import WORKER
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace

FLEET_PATH = FLEET.path(name=FLEET_NAME)


@pytest.fixture
async def http(replicas):
    async with (http := Http((await replicas.standbys())[0].kubeconfig)).session:
        yield http


async def test_one_kubeconfig_works_against_every_replica_and_is_in_no_log(replicas):
    kubeconfig = replicas.hubs[0].kubeconfig
    token = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["token"]
    for number, hub in enumerate(replicas.hubs):
        await Kubectl(kubeconfig)("--server", hub.client.server, "create", "ns", f"via-{number}")
        assert token not in hub.process.log.read_text()
        assert (hub.data_dir / "admin.token").stat().st_mode & 0o777 == 0o600


async def test_kubectl_follows_a_log_through_a_standby(fleet):
    team = await fleet.team(**{WORKER: 100})
    job = await team.submit()
    await job.running_pods()
    await job.until("Running")
    asked = ("logs", "-n", team.name, f"job/{job.name}")
    async with fleet.kubectl.running(*asked, "-f") as process:
        first = (await process.stdout.readline()).decode()
    assert first.strip() and (await fleet.kubectl(*asked)).startswith(first)
    await job.finish()


async def test_a_standby_answers_as_the_leader_does(replicas, http):
    leader = await replicas.leader()
    path = CONFIG_MAP.path(await new_namespace(leader.client))
    packed = gzip.compress(json.dumps(manifest(CONFIG_MAP, "c", data={"v": "é" * 2**18})).encode())
    assert (await http("POST", path, packed, headers={"Content-Encoding": "gzip"})).code == 201
    requests = [
        (200, ("GET", f"{path}/c"), {}),
        (200, ("GET", path), {"labelSelector": "a notin (b, c)", "limit": "1"}),
        (404, ("GET", f"{path}/%C3%A9%2F%20"), {}),
        (400, ("POST", path, b"{"), {}),
        (415, ("POST", path, b"{}", "text/plain"), {}),
        (401, ("GET", path), {"headers": {"Authorization": "Bearer wrong"}}),
        (405, ("DELETE", JOB.path()), {}),
    ]
    async with (direct := Http(leader.kubeconfig)).session:
        for code, args, options in requests:
            ours, theirs = await http(*args, **options), await direct(*args, **options)
            for answer in (ours, theirs):
                answer.body["metadata"].pop("resourceVersion", None)
            assert (ours.code, ours.body) == (code, theirs.body)
        assert (await direct("GET", "/readyz/leader")).code == 200
    assert [(await http("GET", p)).code for p in ("/readyz", "/readyz/leader")] == [200, 503]


async def test_the_fleet_has_two_switches_and_cannot_be_made_or_deleted(http):
    assert [fleet["spec"] for fleet in (await http("GET", FLEET.path())).body["items"]] == [{}]
    async with http.watch(FLEET.path()) as following:
        await following()
        for spec, stored in (({"paused": True}, {"paused": True}), (None, {})):
            assert (await http("PATCH", FLEET_PATH, {"spec": spec}, MERGE)).code == 200
            assert (await following())[1]["spec"] == stored
    for field, patch in {
        "spec.paused": {"spec": {"paused": "true"}},
        "spec.restored": {"spec": {"restored": 1}},
        "spec.pause": {"spec": {"pause": True}},
        "spec": {"spec": []},
        "paused": {"paused": True},
    }.items():
        assert (await http("PATCH", FLEET_PATH, patch, MERGE)).field == field
    assert (await http("DELETE", FLEET_PATH)).code == 405
    assert (await http("POST", FLEET.path(), manifest(FLEET, "b"))).code == 405
