"""Fixtures for a hub of the tests' own over the shared fleet's workers. A conftest imports them."""

from types import SimpleNamespace

import pytest

from tests.hub.rig import checked_rig, running_hub


@pytest.fixture(scope="session")
def workers(fleet):
    return {
        name: SimpleNamespace(kubeconfig=w.plane.kubeconfig, client=w.client)
        for name, w in fleet.workers.items()
    }


def hub_for_each(scope):
    @pytest.fixture(scope=scope)
    async def hub(workers, tmp_path_factory):
        flags = "--fair-sharing", "--keep-remote", "1h"
        async with running_hub(tmp_path_factory.mktemp("hub"), workers, flags) as hub:
            yield hub

    return hub


@pytest.fixture
async def rig(hub, workers):
    if not hub.process.running:
        await hub.process.start()
    async with checked_rig(hub, workers) as rig:
        yield rig
