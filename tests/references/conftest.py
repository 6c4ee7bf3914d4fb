import pytest

pytest.register_assert_rewrite("tests.hub.rig", "tests.cli.command")

from tests.cli.command import Command  # noqa: E402
from tests.hub.rig import checked_rig, running_hub  # noqa: E402
from tests.hub.workers import with_role  # noqa: E402


@pytest.fixture(scope="package")
async def workers(fleet):
    return {name: await with_role(fleet.workers[name].plane) for name in ("gke", "aks")}


@pytest.fixture(scope="package")
async def hub(workers, tmp_path_factory):
    """It keeps no finished copy, so what it shows of one is from its own record."""
    async with running_hub(tmp_path_factory.mktemp("hub"), workers) as hub:
        yield hub


@pytest.fixture
async def rig(hub, workers):
    async with checked_rig(hub, workers) as rig:
        yield rig


@pytest.fixture
def cli(hub, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
    return Command(capsys, monkeypatch)
