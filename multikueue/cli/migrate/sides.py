"""The hub and the manager, which serve the same API for all that a migration needs."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from multikueue.cli.client import connection
from multikueue.cli.migrate.patience import Patience
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.onboarding import moving_jobs
from multikueue.kube.client import KubeClient
from multikueue.kube.discovery import unserved
from multikueue.model.errors import ApiError, FieldError, Problem
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, dig, is_terminating, key_of, uid_of
from multikueue.model.resources import (
    LOCAL_QUEUE,
    MULTIKUEUE_CONFIG,
    PRIORITY_CLASS,
    WORKLOAD,
    WORKLOAD_PRIORITY_CLASS,
)

_Address = tuple[str | None, str | None]
"""A kubeconfig and a context."""

_WAY_IN = "name the manager with --manager-kubeconfig or --manager-context"


class Stays(Problem):
    """The job is left on the old side, as it was."""


class NotTaken(Stays):
    """Because the new side would not have it."""


@dataclass(frozen=True)
class Side:
    client: KubeClient
    is_hub: bool

    def __str__(self) -> str:
        return "the hub" if self.is_hub else "the manager"

    @cached_property
    def patience(self) -> Patience:
        return Patience(self.client)

    async def has(self, kind: JobKind, job: Object) -> bool:
        found = await self.client.find(kind.resource.path(*key_of(job)))
        return moving_jobs.is_alive(found, uid_of(job))

    async def workload_of(self, kind: JobKind, job: Object, name: str) -> Object | None:
        """Once Kueue has made it, or replaced one that was deleted. None if it does not."""

        async def look() -> Object | None:
            found = await self.client.find(WORKLOAD.path(key_of(job)[0], name))
            if found and (moving_jobs.is_held(found) or not is_terminating(found)):
                return found
            if not await self.has(kind, job):
                raise ApiError(404, "NotFound", f"{'/'.join(key_of(job))} is gone from {self}")
            return None

        return await (look() if self.is_hub else self.patience.until(look, kind.resource.kind))

    async def why_never_queued(self, kind: JobKind, job: Object) -> str | None:
        """A manager stores a job whose priority class it lacks, and makes no Workload for it."""
        with suppress(FieldError):
            its = read_ask(kind, job).constraints
            resource = WORKLOAD_PRIORITY_CLASS if its.workload_class else PRIORITY_CLASS
            if (name := its.priority_class) and not await self.client.find(
                resource.path(name=name)
            ):
                return f"{self} has no {resource.kind} {name}"
        return None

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
