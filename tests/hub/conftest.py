import json
from contextlib import AsyncExitStack

import pytest

from multikueue.sandbox.relay import Relay
from tests.hub.checked_fleet import checked_fleet, running_hub
from tests.hub.workers import ON_KUEUE, running_workers, with_role
from tests.support.names import unique


@pytest.fixture(scope="session")
async def workers_with_kueue(tmp_path_factory):
    async with running_workers(tmp_path_factory.mktemp("workers")) as running:
        yield running


@pytest.fixture(scope="session")
def clusters(request):
    if ON_KUEUE:
        return request.getfixturevalue("workers_with_kueue")
    return request.getfixturevalue("sandbox").workers


@pytest.fixture(scope="session")
async def workers(clusters):
    """onprem, gke and aks. The tests reach workers in no other way, so they suit Kueue too."""
    return {name: await with_role(cluster.plane) for name, cluster in clusters.items()}


@pytest.fixture(scope="package")
async def shared_hub(workers, tmp_path_factory):
    async with running_hub(tmp_path_factory.mktemp("hub"), workers) as hub:
        yield hub


@pytest.fixture
async def fleet(shared_hub, workers):
    """On a hub that tests share. It remembers slow workers, so do not count on the listed order."""
    if not shared_hub.process.running:
        await shared_hub.process.start()
    async with checked_fleet(shared_hub, workers) as fleet:
        yield fleet


@pytest.fixture(scope="module")
async def configured_hub(request, workers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("configured")
    (config := folder / "config.json").write_text(json.dumps(request.module.CONFIG))
    async with running_hub(folder / "hub", workers, ["--config", str(config)]) as hub:
        yield hub


@pytest.fixture
async def configured_fleet(configured_hub, workers):
    """On a hub that one module's tests share, whose `--config` is that module's `CONFIG`."""
    async with checked_fleet(configured_hub, workers) as fleet:
        yield fleet


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def own_fleet(stack, workers, tmp_path):
    """`await own_fleet(*flags)` is a fleet on a hub of the test's own."""

    async def start(*flags, kubeconfigs=None):
        hub = running_hub(tmp_path / unique("hub"), workers, flags, kubeconfigs)
        return await stack.enter_async_context(
            checked_fleet(await stack.enter_async_context(hub), workers)
        )

    return start


@pytest.fixture
def relayed_fleet(own_fleet, stack, workers, tmp_path):
    """`await relayed_fleet("gke")` is such a fleet, and the relay by which its hub reaches gke."""

    async def start(cluster, *flags):
        relay = await stack.enter_async_context(Relay(workers[cluster].client.server))
        kubeconfigs = {name: worker.kubeconfig for name, worker in workers.items()}
        kubeconfigs[cluster] = relay.rewrite(kubeconfigs[cluster], tmp_path / unique(cluster))
        return await own_fleet(*flags, kubeconfigs=kubeconfigs), relay

    return start
