"""Fixtures for a hub of the tests' own over the sandbox's workers. A conftest imports them."""

from types import SimpleNamespace

import pytest

from tests.hub.checked_fleet import checked_fleet, running_hub


@pytest.fixture(scope="session")
def workers(sandbox):
    return {
        name: SimpleNamespace(kubeconfig=w.plane.kubeconfig, client=w.client)
        for name, w in sandbox.workers.items()
    }


def hub_for_each(scope):
    @pytest.fixture(scope=scope)
    async def hub(workers, tmp_path_factory):
        flags = "--fair-sharing", "--keep-remote", "1h"
        async with running_hub(tmp_path_factory.mktemp("hub"), workers, flags) as hub:
            yield hub

    return hub


@pytest.fixture
async def fleet(hub, workers):
    if not hub.process.running:
        await hub.process.start()
    async with checked_fleet(hub, workers) as fleet:
        yield fleet
