"""What is committed, in memory. A standby keeps it up from etcd, and a leader from its commits.

It outlasts a term, and its history with it, so a watch resumes on whichever replica leads next.
"""

import asyncio
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from typing import Self

import msgspec

from multikueue.model.objects import Key
from multikueue.model.resources import Resource
from multikueue.store import format as stored
from multikueue.store.collection import Change, Collection, Entry, compact_entry
from multikueue.store.etcd import Changes, Claim, Etcd
from multikueue.store.members import Compacted, EtcdError

Listener = Callable[[list[tuple[Resource, Change]]], None]
"""Gets each commit's changes, once they are all applied."""

_LOADED_BETWEEN_PAUSES = 2000


class Outdated(EtcdError):
    def __init__(self) -> None:
        super().__init__("etcd no longer has the changes that this hub missed, so it reads afresh")


class _Metadata(msgspec.Struct, rename="camel"):
    resource_version: str
    labels: dict[str, str] = {}


class _Described(msgspec.Struct):
    metadata: _Metadata


class Follower:
    def __init__(self, etcd: Etcd, head: stored.Head, revision: int, kept: Iterable[Resource]):
        self.etcd = etcd
        self.head = head
        self.revision = revision
        """One of etcd's, at which `head` stood."""
        self.collections = {resource: Collection(head.sequence) for resource in kept}
        self.strangers: set[tuple[str, Key]] = set()
        """Stored objects that have a record, as jobs do, and are of no resource that is kept."""
        self._resources = {resource.name: resource for resource in self.collections}
        self._advanced = asyncio.Event()

    @staticmethod
    async def prepare(etcd: Etcd) -> None:
        """Starts a store if there is none, and raises for one that cannot be used."""
        fresh = stored.Head(stored.FORMAT_VERSION, uuid.uuid4().hex, 0)
        await etcd.ensure(stored.HEAD_KEY, msgspec.json.encode(fresh))
        await read_head(etcd)

    @classmethod
    async def load(cls, etcd: Etcd, kept: Iterable[Resource]) -> Self:
        head, revision = await read_head(etcd)
        if head is None:
            raise Outdated
        follower = cls(etcd, head, revision, kept)
        async for etcd_key, value in etcd.scan(stored.OBJECTS, revision):
            name, key = stored.split_key(etcd_key)
            if resource := follower._resources.get(name):
                entries, entry = follower.collections[resource].entries, _entry(key, value)
                entries[entry.key] = entry
                if len(entries) % _LOADED_BETWEEN_PAUSES == 0:
                    await asyncio.sleep(0)
            else:
                follower._note_stranger(name, key, value)
        return follower

    async def follow(self, listener: Listener) -> None:
        """Ends only by raising. After `Outdated`, load another."""
        while True:
            try:
                async with aclosing(self.etcd.watch(stored.ROOT, self.revision)) as revisions:
                    async for revision, changes in revisions:
                        await self._advance(revision, changes, listener)
            except Compacted:
                head, revision = await read_head(self.etcd)
                if head != self.head:
                    raise Outdated from None
                self._reach(revision)  # all that it missed was other people's

    async def stand_still_for(self, work: Awaitable[None], listener: Listener) -> None:
        """Puts commits aside until `work` is done, since etcd may have compacted them by then."""
        aside: deque[tuple[int, Changes]] = deque()

        async def read_ahead() -> None:
            with suppress(EtcdError):  # `follow` will meet it too, if it lasts
                async with aclosing(self.etcd.watch(stored.ROOT, self.revision)) as revisions:
                    async for each in revisions:
                        aside.append(each)

        async with asyncio.TaskGroup() as tasks:
            reading = tasks.create_task(read_ahead())
            await work
            while aside:
                await self._advance(*aside.popleft(), listener)
            reading.cancel()

    async def catch_up(self, claim: Claim) -> None:
        """While `follow` runs. The claim keeps other writers out, so the head stands still."""
        head, _ = await read_head(self.etcd)
        while head != self.head:
            if self.revision >= claim.revision:
                raise Outdated
            await self._advanced.wait()

    async def _advance(self, revision: int, changes: Changes, listener: Listener) -> None:
        if stored.HEAD_KEY in changes:
            listener(self._apply(changes))
        self._reach(revision)
        await asyncio.sleep(0)  # one reply may hold a thousand revisions

    def _apply(self, changes: Changes) -> list[tuple[Resource, Change]]:
        new_head, listed = changes[stored.HEAD_KEY], changes.get(stored.JOURNAL_KEY)
        if new_head is None or listed is None:
            raise Outdated
        head = stored.decode_head(new_head)
        journal = msgspec.msgpack.decode(listed, type=stored.Journal)
        if head.sequence != self.head.sequence + len(journal):
            raise Outdated
        applied = []
        for version, (etcd_key, noted) in enumerate(journal, self.head.sequence + 1):
            name, key = stored.split_key(etcd_key)
            value = changes[etcd_key] if noted == stored.AS_PUT else noted
            if resource := self._resources.get(name):
                collection = self.collections[resource]
                new = _entry(key, value) if value else None
                change = Change(version, key, collection.entries.get(key), new)
                collection.apply(change)
                applied.append((resource, change))
            else:
                self._note_stranger(name, key, value)
        self.head = head
        return applied

    def _note_stranger(self, name: str, key: Key, value: bytes | None) -> None:
        """A later release, or a replica with other settings, may keep more kinds."""
        if value and _entry(key, value).record != stored.NO_RECORD:
            self.strangers.add((name, key))
        else:
            self.strangers.discard((name, key))

    def _reach(self, revision: int) -> None:
        self.revision = revision
        self._advanced.set()
        self._advanced.clear()


async def read_head(etcd: Etcd) -> tuple[stored.Head | None, int]:
    """With a revision at which it stood."""
    data, revision = await etcd.get(stored.HEAD_KEY)
    head = stored.decode_head(data) if data else None
    if head and head.restoring:
        raise EtcdError("a restore into this etcd has not finished; if it was cut, run it again")
    return head, revision


def _entry(key: Key, value: bytes) -> Entry:
    found = msgspec.json.decode(value, type=stored.Stored)
    metadata = msgspec.json.decode(found.object, type=_Described).metadata
    version = int(metadata.resource_version)
    return compact_entry(key, version, metadata.labels, found.object, found.record)
