"""Reads `metrics.k8s.io` for colocation. It cannot be watched."""

import asyncio
import logging
import time
from collections.abc import Callable

from multikueue.agent.core.node_keeper import NodeKeeper
from multikueue.kube.client import KubeClient
from multikueue.model.errors import Problem
from multikueue.model.hardware.colocation import NODE_METRICS, POD_METRICS
from multikueue.model.text import printable
from multikueue.model.trouble import Trouble

log = logging.getLogger(__name__)


async def sample_forever(
    client: KubeClient, node_keeper: NodeKeeper, interval: float, wake: Callable[[], None]
) -> None:
    trouble = Trouble()
    while True:
        started = time.monotonic()
        if node_keeper.needs_metrics:
            try:
                nodes = await client.items(NODE_METRICS.path())
                pods = await client.items(POD_METRICS.path())
            except Problem as problem:
                if trouble.note(problem):
                    why = printable(str(problem))
                    log.warning("colocation cannot read metrics.k8s.io: %s", why)
            else:
                trouble.clear()
                node_keeper.sampled(nodes, pods, time.time())
                wake()
        await asyncio.sleep(interval - (time.monotonic() - started))
