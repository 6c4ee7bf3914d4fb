"""The committed objects of one resource, with enough of their past for watches and paging."""

import asyncio
import heapq
import sys
import time
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

import msgspec
from sortedcontainers import SortedDict

from multikueue.model.errors import ApiError
from multikueue.model.objects import Key, Object

_HISTORY_CHANGES = 20_000
_HISTORY_BYTES = 32 * 2**20
_HISTORY_SECONDS = 300  # as kube-apiserver
_MARK_SECONDS = 30
_MOST_SHARED_LABELS = 64

_Json = bytes | msgspec.Raw


class Entry(msgspec.Struct, frozen=True, gc=False):
    """One version of an object. It stays encoded: that is small, and is how it is served."""

    key: Key
    version: int
    labels: dict[str, str]
    body: bytes
    record: bytes

    def object(self) -> Object:
        """A fresh copy, which the caller may change."""
        decoded: Object = msgspec.json.decode(self.body)
        return decoded


def compact_entry(
    key: Key, version: int, labels: dict[str, str], body: _Json, record: _Json
) -> Entry:
    """The jobs of a sweep share their namespace's name and their labels, so change neither."""
    if len(labels) <= _MOST_SHARED_LABELS:  # the cache outlives the objects
        labels = _shared(*labels.items())
    # These are copied, since msgspec leaves what it encodes in a buffer up to half as large again.
    body, record = bytes(memoryview(body)), bytes(memoryview(record))
    return Entry((sys.intern(key[0]), key[1]), version, labels, body, record)


@lru_cache(maxsize=1024)
def _shared(*labels: tuple[str, str]) -> dict[str, str]:
    return {_shared_text(name): _shared_text(value) for name, value in labels}


@lru_cache(maxsize=1024)
def _shared_text(text: str) -> str:
    """Jobs that each have a label of their own, such as a trial's number, have the rest alike."""
    return text


class Change(msgspec.Struct, frozen=True, gc=False):
    version: int
    key: Key
    old: Entry | None
    new: Entry | None

    @property
    def size(self) -> int:
        """The bytes that only the history keeps alive."""
        return len(self.old.body) + len(self.old.record) if self.old else 0


class Collection:
    def __init__(self, version: int) -> None:
        self.entries: SortedDict[Key, Entry] = SortedDict()
        self._history: list[Change] = []
        self._history_bytes = 0
        self._horizon = version
        self._marks = deque([(time.monotonic(), version)])
        """When it was at which version."""
        self._changed = asyncio.Event()

    def scan(self, version: int, namespace: str = "", after: Key | None = None) -> Iterator[Entry]:
        """Entries as they stood at `version`, in key order. Do not `await` while iterating."""
        start = max(after or ("", ""), (namespace, ""))
        then = {change.key: change.old for change in reversed(self.changes(version))}
        keys = self.entries.irange(start, inclusive=(False, True))
        unchanged = (self.entries[key] for key in keys if key not in then)
        changed = [old for key, old in sorted(then.items()) if old and key > start]
        merged = heapq.merge(unchanged, changed, key=lambda entry: entry.key)
        return takewhile(lambda entry: not namespace or entry.key[0] == namespace, merged)

    def changes(self, after: int, limit: int = _HISTORY_CHANGES) -> list[Change]:
        """Watchers keep only a position, so a slow one costs no memory and ends with a 410."""
        if after < self._horizon:
            message = f"too old resource version: {after} ({self._horizon})"
            raise ApiError(410, "Expired", message)
        first = bisect_right(self._history, after, key=lambda change: change.version)
        return self._history[first : first + limit]

    async def next_change(self) -> None:
        await self._changed.wait()

    def apply(self, change: Change) -> None:
        if change.new:
            self.entries[change.new.key] = change.new  # so that there is one copy of the key
        else:
            del self.entries[change.key]
        self._history.append(change)
        self._history_bytes += change.size
        if len(self._history) > _HISTORY_CHANGES or self._history_bytes > _HISTORY_BYTES:
            self._forget(len(self._history) // 4 + 1)
        if (now := time.monotonic()) >= self._marks[-1][0] + _MARK_SECONDS:
            self._marks.append((now, change.version))
            self._forget_before(now - _HISTORY_SECONDS)
        self._changed.set()
        self._changed.clear()

    def _forget_before(self, moment: float) -> None:
        while self._marks[0][0] <= moment:
            _, version = self._marks.popleft()
            if count := bisect_right(self._history, version, key=lambda change: change.version):
                self._forget(count)

    def _forget(self, count: int) -> None:
        forgotten = self._history[:count]
        del self._history[: len(forgotten)]
        self._history_bytes -= sum(change.size for change in forgotten)
        self._horizon = forgotten[-1].version
