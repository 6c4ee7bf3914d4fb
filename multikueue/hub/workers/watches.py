"""The watches that keep the dispatcher's mirror of a worker, in all its namespaces or in some."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from functools import partial

from multikueue.dispatch.workers.mirror import MIRRORED
from multikueue.hub.workers.pod_group_copies import Gatherer
from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Informer
from multikueue.kube.optional import follow_when_served
from multikueue.model import labels, resources
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import Key, Object
from multikueue.model.resources import CLUSTER_QUEUE, JOB, POD, Resource

_WATCHED = (*MIRRORED, JOB)
# A queue works without these, so a worker that does not serve one is taken to have none.
_OPTIONAL = (
    resources.ADMISSION_CHECK,
    resources.COHORT,
    resources.TOPOLOGY,
    resources.WORKLOAD_PRIORITY_CLASS,
)
_LOOK_AGAIN_SECONDS = 5.0


async def check_serves_queues(client: KubeClient) -> None:
    if not await _serves(client, CLUSTER_QUEUE):
        wanted = CLUSTER_QUEUE.api_version
        raise Problem(f"it does not serve {wanted}; run Kueue or `multikueue agent` there")


async def open_namespaces(
    client: KubeClient, tasks: asyncio.TaskGroup, listed: frozenset[str] | None
) -> frozenset[str] | None:
    """Those of them that let the hub in, so that one that was deleted does not shut the others."""
    if listed is None:
        return None
    answers = {name: tasks.create_task(_lets_in(client, name)) for name in listed}
    let_in = frozenset([name for name, answer in answers.items() if await answer])
    if shut := listed - let_in:
        tasks.create_task(_until_one_opens(client, shut))
    return let_in


async def mirror(
    client: KubeClient,
    tasks: asyncio.TaskGroup,
    namespaces: Collection[str] | None,
    hub_id: str,
    kinds: Kinds,
    seen: Callable[[Resource, Key, Object | None], None],
    lacks: Callable[[Mapping[Resource, str]], None],
    pace: Callable[[], Awaitable[None]],
) -> None:
    """Returns once all that it serves has been listed. `tasks` then follows it."""
    ours = {"labelSelector": f"{labels.HUB_ID}={hub_id}"}

    def informer_for(resource: Resource, namespace: str) -> Informer:
        inform = partial(Informer, client, resource, namespace=namespace, pace=pace)
        if resource is POD:
            gatherer = Gatherer(partial(seen, POD_GROUP.resource))
            tasks.create_task(gatherer.show_held_back())
            return inform(gatherer.pod_changed, query=ours, reached=gatherer.reached)
        return inform(partial(seen, resource), query=ours if resource in kinds else None)

    async def follow(wanted: Iterable[Resource]) -> None:
        listing = []
        for resource in wanted:
            for namespace in namespaces if resource.namespaced and namespaces is not None else [""]:
                informer = informer_for(resource, namespace)
                if resource in _OPTIONAL and not await _serves(client, resource):
                    tasks.create_task(_follow_once_served(client, resource, informer))
                else:
                    tasks.create_task(
                        _follow_in_namespace(informer) if namespace else informer.run()
                    )
                    listing.append(informer)
        for informer in listing:
            await informer.synced.wait()

    def tell(obstacles: Mapping[Resource, ApiError | None]) -> None:
        lacks({others[each]: _in_words(each, error) for each, error in obstacles.items()})

    others = {
        POD if each is POD_GROUP.resource else each: each
        for each in (*kinds, *kinds.blueprints)
        if each not in _WATCHED
    }
    basics = tasks.create_task(follow(_WATCHED))
    await follow_when_served(client, tasks, list(others), follow, tell, namespaces)
    await basics


def _in_words(resource: Resource, error: ApiError | None) -> str:
    """Not in the worker's own, which may name another team's namespace."""
    if error is None:
        return f"it does not serve {resource.api_version} {resource.kind}"
    if error.code == 403:
        return f"it does not let the hub list {resource.name}; `cluster check` gives the fix"
    return f"it answers {error.code} to a list of {resource.name}"


async def _serves(client: KubeClient, resource: Resource) -> bool:
    return await _can_list(client, resource.path(), unless=404)


async def _lets_in(client: KubeClient, namespace: str) -> bool:
    for resource in _WATCHED:
        if resource.namespaced and not await _can_list(
            client, resource.path(namespace), unless=403
        ):
            return False
    return True


async def _can_list(client: KubeClient, path: str, *, unless: int) -> bool:
    try:
        await client.get(path, {"limit": "1"})
    except ApiError as error:
        if error.code != unless:
            raise
        return False
    return True


async def _follow_in_namespace(informer: Informer) -> None:
    try:
        await informer.run()
    except ApiError as error:  # its text names the namespace, and every team reads a link's trouble
        message = f"it answers {error.code} in a listed namespace; see `multikueue cluster check`"
        raise ApiError(error.code, error.reason, message) from None


async def _follow_once_served(client: KubeClient, resource: Resource, informer: Informer) -> None:
    while not await _serves(client, resource):
        await asyncio.sleep(_LOOK_AGAIN_SECONDS)
    await informer.run()


async def _until_one_opens(client: KubeClient, shut: Collection[str]) -> None:
    while True:
        await asyncio.sleep(_LOOK_AGAIN_SECONDS)
        for name in shut:
            if await _lets_in(client, name):
                raise Problem("the hub's rights there have grown, so it is connecting again")
