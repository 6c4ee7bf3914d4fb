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
from multikueue.sandbox.nodes.pools import NodePool, kubelet_address
from multikueue.sandbox.watching import watching

log = logging.getLogger(__name__)


class Kubelet:
    def __init__(self, client: KubeClient, port: int) -> None:
        self._client = client
        self._port = port
        self._nodes: set[str] = set()
        self._elsewhere: dict[Key, Object] = {}  # pods whose node may yet be registered
        self._pods: dict[Key, SimulatedPod] = {}
        self._tasks: dict[Key, asyncio.Task[None]] = {}

    async def register(self, pool: NodePool) -> None:
        for node in pool.nodes(kubelet_port=self._port, now=time.time()):
            name = node["metadata"]["name"]
            self._play_pods_on(name)
            if not await create_if_absent(self._client, NODE, node):
                await self._report(name, node["status"])

    async def attend(self, node: str) -> None:
        """Takes on a node that an earlier kubelet registered."""
        self._play_pods_on(node)
        await self._report(node, kubelet_address(self._port))

    def log_of(self, key: Key) -> PodLog | None:
        return self._pods[key].log if key in self._pods else None

    def pod_changed(self, key: Key, pod: Object | None) -> None:
        self._elsewhere.pop(key, None)
        if key in self._pods:
            if pod:
                self._pods[key].update(pod)
            else:
                del self._pods[key]
                self._tasks.pop(key).cancel()
        elif pod and pod["spec"].get("nodeName") in self._nodes:
            self._pods[key] = SimulatedPod(self._client, pod)
            self._tasks[key] = asyncio.create_task(self._play(key, self._pods[key]))
        elif pod and pod["spec"].get("nodeName"):
            self._elsewhere[key] = pod

    async def stop(self) -> None:
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _play_pods_on(self, node: str) -> None:
        self._nodes.add(node)
        for key, pod in list(self._elsewhere.items()):
            self.pod_changed(key, pod)

    async def _report(self, node: str, status: Object) -> None:
        await self._client.patch(NODE.path(name=node, subresource="status"), {"status": status})

    @staticmethod
    async def _play(key: Key, pod: SimulatedPod) -> None:
        try:
            await pod.run()
        except ApiError as error:
            log.error("simulated pod %s/%s: %s", *key, error)


@asynccontextmanager
async def simulated_nodes(plane: ControlPlane, pools: Sequence[NodePool]) -> AsyncIterator[Kubelet]:
    """Registers the nodes, and plays the pods that are bound to them."""
    port = reserve_port()
    kubelet = Kubelet(plane.client, port)
    serving = plane.authority.issue_server("kubelet", [LOOPBACK])
    tls = server_context(serving, client_ca=plane.authority.cert)
    try:
        async with (
            serving_logs(kubelet.log_of, port, tls),
            watching((plane.client, POD, kubelet.pod_changed)),
        ):
            for pool in pools:
                await kubelet.register(pool)
            yield kubelet
    finally:
        await kubelet.stop()
