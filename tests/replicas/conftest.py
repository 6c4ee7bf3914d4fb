import re

import pytest

from multikueue.sandbox.fleet import running_worker, sandbox_spec
from multikueue.sandbox.manifests import create_missing
from multikueue.sandbox.replicas import etcd_cluster, hub_replicas
from tests.hub.checked_fleet import checked_fleet
from tests.hub.workers import with_role
from tests.replicas.load import WORKER
from tests.support.logs import FAULT


@pytest.fixture(scope="package")
async def workers(tmp_path_factory):
    [spec] = (cluster for cluster in sandbox_spec().clusters if cluster.name == WORKER)
    async with running_worker(tmp_path_factory.mktemp(WORKER), spec) as worker:
        yield {WORKER: await with_role(worker.plane)}


@pytest.fixture(scope="package")
async def cluster(tmp_path_factory):
    async with etcd_cluster(tmp_path_factory.mktemp("etcds")) as cluster:
        yield cluster


@pytest.fixture(scope="package")
async def shared_replicas(cluster, workers, tmp_path_factory):
    folder, flags = tmp_path_factory.mktemp("replicas"), ["--keep-remote", "0s"]
    kubeconfigs = {WORKER: workers[WORKER].kubeconfig}
    async with hub_replicas(folder, cluster.endpoint, kubeconfigs, flags) as replicas:
        flavors = [obj for obj in sandbox_spec().hub_objects if obj["kind"] == "ResourceFlavor"]
        await create_missing((await replicas.leader()).client, flavors)
        yield replicas


@pytest.fixture
async def replicas(cluster, shared_replicas):
    """With every process up. None of them may log an error."""
    await cluster.mend()
    await shared_replicas.mend()
    yield shared_replicas
    for hub in shared_replicas.hubs:
        log = hub.process.log.read_text()
        assert not re.search(FAULT, log), log


@pytest.fixture
async def fleet(cluster, replicas, workers):
    """Its client talks to a replica that stands by at first."""
    async with checked_fleet((await replicas.standbys())[0], workers) as fleet:
        yield fleet
        await cluster.mend()
