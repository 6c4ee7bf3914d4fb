"""One worker that serves every kind, and a hub over it.

With `MULTIKUEUE_TEST_WORKERS=kueue` it runs Kueue, which needs `MULTIKUEUE_TEST_CRDS` too.
"""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

pytest.register_assert_rewrite("tests.hub.rig", "tests.kinds.jobs")

from multikueue.model.frameworks.trainer_runtimes import CLUSTER_RUNTIME  # noqa: E402
from multikueue.model.kinds_table import KINDS as BUILT_IN  # noqa: E402
from multikueue.sandbox import launchers  # noqa: E402
from multikueue.sandbox.fleet import running_worker, sandbox_spec  # noqa: E402
from tests.cli.command import Command  # noqa: E402
from tests.hub.rig import checked_rig, running_hub  # noqa: E402
from tests.hub.stock_kueue import stock_kueue  # noqa: E402
from tests.hub.workers import ON_KUEUE, with_role  # noqa: E402
from tests.kinds.examples import DECLARATION, RUNTIME  # noqa: E402
from tests.kinds.jobs import WORKER  # noqa: E402
from tests.kinds.operators import OPERATED, install_crds, standing_in  # noqa: E402

DECLARING = "--config", str(DECLARATION)


@asynccontextmanager
async def _admitter(plane):
    """The CRDs come first, or the garbage collector would take half a minute to see them."""
    await install_crds(plane.client, [*OPERATED, *BUILT_IN.blueprints])
    await plane.client.create(CLUSTER_RUNTIME.path(), RUNTIME)
    frameworks = [f"{each.group}/{each.kind.lower()}" for each in BUILT_IN]
    process = stock_kueue(plane, frameworks) if ON_KUEUE else launchers.agent(plane, *DECLARING)
    async with process as running:
        yield running


@pytest.fixture(scope="package")
async def cluster(tmp_path_factory):
    [spec] = sandbox_spec([WORKER]).clusters
    flavors = [each for each in spec.objects if each["kind"] == "ResourceFlavor"]
    folder, spec = tmp_path_factory.mktemp(WORKER), replace(spec, objects=flavors)
    async with running_worker(folder, spec, _admitter) as cluster, standing_in(cluster.client):
        yield cluster


@pytest.fixture(scope="package")
async def workers(cluster):
    worker = await with_role(cluster.plane)
    # As docs/kinds.md has it.
    rule = '{"apiGroups":["example.com"],"resources":["sweeps"],"verbs":["get","list","watch","create","patch","delete"]}'  # noqa: E501
    patch = f'[{{"op":"add","path":"/rules/-","value":{rule}}}]'
    await worker.kubectl("patch", "clusterrole", "multikueue-hub:jobs", "--type=json", "-p", patch)
    return {WORKER: worker}


@pytest.fixture(scope="package")
async def hub(workers, tmp_path_factory):
    async with running_hub(tmp_path_factory.mktemp("hub"), workers, DECLARING) as hub:
        yield hub


@pytest.fixture(scope="module")
async def rig(hub, workers):
    """The guarantees are checked once its module's tests have run."""
    async with checked_rig(hub, workers, list(BUILT_IN)) as rig:
        await rig.until_health(WORKER, True)
        yield rig


@pytest.fixture
def cli(hub, capsys, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(hub.kubeconfig))
    return Command(capsys, monkeypatch)
