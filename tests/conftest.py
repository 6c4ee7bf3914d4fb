"""Real servers. Each starts on first use and is shared, so use `tests.support.names`."""

from pathlib import Path

import pytest

from multikueue.host.etcd import embedded_etcd
from multikueue.sandbox.fleet import running_fleet, sandbox_spec

# So that the helpers' assertions also show their values.
pytest.register_assert_rewrite(*(f"tests.{path.name}" for path in Path(__file__).parent.glob("*/")))

IN_THE_SANDBOX = ("sandbox", "cli", "references", "dashboard", "replicas", "auth", "api", "hub")


@pytest.fixture(scope="session")
async def etcd(tmp_path_factory):
    """An `EtcdEndpoint`, with mutual TLS."""
    async with embedded_etcd(tmp_path_factory.mktemp("etcd")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
async def sandbox(tmp_path_factory):
    """The sandbox's `Fleet`. A test leaves it with every process up and no job running."""
    async with running_fleet(tmp_path_factory.mktemp("fleet"), sandbox_spec()) as sandbox:
        yield sandbox


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share servers go to one process, and the largest groups start first.

    All that need no sandbox are one group, so that one process never pays for starting it.
    """

    def place(item):
        folder = item.path.relative_to(config.rootpath / "tests").parts[0]
        if folder not in IN_THE_SANDBOX:
            return -1, "others"
        return IN_THE_SANDBOX.index(folder), item.path.stem if folder == "hub" else folder

    items.sort(key=place)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(place(item)[1]))
