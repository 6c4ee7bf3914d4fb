"""The hub and the manager, which serve the same API for all that a migration needs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from multikueue.cli.client import connection
from multikueue.kube.client import KubeClient
from multikueue.kube.discovery import unserved
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig, key_of
from multikueue.model.resources import LOCAL_QUEUE, MULTIKUEUE_CONFIG

_Address = tuple[str | None, str | None]
"""A kubeconfig and a context."""

_LOOK_SECONDS = 0.1
_WAY_IN = "name the manager with --manager-kubeconfig or --manager-context"


class Stays(Problem):
    """The job is left on the old side, as it was."""


class NotTaken(Stays):
    """Because the new side would not have it."""


@dataclass(frozen=True)
class Side:
    client: KubeClient
    is_hub: bool
    looking: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held to wait for Kueue. It works in order, and looks slow one that lags."""

    def __str__(self) -> str:
        return "the hub" if self.is_hub else "the manager"

    async def find_when(
        self, path: str, is_so: Callable[[Object | None], bool], deadline: float
    ) -> Object | None:
        """Or else as it is at the deadline."""
        while not is_so(found := await self.client.find(path)) and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
        return found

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
