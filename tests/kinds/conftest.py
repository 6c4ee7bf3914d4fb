"""One worker that serves every kind, and a hub over it.

With `MULTIKUEUE_TEST_WORKERS=kueue` it runs Kueue, which needs `MULTIKUEUE_TEST_CRDS` too.
"""

import json
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

import pytest

from multikueue.kube.files.manifests import read_documents
from multikueue.model.kinds.builtin.trainer_runtimes import CLUSTER_RUNTIME
from multikueue.model.kinds.table import KINDS as BUILT_IN
from multikueue.sandbox import launchers
from multikueue.sandbox.fleet import running_worker, sandbox_spec
from tests.cli.command import Command
from tests.hub.checked_fleet import checked_fleet, running_hub
from tests.hub.stock_kueue import stock_kueue
from tests.hub.workers import ON_KUEUE, with_role
from tests.kinds.examples import DECLARATION, KINDS, LATECOMER, RUNTIME
from tests.kinds.jobs import CHECKED, WORKER, let_hub_use
from tests.kinds.operators import OPERATED, install_crds, standing_in


@pytest.fixture(scope="package")
def settings(tmp_path_factory):
    """The flags that declare Sweep, and Latecomer, which is like it but has no CRD at first."""
    [document], path = read_documents(DECLARATION), tmp_path_factory.mktemp("kinds") / "config.json"
    its = {"apiVersion": LATECOMER.api_version, "kind": LATECOMER.kind, "plural": LATECOMER.plural}
    document["kinds"].append(document["kinds"][0] | its)
    path.write_text(json.dumps(document))
    return "--config", str(path)


@asynccontextmanager
async def _admitter(settings, plane):
    """The CRDs come first, or the garbage collector would take half a minute to see them."""
    await install_crds(plane.client, [*OPERATED, *BUILT_IN.blueprints])
    await plane.client.create(CLUSTER_RUNTIME.path(), RUNTIME)
    groups = {each.kind.lower(): each.group for each in CHECKED}
    frameworks = ["pod", *(f"{groups[k]}/{k}".removeprefix("apps/") for k in groups)]
    process = stock_kueue(plane, frameworks) if ON_KUEUE else launchers.agent(plane, *settings)
    async with process as running:
        yield running


@pytest.fixture(scope="package")
async def cluster(settings, tmp_path_factory):
    [spec] = sandbox_spec([WORKER]).clusters
    flavors = [each for each in spec.objects if each["kind"] == "ResourceFlavor"]
    folder, spec = tmp_path_factory.mktemp(WORKER), replace(spec, objects=flavors)
    async with (
        running_worker(folder, spec, partial(_admitter, settings)) as cluster,
        standing_in(cluster.client),
    ):
        yield cluster


@pytest.fixture(scope="package")
async def workers(cluster):
    worker = await with_role(cluster.plane)
    await let_hub_use(worker, KINDS.named("Sweep").resource)
    return {WORKER: worker}


@pytest.fixture(scope="package")
async def hub(workers, settings, tmp_path_factory):
    async with running_hub(tmp_path_factory.mktemp("hub"), workers, settings) as hub:
        yield hub


@pytest.fixture(scope="module")
async def fleet(hub, workers):
    """The guarantees are checked once its module's tests have run."""
    async with checked_fleet(hub, workers, CHECKED) as fleet:
        await fleet.until_health(WORKER, True)
        yield fleet


@pytest.fixture
def cli(hub, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
    return Command(capsys, monkeypatch)
