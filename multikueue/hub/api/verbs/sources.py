"""The committed entries of several resources, read as one collection in which keys may repeat."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import islice
from operator import attrgetter

from multikueue.model.objects import Key
from multikueue.model.resources import Resource
from multikueue.store.collection import Change, Entry
from multikueue.store.database import Database


class Sources:
    def __init__(self, database: Database, resources: Sequence[Resource]) -> None:
        self._collections = [database.committed[resource] for resource in resources]
        only, *others = self._collections
        self.next_change = database.next_commit if others else only.next_change

    def at(self, key: Key) -> list[Entry]:
        return [entry for each in self._collections if (entry := each.entries.get(key))]

    def scan(self, version: int, namespace: str, after: Key | None, size: int) -> list[Entry]:
        """In key order, as they stood at `version`: `size`, and any more of the last key."""
        scans = [each.scan(version, namespace, after) for each in self._collections]
        merged: Iterator[Entry] = (
            heapq.merge(*scans, key=attrgetter("key")) if scans[1:] else scans[0]
        )
        entries = list(islice(merged, size))
        for entry in merged:
            if entry.key != entries[-1].key:
                break
            entries.append(entry)
        return entries

    def changes(self, after: int, limit: int) -> list[Change]:
        runs = (each.changes(after, limit) for each in self._collections)
        return list(islice(heapq.merge(*runs, key=attrgetter("version")), limit))
