"""Runs the autoscaler for one cluster."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from multikueue.agent.install import install_crds
from multikueue.kube.client import KubeClient
from multikueue.model.objects import Key, Object, labels_of
from multikueue.model.resources import NAMESPACE, NODE, PROVISIONING_REQUEST
from multikueue.sandbox.autoscaler.machines import RESIZE_REQUEST, resize_request_of
from multikueue.sandbox.autoscaler.node_group import NodeGroup
from multikueue.sandbox.autoscaler.resize import Resize
from multikueue.sandbox.nodes.kubelet import Kubelet
from multikueue.sandbox.watching import watching


@asynccontextmanager
async def simulated_autoscaler(client: KubeClient, kubelet: Kubelet) -> AsyncIterator[None]:
    """Enter it before starting Kueue, which looks for the ProvisioningRequest CRD only once."""
    await install_crds(client, [PROVISIONING_REQUEST])
    await _remove_abandoned_nodes(client, kubelet)
    autoscaler = _Autoscaler(client, kubelet)
    try:
        async with watching(
            (client, NAMESPACE, autoscaler.namespace_changed),
            (client, PROVISIONING_REQUEST, autoscaler.request_changed),
        ):
            yield
    finally:
        await autoscaler.stop()


async def _remove_abandoned_nodes(client: KubeClient, kubelet: Kubelet) -> None:
    """The sandbox may have stopped between a request's deletion and that of its nodes."""
    nodes = await client.items(NODE.path(), {"labelSelector": RESIZE_REQUEST})
    wanted = map(resize_request_of, await client.items(PROVISIONING_REQUEST.path()))
    for name in {labels_of(node)[RESIZE_REQUEST] for node in nodes}.difference(wanted):
        group = NodeGroup(client, kubelet, name)
        await group.resume()  # only a kubelet can end their pods
        await group.remove()


class _Autoscaler:
    def __init__(self, client: KubeClient, kubelet: Kubelet) -> None:
        self._client = client
        self._kubelet = kubelet
        self._resizes: dict[Key, Resize] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def namespace_changed(self, key: Key, _: Object | None) -> None:
        for (namespace, _name), resize in self._resizes.items():
            if namespace == key[1]:
                resize.wake()

    def request_changed(self, key: Key, request: Object | None) -> None:
        if request is None:
            self._resizes.pop(key).update(None)
        elif key in self._resizes:
            self._resizes[key].update(request)
        else:
            self._resizes[key] = Resize(self._client, self._kubelet, request)
            task = asyncio.create_task(self._resizes[key].run())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.remove)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
