"""How stored entries appear through the API: as they are, converted, or as derived objects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from multikueue.hub.api import statuses
from multikueue.hub.leader import Leader
from multikueue.model.kinds import JobKind
from multikueue.model.objects import Key, Object, key_of, labels_of
from multikueue.model.resources import EVENT, WORKLOAD, Resource
from multikueue.store.collection import Entry


class Row(NamedTuple):
    source: Entry
    shown: Entry


class View:
    """Shows each entry of `source` as it is stored."""

    def __init__(
        self, resource: Resource, source: Resource | None = None, *, fields: tuple[str, ...] = ()
    ) -> None:
        self.resource = resource
        self.source = source or resource
        self.fields = ("metadata.name", "metadata.namespace", *fields)
        """What a field selector may name."""

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        return (source,)

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        """The name of the only entry that can show objects with these fields, if they tell."""
        return fields.get("metadata.name")

    def to_stored(self, obj: Object) -> Object:
        return obj

    def from_stored(self, obj: Object) -> Object:
        return obj

    def differs(self, old: Entry, new: Entry) -> bool:
        """Whether a watcher should hear of an object whose source has changed."""
        return True

    def find(self, leader: Leader, key: Key, *, staged: bool = False) -> Row:
        source_key = key[0], self.source_name({"metadata.name": key[1]}) or ""
        if staged:
            source = leader.catalog.latest(self.source, source_key)
        else:
            source = leader.catalog.committed[self.source].entries.get(source_key)
        if source is not None:
            for shown in self.show(leader, source):
                if shown.key == key:
                    return Row(source, shown)
        raise statuses.not_found(self.resource, key[1])


class Workloads(View):
    def __init__(self, kind: JobKind) -> None:
        super().__init__(WORKLOAD, kind.resource)

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        return (derived(source, leader.workload(source)),)

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        name = fields.get("metadata.name")  # KIND-NAME-HASH
        return name and name.partition("-")[2].rpartition("-")[0]


class Events(View):
    def __init__(self, kind: JobKind) -> None:
        involved = ("apiVersion", "kind", "namespace", "name", "uid", "fieldPath")
        fields = ("type", "reason", *(f"involvedObject.{name}" for name in involved))
        super().__init__(EVENT, kind.resource, fields=fields)

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        return [derived(source, event) for event in leader.events(source)]

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        name = fields.get("metadata.name")  # JOB.SUFFIX
        return fields.get("involvedObject.name", name and name.rpartition(".")[0])

    def differs(self, old: Entry, new: Entry) -> bool:
        return at_version(old, new.version) != at_version(new, new.version)


def derived(source: Entry, obj: Object) -> Entry:
    return Entry(key_of(obj), source.version, labels_of(obj), msgspec.json.encode(obj), b"")


def at_version(entry: Entry, version: int) -> Entry:
    obj = entry.object()
    obj["metadata"]["resourceVersion"] = str(version)
    return msgspec.structs.replace(entry, version=version, body=msgspec.json.encode(obj))
