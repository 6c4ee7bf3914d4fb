"""Real servers. Each starts on first use and is shared, so use `tests.support.names`."""

import pytest

from multikueue.host.etcd import embedded_etcd
from multikueue.sandbox.control_plane import control_plane
from multikueue.sandbox.fleet import running_fleet, sandbox_spec

pytest.register_assert_rewrite("tests.support")

SLOWEST = ("hub", "hub/faults", "drills", "agent", "replicas", "sandbox", "cli", "api", "sim")


@pytest.fixture(scope="session")
async def etcd(tmp_path_factory):
    """An `EtcdEndpoint`, with mutual TLS."""
    async with embedded_etcd(tmp_path_factory.mktemp("etcd")) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
async def bare_plane(tmp_path_factory):
    """A `ControlPlane` of etcd and kube-apiserver alone: Jobs get no pods, and no one collects."""
    async with control_plane(tmp_path_factory.mktemp("bare"), "bare") as plane:
        yield plane


@pytest.fixture(scope="session")
async def fleet(tmp_path_factory):
    """The sandbox's `Fleet`. A test leaves it with every process up and no job running."""
    async with running_fleet(tmp_path_factory.mktemp("fleet"), sandbox_spec()) as fleet:
        yield fleet


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """One folder's tests share servers, so they go to one process. The slowest start first."""

    def folder(item):
        return item.path.parent.relative_to(config.rootpath / "tests").as_posix()

    def place(item):
        return SLOWEST.index(folder(item)) if folder(item) in SLOWEST else len(SLOWEST)

    items.sort(key=place)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(folder(item)))
