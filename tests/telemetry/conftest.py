"""One worker and one hub, both of which export spans and serve metrics."""

from dataclasses import replace

import pytest

from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.sandbox.fleet import running_worker, sandbox_spec
from tests.hub.checked_fleet import checked_fleet, running_hub
from tests.hub.workers import with_role
from tests.telemetry.collector import over_http


@pytest.fixture(scope="package")
async def collector():
    async with over_http() as collector:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
            yield collector


@pytest.fixture(scope="package")
def agent_address():
    return f"{LOOPBACK}:{reserve_port()}"


@pytest.fixture(scope="package")
async def workers(collector, agent_address, tmp_path_factory):
    [spec] = (cluster for cluster in sandbox_spec().clusters if cluster.name == "aks")
    spec = replace(spec, agent_flags=("--metrics-listen", agent_address))
    async with running_worker(tmp_path_factory.mktemp("aks"), spec) as worker:
        yield {"aks": await with_role(worker.plane)}


@pytest.fixture(scope="package")
async def hub(workers, tmp_path_factory):
    async with running_hub(tmp_path_factory.mktemp("hub"), workers, ["--fair-sharing"]) as hub:
        yield hub


@pytest.fixture
async def fleet(hub, workers):
    async with checked_fleet(hub, workers) as fleet:
        yield fleet
