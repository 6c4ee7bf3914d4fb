from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("tests.hub.rig", "tests.cli.command")

from tests.cli.command import Command  # noqa: E402
from tests.hub.rig import checked_rig, running_hub  # noqa: E402


@pytest.fixture(scope="session")
def workers(fleet):
    return {
        name: SimpleNamespace(kubeconfig=w.plane.kubeconfig, client=w.client)
        for name, w in fleet.workers.items()
    }


@pytest.fixture(scope="module")
async def hub(workers, tmp_path_factory):
    flags = "--fair-sharing", "--keep-remote", "1h"
    async with running_hub(tmp_path_factory.mktemp("hub"), workers, flags) as hub:
        yield hub


@pytest.fixture
async def rig(hub, workers):
    if not hub.process.running:
        await hub.process.start()
    async with checked_rig(hub, workers) as rig:
        yield rig


@pytest.fixture
def offline(capsys, monkeypatch, tmp_path):
    """The command, in an empty folder and with no kubeconfig."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return Command(capsys, monkeypatch)


@pytest.fixture
def cli(offline, rig, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(rig.hub.kubeconfig))
    return offline


@pytest.fixture
async def team(rig, cli):
    """It has 2 CPUs, all on gke, and `cli` works in its namespace."""
    team = await rig.team(2, gke=2)
    cli.flags = "-n", team.name
    return team
