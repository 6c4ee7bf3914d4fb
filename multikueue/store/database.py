"""Every object that the hub keeps, as one term of leadership reads and writes them.

A write is staged at once, so that the next write builds on it. Readers see it once committed.
"""

import asyncio
from collections import deque
from collections.abc import Callable

import msgspec

from multikueue.model.objects import Key, Object, key_of, labels_of
from multikueue.model.resources import Resource
from multikueue.store import format as stored
from multikueue.store.collection import Change, Entry, compact_entry
from multikueue.store.commits import Commits
from multikueue.store.follower import Follower


class Database:
    """Write to it only once the follower has caught up and stopped."""

    def __init__(self, follower: Follower) -> None:
        self.hub_id = follower.head.hub_id
        self.committed = follower.collections
        self.commits = Commits(follower, self._publish)
        self.on_stage: Callable[[Resource, Change], None] = lambda resource, change: None
        self._follower = follower
        self._staged: dict[tuple[Resource, Key], Change] = {}
        self._unpublished: deque[tuple[Resource, Change]] = deque()
        self._published = asyncio.Event()

    @property
    def version(self) -> int:
        """The last committed `resourceVersion`."""
        return self._follower.head.sequence

    async def next_commit(self) -> None:
        await self._published.wait()

    def latest(self, resource: Resource, key: Key) -> Entry | None:
        """Staged or committed. Pass `commits.barrier()` before telling a client of it."""
        if change := self._staged.get((resource, key)):
            return change.new
        return self.committed[resource].entries.get(key)

    def all_latest(self, resource: Resource, namespace: str = "") -> list[Entry]:
        keys = {entry.key for entry in self.committed[resource].scan(self.version, namespace)}
        keys.update(k for r, k in self._staged if r is resource and namespace in ("", k[0]))
        return [entry for key in sorted(keys) if (entry := self.latest(resource, key))]

    def put(self, resource: Resource, obj: Object, record: bytes | None = None) -> Entry:
        """Sets the object's `resourceVersion`. With no `record`, the present one stays."""
        old = self.latest(resource, key_of(obj))
        record = record or (old.record if old else stored.NO_RECORD)
        version = self.commits.sequence + 1
        obj["metadata"]["resourceVersion"] = str(version)
        body = msgspec.json.encode(obj)
        new = compact_entry(key_of(obj), version, labels_of(obj), body, record)
        value = stored.encode_value(new.body, new.record)
        self._stage(resource, Change(new.version, new.key, old, new), value)
        return new

    def delete(self, resource: Resource, key: Key) -> None:
        if old := self.latest(resource, key):
            self._stage(resource, Change(self.commits.sequence + 1, key, old, None), None)

    def _stage(self, resource: Resource, change: Change, value: bytes | None) -> None:
        self.commits.stage(stored.etcd_key(resource, change.key), value)
        self._staged[resource, change.key] = change
        self._unpublished.append((resource, change))
        self.on_stage(resource, change)

    def _publish(self, version: int) -> None:
        while self._unpublished and self._unpublished[0][1].version <= version:
            resource, change = self._unpublished.popleft()
            self.committed[resource].apply(change)
            if self._staged[resource, change.key] is change:
                del self._staged[resource, change.key]
        self._published.set()
        self._published.clear()
