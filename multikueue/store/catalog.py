"""Every object that the hub keeps, in memory and in etcd.

A write is staged at once, so that the next write builds on it. Readers see it once committed.
"""

import uuid
from collections import deque
from collections.abc import Iterable
from typing import Self

import msgspec

from multikueue.model.objects import Key, Object, key_of, labels_of
from multikueue.model.resources import Resource
from multikueue.store import format as stored
from multikueue.store.collection import Change, Collection, Entry
from multikueue.store.commits import Commits
from multikueue.store.etcd import Claim, Etcd

NO_RECORD = b"null"


class Catalog:
    def __init__(self, etcd: Etcd, claim: Claim, head: stored.Head, kept: Iterable[Resource]):
        self.hub_id = head.hub_id
        self.version = head.sequence
        """The last committed `resourceVersion`."""
        self.committed = {resource: Collection(head.sequence) for resource in kept}
        self.commits = Commits(etcd, claim, head, self._publish)
        self._staged: dict[tuple[Resource, Key], Change] = {}
        self._unpublished: deque[tuple[Resource, Change]] = deque()

    @classmethod
    async def load(cls, etcd: Etcd, claim: Claim, kept: Iterable[Resource]) -> Self:
        """The claim keeps all other writers out, so the reads need not share a revision."""
        if data := await etcd.get(stored.HEAD_KEY):
            head = stored.decode_head(data)
        else:
            head = stored.Head(stored.FORMAT_VERSION, uuid.uuid4().hex, 0)
        catalog = cls(etcd, claim, head, kept)
        for resource, collection in catalog.committed.items():
            async for _, value in etcd.scan(stored.prefix_of(resource)):
                found = msgspec.json.decode(value, type=stored.Stored)
                body = bytes(found.object)
                entry = _entry(msgspec.json.decode(body), body, bytes(found.record))
                collection.entries[entry.key] = entry
        return catalog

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
        obj["metadata"]["resourceVersion"] = str(self.commits.sequence + 1)
        new = _entry(obj, msgspec.json.encode(obj), record or (old.record if old else NO_RECORD))
        value = msgspec.json.encode(stored.Stored(msgspec.Raw(new.body), msgspec.Raw(new.record)))
        self._stage(resource, Change(new.version, new.key, old, new), value)
        return new

    def delete(self, resource: Resource, key: Key) -> None:
        if old := self.latest(resource, key):
            self._stage(resource, Change(self.commits.sequence + 1, key, old, None), None)

    def _stage(self, resource: Resource, change: Change, value: bytes | None) -> None:
        self.commits.stage(stored.etcd_key(resource, change.key), value)
        self._staged[resource, change.key] = change
        self._unpublished.append((resource, change))

    def _publish(self, version: int) -> None:
        while self._unpublished and self._unpublished[0][1].version <= version:
            resource, change = self._unpublished.popleft()
            self.committed[resource].apply(change)
            if self._staged[resource, change.key] is change:
                del self._staged[resource, change.key]
        self.version = version


def _entry(obj: Object, body: bytes, record: bytes) -> Entry:
    return Entry(key_of(obj), int(obj["metadata"]["resourceVersion"]), labels_of(obj), body, record)
