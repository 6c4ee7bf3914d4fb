"""The nodes that were made for one request."""

from collections.abc import Iterable

from multikueue.kube.client import KubeClient
from multikueue.model.errors import ignoring
from multikueue.model.objects import Object, key_of
from multikueue.model.resources import NODE, POD
from multikueue.sandbox.autoscaler.machines import RESIZE_REQUEST
from multikueue.sandbox.nodes.kubelet import Kubelet
from multikueue.sandbox.nodes.pools import NodePool

_UNFINISHED = {"fieldSelector": "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName!="}


class NodeGroup:
    def __init__(self, client: KubeClient, kubelet: Kubelet, name: str) -> None:
        self._client = client
        self._kubelet = kubelet
        self._name = name
        self._is_attended = False

    async def create(self, pools: Iterable[NodePool]) -> None:
        for pool in pools:
            await self._kubelet.register(pool)
        self._is_attended = True

    async def resume(self) -> None:
        """After a restart of the sandbox."""
        if not self._is_attended:
            for name in await self._nodes():
                await self._kubelet.attend(name)
            self._is_attended = True

    async def is_in_use(self) -> bool:
        return bool(await self._pods())

    async def remove(self) -> None:
        """The nodes go first, or pods that replace the lost ones would be bound to them."""
        for name in await self._nodes():
            await self._delete(NODE.path(name=name))
        for pod in await self._pods():
            await self._delete(POD.path(*key_of(pod)))

    async def _nodes(self) -> list[str]:
        query = {"labelSelector": f"{RESIZE_REQUEST}={self._name}"}
        return [key_of(node)[1] for node in await self._client.items(NODE.path(), query)]

    async def _pods(self) -> list[Object]:
        pods = await self._client.items(POD.path(), _UNFINISHED)
        return [pod for pod in pods if pod["spec"]["nodeName"].startswith(f"{self._name}-")]

    async def _delete(self, path: str) -> None:
        with ignoring(404):
            await self._client.delete(path)
