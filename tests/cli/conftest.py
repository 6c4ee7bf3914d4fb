import pytest

pytest.register_assert_rewrite("tests.hub.rig", "tests.cli.command")

from tests.cli.command import Command  # noqa: E402
from tests.hub import fleet_fixtures  # noqa: E402

workers, rig = fleet_fixtures.workers, fleet_fixtures.rig
hub = fleet_fixtures.hub_for_each("module")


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
