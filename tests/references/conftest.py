import pytest

from tests.cli.command import Command
from tests.hub.checked_fleet import checked_fleet, running_hub
from tests.hub.workers import with_role


@pytest.fixture(scope="package")
async def workers(sandbox):
    return {name: await with_role(sandbox.workers[name].plane) for name in ("gke", "aks")}


@pytest.fixture(scope="package")
async def hub(workers, tmp_path_factory):
    """It keeps no finished copy, so what it shows of one is from its own record."""
    async with running_hub(tmp_path_factory.mktemp("hub"), workers) as hub:
        yield hub


@pytest.fixture
async def fleet(hub, workers):
    async with checked_fleet(hub, workers) as fleet:
        yield fleet


@pytest.fixture
def cli(hub, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
    return Command(capsys, monkeypatch)
