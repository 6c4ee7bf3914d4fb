"""Faults between a hub and its workers. A module's tests share a hub, set up by its `CONFIG`."""

import json

import pytest

from multikueue.sandbox.guarantees.checker import checking
from tests.hub.faults.faulty_fleet import FaultyFleet, running_relayed_hub


@pytest.fixture(scope="module")
async def relayed(request, workers, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("relayed"), request.module.CONFIG
    (file := folder / "config.json").write_text(json.dumps(config))
    flags = ["--config", str(file), "--keep-remote", config.get("keepRemote", "0s")]
    async with running_relayed_hub(folder, workers, flags) as relayed:
        yield relayed


@pytest.fixture
async def fleet(relayed, workers):
    """With onprem and gke connected. Each test ends with `fleet.ends_clean()`."""
    if not relayed.hub.process.running:
        await relayed.hub.process.start()
    async with checking(relayed.hub.client, {n: w.client for n, w in workers.items()}) as checker:
        fleet = FaultyFleet(relayed, workers, checker)
        fleet.write_kubeconfig("onprem")
        await fleet.reach_gke()
        await fleet.mend()
        await fleet.until_health("onprem", True)
        yield fleet
        await fleet.clear()
