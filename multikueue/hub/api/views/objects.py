"""How stored entries appear through the API: as they are, converted, or as derived objects."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from multikueue.dispatch.reports.job_reports import JOB_SUMMARY, summary_name
from multikueue.hub.leadership.leader import Leader
from multikueue.model.labels import LAST_APPLIED
from multikueue.model.objects import Key, Object, key_of, labels_of
from multikueue.model.resources import EVENT, JOB, WORKLOAD, Resource
from multikueue.store.collection import Entry


class Row(NamedTuple):
    source: Entry
    shown: Entry


class View:
    """Shows each entry of `source` as it is stored."""

    keeps_labels = False
    """Whether all that it derives has its source's labels, so that a selector can test those."""

    def __init__(
        self, resource: Resource, source: Resource | None = None, *, fields: tuple[str, ...] = ()
    ) -> None:
        self.resource = resource
        self.source = source or resource
        self.fields = ("metadata.name", "metadata.namespace", *fields)
        """What a field selector may name."""

    def sources(self, leader: Leader) -> Sequence[Resource]:
        return (self.source,)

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

    def find(self, leader: Leader, key: Key, *, staged: bool) -> Row | None:
        source_key = key[0], self.source_name({"metadata.name": key[1]}) or ""
        for resource in self.sources(leader):
            if staged:
                source = leader.database.latest(resource, source_key)
            else:
                source = leader.database.committed[resource].entries.get(source_key)
            if source is None:
                continue
            for shown in self.show(leader, source):
                if shown.key == key:
                    return Row(source, shown)
        return None


class OfJobs(View):
    """Its sources are the jobs of every kind."""

    def __init__(self, resource: Resource, *, fields: tuple[str, ...] = ()) -> None:
        super().__init__(resource, JOB, fields=fields)

    def sources(self, leader: Leader) -> Sequence[Resource]:
        return list(leader.kinds)


class Summaries(OfJobs):
    keeps_labels = True

    def __init__(self) -> None:
        super().__init__(JOB_SUMMARY, fields=("job.name", "job.kind"))

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        job = source.object()
        kind, name, metadata = leader.jobs.kind_of(job), source.key[1], job["metadata"]
        metadata.get("annotations", {}).pop(LAST_APPLIED, None)
        its, result = kind.resource, kind.result(job)
        summary = JOB_SUMMARY.manifest("") | {
            "metadata": metadata | {"name": summary_name(its.kind, name)},
            "job": {
                **its.type_meta,
                "plural": its.plural,
                "name": name,
            },
            **({"result": result._asdict()} if result else {}),
        }
        return (derived(source, summary),)

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        name = fields.get("metadata.name")  # JOB.KIND
        return fields.get("job.name", name and name.rpartition(".")[0])


class Workloads(OfJobs):
    def __init__(self) -> None:
        super().__init__(WORKLOAD)

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        return (derived(source, leader.jobs.workload(source)),)

    def source_name(self, fields: Mapping[str, str]) -> str | None:
        name = fields.get("metadata.name")  # KIND-NAME-HASH
        return name and name.partition("-")[2].rpartition("-")[0]


class Events(OfJobs):
    def __init__(self) -> None:
        involved = ("apiVersion", "kind", "namespace", "name", "uid", "fieldPath")
        fields = ("type", "reason", *(f"involvedObject.{name}" for name in involved))
        super().__init__(EVENT, fields=fields)

    def show(self, leader: Leader, source: Entry) -> Sequence[Entry]:
        return [derived(source, event) for event in leader.jobs.events(source)]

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
