"""Two control planes. The agent always runs under the role that its chart grants."""

from contextlib import asynccontextmanager

import pytest

from tests.agent.cluster import agent_cluster
from tests.agent.tenant import Tenant

USAGE = {"usageHalfLifeSeconds": 600}


@pytest.fixture(scope="package")
async def shared(tmp_path_factory):
    """A cluster whose agent runs throughout. It has no controllers: tests write Jobs' status."""
    async with (
        agent_cluster(tmp_path_factory.mktemp("shared")) as cluster,
        cluster.agent(admissionFairSharing=USAGE),
    ):
        yield cluster


@pytest.fixture(scope="package")
async def spare(tmp_path_factory):
    """A cluster with the CRDs and the Job controller, on which each test starts its own agents."""
    async with agent_cluster(tmp_path_factory.mktemp("spare"), controllers=True) as cluster:
        async with cluster.agent():
            pass
        yield cluster


@pytest.fixture
async def tenant(shared):
    async with _tenant_on(shared) as tenant:
        yield tenant


@pytest.fixture
async def guest(spare):
    """A tenant of the spare cluster."""
    async with _tenant_on(spare) as tenant:
        yield tenant


@asynccontextmanager
async def _tenant_on(cluster):
    tenant = await Tenant.on(cluster.client)
    yield tenant
    await cluster.clear(tenant.name)
