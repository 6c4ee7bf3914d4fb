"""The hub and the manager, which serve the same API for all that a migration needs."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from multikueue.cli.client import connection
from multikueue.kube.client import KubeClient
from multikueue.kube.discovery import unserved
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig, key_of
from multikueue.model.resources import LOCAL_QUEUE, MULTIKUEUE_CONFIG

_Address = tuple[str | None, str | None]
"""A kubeconfig and a context."""

_WAY_IN = "name the manager with --manager-kubeconfig or --manager-context"


@dataclass(frozen=True)
class Side:
    client: KubeClient
    is_hub: bool

    def __str__(self) -> str:
        return "the hub" if self.is_hub else "the manager"

    async def routes_to(self, cluster_queue: str) -> set[tuple[str, str]]:
        found: list[Object] = await self.client.items(LOCAL_QUEUE.path())
        return {
            key_of(each) for each in found if dig(each, "spec", "clusterQueue") == cluster_queue
        }


def run(hub: _Address, manager: _Address, work: Callable[[Side, Side], Awaitable[bool]]) -> None:
    """`work` gets the hub, and then the manager."""

    async def with_manager(found: connection.Hub) -> bool:
        async with KubeClient(connection.of_user(*manager)) as client:
            await _check_is_manager(client)
            return await work(Side(found.client, is_hub=True), Side(client, is_hub=False))

    if not any(manager):
        raise Problem(_WAY_IN)
    connection.run(*hub, None, with_manager)


async def _check_is_manager(client: KubeClient) -> None:
    try:
        if await connection.is_hub(client):
            raise Problem(f"{client.server} is a hub; {_WAY_IN}")
        if await unserved(client, [MULTIKUEUE_CONFIG]):
            advice = f"upgrade its Kueue, or {_WAY_IN}"
            raise Problem(f"{client.server} does not serve MultiKueue's v1beta2 API; {advice}")
        await client.get(MULTIKUEUE_CONFIG.path(), {"limit": "1"})
    except ApiError as error:
        raise Problem(f"{client.server}: {error}; use an administrator's context") from None
