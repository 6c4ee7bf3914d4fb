import pytest

from tests.cli.command import Command
from tests.hub import fleet_fixtures

workers, fleet = fleet_fixtures.workers, fleet_fixtures.fleet
hub = fleet_fixtures.hub_for_each("module")


@pytest.fixture
def offline(capsys, monkeypatch, tmp_path):
    """The command, in an empty folder and with no kubeconfig."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "absent"))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    return Command(capsys, monkeypatch)


@pytest.fixture
def cli(offline, fleet, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(fleet.hub.kubeconfig))
    return offline


@pytest.fixture
async def team(fleet, cli):
    """It has 2 CPUs, all on gke, and `cli` works in its namespace."""
    team = await fleet.team(2, gke=2)
    cli.flags = "-n", team.name
    return team
