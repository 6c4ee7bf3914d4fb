"""One simulated kubelet for all of a cluster's simulated nodes."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from multikueue.host.certificates import server_context
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError
from multikueue.model.objects import Key, Object
from multikueue.model.resources import NODE, POD
from multikueue.sandbox.control_plane import ControlPlane
from multikueue.sandbox.manifests import create_if_absent
from multikueue.sandbox.nodes.logs import PodLog, serving_logs
from multikueue.sandbox.nodes.pod import SimulatedPod
from multikueue.sandbox.nodes.pools import NodePool
from multikueue.sandbox.watching import watching

log = logging.getLogger(__name__)


@asynccontextmanager
async def simulated_nodes(plane: ControlPlane, pools: Sequence[NodePool]) -> AsyncIterator[None]:
    """Registers the nodes, and plays the pods that are bound to them."""
    port = reserve_port()
    nodes = [node for pool in pools for node in pool.nodes(kubelet_port=port, now=time.time())]
    kubelet = _Kubelet(plane.client, {node["metadata"]["name"] for node in nodes})
    serving = plane.authority.issue_server("kubelet", [LOOPBACK])
    tls = server_context(serving, client_ca=plane.authority.cert)
    try:
        async with (
            serving_logs(kubelet.log_of, port, tls),
            watching((plane.client, POD, kubelet.pod_changed)),
        ):
            for node in nodes:
                await _register(plane.client, node)
            yield
    finally:
        await kubelet.stop()


async def _register(client: KubeClient, node: Object) -> None:
    if not await create_if_absent(client, NODE, node):  # the kubelet's port is new
        path = NODE.path(name=node["metadata"]["name"], subresource="status")
        await client.patch(path, {"status": node["status"]})


class _Kubelet:
    def __init__(self, client: KubeClient, nodes: set[str]) -> None:
        self._client = client
        self._nodes = nodes
        self._pods: dict[Key, SimulatedPod] = {}
        self._tasks: dict[Key, asyncio.Task[None]] = {}

    def log_of(self, key: Key) -> PodLog | None:
        return self._pods[key].log if key in self._pods else None

    def pod_changed(self, key: Key, pod: Object | None) -> None:
        if key not in self._pods:
            if pod and pod["spec"].get("nodeName") in self._nodes:
                self._pods[key] = SimulatedPod(self._client, pod)
                self._tasks[key] = asyncio.create_task(self._play(key, self._pods[key]))
        elif pod:
            self._pods[key].update(pod)
        else:
            del self._pods[key]
            self._tasks.pop(key).cancel()

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    @staticmethod
    async def _play(key: Key, pod: SimulatedPod) -> None:
        try:
            await pod.run()
        except ApiError as error:
            log.error("simulated pod %s/%s: %s", *key, error)
