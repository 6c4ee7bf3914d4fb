"""One worker with simulated nodes. Its agent is the chart's, under the chart's role."""

from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from multikueue.model.resources import WORKLOAD
from multikueue.sandbox.fleet import running_worker, sandbox_spec
from tests.cli.command import Command
from tests.deploy.pods import DEPLOYMENT, pods_of
from tests.deploy.setups import AGENT_NAMESPACE, AGENT_VALUES, restricted
from tests.support.waiting import until


@asynccontextmanager
async def _agent_from_chart(plane):
    helm = await restricted(plane, AGENT_NAMESPACE)
    await helm.install("agent", **AGENT_VALUES)
    [pod] = await pods_of(plane, helm.namespace, DEPLOYMENT, "multikueue-agent", plane.folder)
    async with await pod.process() as process:
        await until(lambda: plane.client.get(WORKLOAD.path()))
        yield process


@pytest.fixture(scope="package")
async def worker(tmp_path_factory):
    """It has gke's nodes, and starts with no queues."""
    spec = replace(sandbox_spec(["gke"]).clusters[0], objects=())
    async with running_worker(tmp_path_factory.mktemp("gke"), spec, _agent_from_chart) as worker:
        yield worker


@pytest.fixture
def command(capsys, monkeypatch):
    return Command(capsys, monkeypatch)
