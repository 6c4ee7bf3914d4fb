"""One term of leadership: the database, the dispatcher over it, and the workers' connections.

The API writes through it, so that the database and the dispatcher never disagree.
"""

import asyncio
import time
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace
from prometheus_client.core import GaugeMetricFamily, Metric

from multikueue.dispatch.jobs.ask import Ask
from multikueue.dispatch.jobs.records import ClusterRecord, JobRecord
from multikueue.dispatch.reports.fleet_reports import FLEET
from multikueue.dispatch.write_checks import check_write
from multikueue.hub.leadership.amendments import AMENDMENT, Amendments
from multikueue.hub.leadership.namespace_usage import SMALL_GROWTH_BYTES, NamespaceUsage
from multikueue.hub.leadership.pod_index import PodIndex
from multikueue.hub.leadership.runtime import Runtime, record_of
from multikueue.hub.leadership.space_guard import SpaceGuard
from multikueue.hub.leadership.stored_jobs import StoredJobs
from multikueue.hub.leadership.warmup import Warmup
from multikueue.hub.objects.creation import as_created
from multikueue.hub.objects.fleet import fleet_object
from multikueue.hub.settings import HubSettings
from multikueue.hub.workers.pool import cluster_for_flag
from multikueue.model import resources
from multikueue.model.access.tokens import TOKEN
from multikueue.model.errors import ApiError, FieldError, Problem
from multikueue.model.kinds.table import KINDS
from multikueue.model.kueue.schema import TYPES
from multikueue.model.labels import NAMESPACE_NAME, PRIORITY_CLASS, TRACEPARENT
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of
from multikueue.model.resources import MULTIKUEUE_CLUSTER, NAMESPACE, SECRET, Resource
from multikueue.store.collection import Change, Entry
from multikueue.store.database import Database
from multikueue.store.space import Space
from multikueue.telemetry.spans import Spans, from_traceparent, to_traceparent

KEPT = (
    NAMESPACE,
    SECRET,
    resources.CONFIG_MAP,
    resources.PRIORITY_CLASS,
    *(resource for resource in TYPES if resource is not resources.WORKLOAD),
    FLEET,
    TOKEN,
    AMENDMENT,
    *KINDS,  # last, so that jobs are loaded into a complete graph
)


class Leader:
    """Made while the hub stands by. Until `take_over`, only its `warmup` may be used."""

    def __init__(
        self, database: Database, settings: HubSettings, spans: Spans | None, space: Space
    ) -> None:
        self.database = database
        self.ended = asyncio.Event()
        self._settings = settings
        self._runtime = Runtime(database, settings, spans)
        self.dispatcher = self._runtime.dispatcher
        self.links = self._runtime.pool.links
        self.kinds = self.dispatcher.world.kinds
        self.observer = self._runtime.observer
        self.jobs = StoredJobs(database, self._runtime)
        self.usage = NamespaceUsage(settings.limits, self.kinds, lambda: space.quota)
        self._space = SpaceGuard(space, self.usage, self._runtime)
        self.pod_index = PodIndex(database)
        self.amendments = Amendments(database, self.put)
        database.on_stage = self._follow
        self.warmup = Warmup(database, self._runtime, self._tell)

    async def take_over(self) -> None:
        await self.warmup.finish()
        self.amendments.fold_leftovers()
        self._ensure(FLEET, fleet_object())
        for name in ("default", resources.KUEUE_NAMESPACE):
            self._ensure(NAMESPACE, _namespace(name))
        for name, path in self._settings.workers.items():
            self._ensure(MULTIKUEUE_CLUSTER, cluster_for_flag(name, path))
        self._runtime.write_statuses()
        await self.database.commits.barrier()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self.amendments.run())
                tasks.create_task(self._space.run())
                await self._runtime.run()
        finally:
            self.ended.set()

    def check(self, resource: Resource, old: Object | None, new: Object | None) -> Ask | None:
        """What it returns is for `put`."""
        ask = check_write(self.dispatcher, resource, old, new)
        if new:
            self.usage.check(resource, self.database.latest(resource, key_of(new)), new, _size(new))
        shortage = new and self._space.shortage(self.database.commits.waiting_bytes)
        if shortage and (old is None or _size(new) - _size(old) > SMALL_GROWTH_BYTES):
            advice = "so this was not stored; delete some jobs, or raise etcd's quota"
            raise ApiError(503, "ServiceUnavailable", f"{shortage}, {advice}")
        return ask

    def put(
        self,
        resource: Resource,
        obj: Object,
        traceparent: str | None = None,
        ask: Ask | None = None,
    ) -> Entry:
        record, is_submission = None, False
        if resource in self.kinds:
            old = self.database.latest(resource, key_of(obj))
            record = _record_after_edit(old, obj) if old else _first_record(obj, traceparent)
            is_submission = old is None
        entry = self.database.put(resource, obj, record)
        self._tell(resource, obj, entry, ask)
        if is_submission:
            self._runtime.job_submitted(obj["metadata"]["uid"])
        return entry

    def delete(self, resource: Resource, key: Key) -> None:
        if (entry := self.database.latest(resource, key)) is None:
            return
        self.database.delete(resource, key)
        if resource in self.kinds:
            self._runtime.job_deleted(entry.object()["metadata"]["uid"])
        else:
            self._runtime.configure(resource, key, None)

    def steer(self, entry: Entry, *, active: bool, priority: int) -> Entry:
        """`entry` is the job's latest. Given its class's priority, it follows that class again."""
        job, obj = self.jobs.read(entry)
        record = replace(job.record, active=active)
        if priority != self.dispatcher.explainer.priority(job):
            is_usual = priority == self.dispatcher.world.class_priority_of(job)
            record = replace(record, priority=None if is_usual else priority)
        if record != job.record:
            entry = self.database.put(job.kind.resource, obj, msgspec.json.encode(record))
            self._tell(job.kind.resource, obj, entry)
        return entry

    def metrics(self) -> Iterator[Metric]:
        yield from self.observer.metrics()
        yield from self.usage.metrics()
        is_short = self._space.shortage(0) is not None
        yield GaugeMetricFamily("multikueue_etcd_full", "1 while new jobs are refused.", is_short)

    def _follow(self, resource: Resource, change: Change) -> None:
        self.usage.changed(resource, change)
        self.pod_index.changed(resource, change)

    def _tell(self, resource: Resource, obj: Object, entry: Entry, ask: Ask | None = None) -> None:
        if kind := self.kinds.get(resource):
            try:
                _check_type(resource, obj)
                self._runtime.events().job_changed(kind, obj, record_of(entry), entry.key, ask)
            except FieldError as error:
                job = f"the stored {resource.name} {'/'.join(entry.key)}"
                advice = "declare its kind as it was, and delete its jobs before you change that"
                raise Problem(
                    f"{job} does not fit the setting `kinds` ({error}); {advice}"
                ) from None
        elif resource is not TOKEN:
            known = msgspec.json.decode(entry.record, type=ClusterRecord | None)
            self._runtime.configure(resource, entry.key, obj, known.cluster_id if known else None)

    def _ensure(self, resource: Resource, wanted: Object) -> None:
        if (entry := self.database.latest(resource, key_of(wanted))) is None:
            self.put(resource, as_created(wanted))
        elif resource is MULTIKUEUE_CLUSTER and (obj := entry.object())["spec"] != wanted["spec"]:
            obj["metadata"]["generation"] += 1
            self.put(resource, obj | {"spec": wanted["spec"]})


def _check_type(resource: Resource, obj: Object) -> None:
    for field, wanted in (("apiVersion", resource.api_version), ("kind", resource.kind)):
        if obj[field] != wanted:
            raise FieldError(field, f"is {obj[field]}")


def _first_record(job: Object, header: str | None) -> bytes:
    parent = from_traceparent(annotations_of(job).get(TRACEPARENT)) or from_traceparent(header)
    traceparent = to_traceparent(parent) if parent else None
    return msgspec.json.encode(JobRecord(received_at=time.time(), traceparent=traceparent))


def _record_after_edit(old: Entry, job: Object) -> bytes | None:
    """A new priority class takes the place of a number that was set on the Workload."""
    if old.labels.get(PRIORITY_CLASS) == labels_of(job).get(PRIORITY_CLASS):
        return None
    return msgspec.json.encode(replace(record_of(old), priority=None))


def _size(obj: Object | None) -> int:
    return len(msgspec.json.encode(obj))


def _namespace(name: str) -> Object:
    return {
        **NAMESPACE.type_meta,
        "metadata": {"name": name, "labels": {NAMESPACE_NAME: name}},
        "spec": {},
        "status": {"phase": "Active"},
    }
