"""Follow a collection: list it, watch it, and list it again when the watch has expired."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import ClassVar

import msgspec

from multikueue.kube.client import KubeClient, Query
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import Resource
from multikueue.model.text import printable
from multikueue.model.trouble import Trouble

log = logging.getLogger(__name__)

Handler = Callable[[Key, Object | None], None]
"""Gets each object's new state, or None once it is gone. A replaced object is first gone."""

_WATCH_SECONDS = 300
_SHORTEST_WATCH_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 5.0


class _Identity(msgspec.Struct):
    name: str
    uid: str


class Identified(msgspec.Struct):
    """The least that any stored object has."""

    metadata: _Identity


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str


class _Page(msgspec.Struct):
    metadata: _ListMeta
    items: list[Identified] | None


class _Event(msgspec.Struct):
    type: str
    object: Object


_event_decoder = msgspec.json.Decoder(_Event)


class Informer:
    # With these, `as_list` and `as_object`, a subclass asks for another view of the objects.
    list_headers: ClassVar[Mapping[str, str]] = {}
    watch_headers: ClassVar[Mapping[str, str]] = {}
    view_query: ClassVar[Query] = {}

    def __init__(
        self,
        client: KubeClient,
        resource: Resource,
        handler: Handler,
        *,
        namespace: str = "",
        query: Query | None = None,
        reached: Callable[[str], None] = lambda _: None,
        pace: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`reached` gets a version whenever `handler` has heard all up to it, so not mid-list.

        `pace` is awaited before each event.
        """
        self.synced = asyncio.Event()
        self.namespace = namespace
        self._client = client
        self._resource = resource
        self._path = resource.path(namespace)
        self._handler = handler
        self._reached = reached
        self._pace = pace
        self._query = {**self.view_query, **(query or {})}
        self._uids: dict[Key, str] = {}
        self._version: str | None = None

    async def run_forever(self) -> None:
        """Outlasts the server's failures, and reports each new one once."""
        trouble = Trouble()
        while True:
            version = self._version
            try:
                await self.run()
            except Problem as problem:
                if self._version != version:
                    trouble.clear()
                if trouble.note(problem):
                    log.warning("watching %s: %s", self._resource.name, printable(str(problem)))
            await asyncio.sleep(trouble.pause(longest=_LONGEST_RETRY_SECONDS))

    async def run(self) -> None:
        """Ends only by raising the `Problem` that broke the connection."""
        while True:
            began = time.monotonic()
            try:
                await self._watch(self._version or await self.relist())
            except ApiError as error:
                # "Too large resource version", from a server restored to an older state, is a 504.
                if error.code in (410, 504):
                    self._version = None
                if error.code != 410:
                    raise
            # A proxy may end each watch at once, and a server may expire each list.
            await asyncio.sleep(max(0, began + _SHORTEST_WATCH_SECONDS - time.monotonic()))

    def as_list(self, page: Object) -> Object:
        return page

    def as_object(self, obj: Object) -> Object:
        return obj

    async def relist(self) -> str:
        gone = set(self._uids)
        async for answer in self._client.pages(self._path, self._query, headers=self.list_headers):
            listing = self._client.read(page := self.as_list(answer), _Page)
            version = listing.metadata.resource_version
            for item in page["items"] if listing.items else ():
                gone.discard(key_of(item))
                # Items of built-in lists do not say what they are.
                item["apiVersion"], item["kind"] = self._resource.api_version, self._resource.kind
                self._changed(item)
        for key in gone:
            self._removed(key)
        self._reach(version)
        self.synced.set()
        return version

    async def _watch(self, version: str) -> None:
        query = {
            **self._query,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        async with self._client.stream(
            self._path, query, idle_seconds=_WATCH_SECONDS + 30, headers=self.watch_headers
        ) as body:
            async for line in body:
                if self._pace:
                    await self._pace()
                if line.endswith(b"\n"):  # otherwise the stream was cut inside this event
                    self._deliver(line)

    def _deliver(self, line: bytes) -> None:
        try:
            event = _event_decoder.decode(line)
        except msgspec.DecodeError:
            raise self._client.not_kubernetes() from None
        kind, obj = event.type, event.object
        if kind == "ERROR":
            raise ApiError(obj.get("code", 500), obj.get("reason", ""), obj.get("message", ""))
        obj = self.as_object(obj)
        if kind == "DELETED":
            self._removed(key_of(obj))
        elif kind != "BOOKMARK":
            self._changed(obj)
        self._reach(obj["metadata"]["resourceVersion"])

    def _reach(self, version: str) -> None:
        self._version = version
        self._reached(version)

    def _changed(self, obj: Object) -> None:
        key, uid = key_of(obj), obj["metadata"]["uid"]
        if self._uids.get(key, uid) != uid:
            self._removed(key)
        self._uids[key] = uid
        obj["metadata"].pop("managedFields", None)  # half of many an object, and never read
        self._handler(key, obj)

    def _removed(self, key: Key) -> None:
        if self._uids.pop(key, None) is not None:
            self._handler(key, None)
