"""Two replicas of a hub that trusts an issuer, over one of the sandbox's workers."""

import json
import re

import pytest

from multikueue.host.etcd import embedded_etcd
from multikueue.sandbox.replicas import hub_replicas
from tests.auth.callers import calling
from tests.auth.issuer import AUDIENCE, running_issuer
from tests.auth.scene import OURS, THEIRS, WORKER, two_teams
from tests.cli.command import Command
from tests.support import logs
from tests.support.names import new_namespace
from tests.telemetry.collector import over_http

ROLES = [
    {"group": "platform", "role": "admin"},
    {"group": "ours", "role": "submitter", "namespaces": [OURS]},
    {"group": "guests", "role": "viewer", "namespaces": [OURS, THEIRS]},
]


@pytest.fixture(scope="package")
async def issuer(tmp_path_factory):
    async with running_issuer(tmp_path_factory.mktemp("issuer")) as issuer:
        yield issuer


@pytest.fixture(scope="package")
async def collector():
    async with over_http() as collector:
        yield collector


@pytest.fixture(scope="package")
async def store(tmp_path_factory):
    async with embedded_etcd(tmp_path_factory.mktemp("store")) as endpoint:
        yield endpoint


@pytest.fixture(scope="package")
async def replicas(store, issuer, collector, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replicas")
    oidc = {"issuer": issuer.url, "audience": AUDIENCE, "ca": str(issuer.ca), "roles": ROLES}
    (config := folder / "config.json").write_text(json.dumps({"oidc": oidc, "keepRemote": "0s"}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        patch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
        async with hub_replicas(folder, store, flags=["--config", str(config)], count=2) as pair:
            patch.undo()  # they have it now, and no other process should
            yield pair
    for hub in pair.hubs:
        assert not re.search(logs.FAULT, log := hub.process.log.read_text()), log


@pytest.fixture
async def hub(replicas):
    return await replicas.leader()


@pytest.fixture
async def standby(replicas):
    return (await replicas.standbys())[0]


@pytest.fixture
async def callers(hub):
    async with calling(hub) as callers:
        yield callers


@pytest.fixture
async def ns(hub):
    return await new_namespace(hub.client)


@pytest.fixture
def cli(hub, capsys, monkeypatch, tmp_path):
    """As the admin, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
    return Command(capsys, monkeypatch)


@pytest.fixture(scope="package")
async def scene(replicas, sandbox):
    async with two_teams(await replicas.leader(), sandbox.workers[WORKER]) as scene:
        yield scene
