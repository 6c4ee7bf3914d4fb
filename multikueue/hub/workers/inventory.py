"""The watches that tell which of the objects that jobs name a worker has, where it allows them."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial

from multikueue.dispatch.workers.inventory import LISTED
from multikueue.hub.cancellation import start_in
from multikueue.kube.client import KubeClient
from multikueue.kube.metadata_informers import MetadataInformer, NameInformer
from multikueue.model.errors import ApiError
from multikueue.model.objects import Key, Object
from multikueue.model.resources import SECRET, Resource

_LOOK_AGAIN_SECONDS = 5.0


class InventoryWatches:
    def __init__(
        self,
        client: KubeClient,
        tasks: asyncio.TaskGroup,
        seen: Callable[[Resource, Key, Object | None], None],
        shows: Callable[[Resource, str, bool], None],
    ) -> None:
        self._client = client
        self._tasks = tasks
        self._seen = seen
        self._shows = shows
        self._listings: dict[tuple[Resource, str], asyncio.Event] = {}

    def follow_all_but_secrets(self, namespaces: Collection[str] | None) -> None:
        for resource in LISTED:
            for namespace in [""] if namespaces is None else namespaces:
                if resource is not SECRET:
                    self.follow(resource, namespace)

    def follow(self, resource: Resource, namespace: str) -> None:
        """Until they are listed, all count as missing, so that no job slips through unchecked."""
        if (resource, namespace) not in self._listings:
            answered = self._listings[resource, namespace] = asyncio.Event()
            self._shows(resource, namespace, True)
            start_in(self._tasks, self._follow(resource, namespace, answered))

    async def until_listed(self) -> None:
        for answered in list(self._listings.values()):
            await answered.wait()

    async def _follow(self, resource: Resource, namespace: str, answered: asyncio.Event) -> None:
        kind = NameInformer if resource is SECRET else MetadataInformer
        informer = kind(self._client, resource, partial(self._seen, resource), namespace=namespace)
        informer.synced = answered
        is_shown = True
        while True:
            try:
                if not is_shown:
                    await informer.relist()
                    self._shows(resource, namespace, is_shown := True)
                await informer.run()
            except ApiError as error:
                if error.code != 403:
                    # Its own text may name a namespace, and every team reads a link's trouble.
                    message = f"it answers {error.code} to a watch of {resource.name}"
                    raise ApiError(error.code, error.reason, message) from None
            if is_shown:
                self._shows(resource, namespace, is_shown := False)
            answered.set()
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
