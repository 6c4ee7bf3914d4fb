"""Follows resources that a server may lack, each from when it is first served."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress

from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError, Problem
from multikueue.model.resources import Resource

_LOOK_AGAIN_SECONDS = 5.0


async def follow_when_served(
    client: KubeClient,
    tasks: asyncio.TaskGroup,
    wanted: Sequence[Resource],
    follow: Callable[[list[Resource]], Awaitable[None]],
    tell: Callable[[Mapping[Resource, ApiError | None]], None],
    namespaces: Collection[str] | None = None,
) -> None:
    """Returns once `follow` has, for those that can be listed now. `tasks` looks out for the rest.

    `tell` hears of the rest whenever they change, each with the refusal unless it is just absent.
    """

    async def look(missing: Sequence[Resource]) -> dict[Resource, ApiError | None]:
        obstacles = await _obstacles(client, missing, namespaces)
        await follow([each for each in missing if each not in obstacles])
        return obstacles

    async def keep_looking(known: dict[Resource, ApiError | None]) -> None:
        while known:
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            with suppress(Problem):  # an outage, which the watches report
                was, known = known, await look(list(known))
                if _codes(was) != _codes(known):
                    tell(known)

    tell(first := await look(wanted))
    tasks.create_task(keep_looking(first))


async def _obstacles(
    client: KubeClient, wanted: Sequence[Resource], namespaces: Collection[str] | None
) -> dict[Resource, ApiError | None]:
    """Only one request while none of their groups is there, since it is repeated for ever."""
    groups = (await client.get("/apis")).get("groups") or ()
    served = {"v1", *(each["groupVersion"] for group in groups for each in group["versions"])}
    found: dict[Resource, ApiError | None] = {
        r: None for r in wanted if r.api_version not in served
    }

    async def probe(resource: Resource) -> None:
        try:
            for namespace in namespaces if resource.namespaced and namespaces is not None else [""]:
                await client.get(resource.path(namespace), {"limit": "1"})
        except ApiError as error:  # one kind's broken webhook must not cost the others
            found[resource] = None if error.code == 404 else error

    await asyncio.gather(*(probe(each) for each in wanted if each not in found))
    return found


def _codes(obstacles: Mapping[Resource, ApiError | None]) -> dict[Resource, int]:
    return {resource: error.code if error else 404 for resource, error in obstacles.items()}
