"""A cluster that has only nodes, their metrics and the agent, and that no hub knows yet."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from multikueue.agent.core.generated.objects import QUEUE_NAME
from multikueue.model.resources import CLUSTER_QUEUE
from multikueue.sandbox.fleet import ClusterSpec, Worker, pools_of, running_worker
from multikueue.sandbox.manifests import CONFIGS
from multikueue.sandbox.nodes.metrics import simulated_metrics
from multikueue.sandbox.watching import until_all

BARE = "bare"


@asynccontextmanager
async def bare_cluster(folder: Path, *agent_flags: str) -> AsyncIterator[Worker]:
    spec = ClusterSpec(
        BARE, pools_of(BARE, CONFIGS), agent_flags=("--generate-queue", *agent_flags)
    )
    async with running_worker(folder / BARE, spec) as worker, simulated_metrics(worker.plane):
        await until_all(worker.client, CLUSTER_QUEUE, [QUEUE_NAME], "Active")
        yield worker
