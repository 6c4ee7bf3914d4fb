"""Faults between a hub and its workers. A module's tests share a hub, set up by its `CONFIG`."""

import json

import pytest

pytest.register_assert_rewrite("tests.hub.faults.lab")

from multikueue.sandbox.guarantees.checker import checking  # noqa: E402
from tests.hub.faults.lab import Lab, running_bench  # noqa: E402


@pytest.fixture(scope="module")
async def bench(request, workers, tmp_path_factory):
    folder, config = tmp_path_factory.mktemp("bench"), request.module.CONFIG
    (file := folder / "config.json").write_text(json.dumps(config))
    flags = ["--config", str(file), "--keep-remote", config.get("keepRemote", "0s")]
    async with running_bench(folder, workers, flags) as bench:
        yield bench


@pytest.fixture
async def lab(bench, workers):
    """With onprem and gke connected. Each test ends with `lab.ends_clean()`."""
    if not bench.hub.process.running:
        await bench.hub.process.start()
    async with checking(bench.hub.client, {n: w.client for n, w in workers.items()}) as checker:
        lab = Lab(bench, workers, checker)
        lab.write_kubeconfig("onprem")
        await lab.reach_gke()
        await lab.mend()
        await lab.until_health("onprem", True)
        yield lab
        await lab.clear()
