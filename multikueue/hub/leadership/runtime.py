"""Runs the dispatcher: gives it the clock, and carries out what it emits."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

import msgspec

from multikueue.dispatch.actions import (
    Action,
    Creation,
    Discard,
    Expire,
    Identified,
    Import,
    Prepare,
    Request,
    Save,
    WriteConfigMap,
)
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.records import ClusterRecord, JobRecord
from multikueue.hub.leadership.rush import Rush
from multikueue.hub.leadership.status_pace import StatusPace
from multikueue.hub.objects.job_selector import generate_selector
from multikueue.hub.observer.observer import Observer
from multikueue.hub.settings import HubSettings
from multikueue.hub.workers.pool import LinkPool
from multikueue.model import labels
from multikueue.model.objects import Key, Object
from multikueue.model.resources import CONFIG_MAP, JOB, MULTIKUEUE_CLUSTER, SECRET, Resource
from multikueue.store.collection import Entry
from multikueue.store.database import Database
from multikueue.telemetry.spans import Spans

_record_decoder = msgspec.json.Decoder(JobRecord)
_parts_decoder = msgspec.json.Decoder(dict[str, msgspec.Raw])


def record_of(entry: Entry) -> JobRecord:
    return _record_decoder.decode(entry.record)


class Runtime:
    def __init__(self, database: Database, settings: HubSettings, spans: Spans | None) -> None:
        self._database = database
        self._stirred = asyncio.Event()
        self._status_pace = StatusPace()
        self._rush = Rush(self._look_up_from_rush)
        self.dispatcher = Dispatcher(
            database.hub_id,
            settings,
            now=time.time,
            emit=self._carry_out,
            preferred=list(settings.workers),
        )
        self.observer = Observer(self.dispatcher, spans)
        self.dispatcher.world.observe = self.observer.observed
        self.pool = LinkPool(database, settings, self.events)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.observer.catch_up())
            tasks.create_task(self.pool.run())
            tasks.create_task(self._settle_forever())

    def events(self) -> Dispatcher:
        """The dispatcher, to be told of something. It settles once this burst of events is in."""
        self._stirred.set()
        return self.dispatcher

    def configure(
        self, resource: Resource, key: Key, obj: Object | None, cluster_id: str | None = None
    ) -> None:
        self.events().configure(resource, key, obj, cluster_id)
        if resource in (MULTIKUEUE_CLUSTER, SECRET):
            self.pool.refresh()

    def job_submitted(self, uid: str) -> None:
        local_queue = self.dispatcher.world.jobs[uid].ask.local_queue
        self._rush.submitted(local_queue, self._database.commits.barrier())

    def job_deleted(self, uid: str) -> None:
        self._once_committed(partial(self.observer.deleted, self.dispatcher.world.jobs[uid]))
        self.events().job_deleted(uid)

    def write_statuses(self) -> None:
        setup = self.dispatcher.setup
        for resource, key in setup.take_stale_statuses():
            if entry := self._database.latest(resource, key):
                obj = entry.object()
                if spec := setup.spec_of(resource, obj):
                    obj["spec"] = spec
                    obj["metadata"]["generation"] += 1
                    self._database.put(resource, obj)
                    self.configure(resource, key, obj)
                if (status := setup.status_of(resource, obj)) != obj.get("status", {}):
                    self._database.put(resource, obj | {"status": status})

    async def _settle_forever(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._rush.let_pass()
            self._stirred.clear()
            times = self.dispatcher.settle(), self._keep_statuses_fresh()
            due = min((each for each in times if each is not None), default=None)
            alarm = None if due is None else loop.call_later(due - time.time(), self._stirred.set)
            await self._stirred.wait()
            if alarm:
                alarm.cancel()

    def _look_up_from_rush(self, local_queue: Key) -> bool:
        """Does what places no job. Returns whether more waits than that LocalQueue's jobs."""
        dispatcher, backlog = self.dispatcher, self.dispatcher.backlog
        is_behind = dispatcher.keep_up()
        self.write_statuses()
        others_wait = len(backlog) > backlog.pending_in_local_queue(local_queue)
        return is_behind or others_wait

    def _keep_statuses_fresh(self) -> float | None:
        """Returns when to call again, if some are still stale."""
        while self.dispatcher.setup.has_stale_statuses:
            has_company = self._database.commits.is_gathering
            if delay := self._status_pace.delay(time.monotonic(), has_company=has_company):
                return time.time() + delay
            self.write_statuses()
        return None

    def _carry_out(self, action: Action) -> None:
        match action:
            case Save():
                self._save(action)
            case Request():
                self._send(action)
            case Expire(kind, key):
                self._database.delete(kind.resource, key)
            case Import(kind, job, record):
                if kind.resource is JOB:
                    generate_selector(job)
                self._database.put(kind.resource, job, msgspec.json.encode(record))
            case Identified(cluster, cluster_id):
                known = msgspec.json.encode(ClusterRecord(cluster_id=cluster_id))
                obj = self._latest(MULTIKUEUE_CLUSTER, ("", cluster)).object()
                self._database.put(MULTIKUEUE_CLUSTER, obj, known)

    def _save(self, save: Save) -> None:
        old = self._latest(save.kind.resource, save.key)
        parts = _parts_decoder.decode(old.body)  # a spec may be long, and need not be read
        job: Object = parts | {"status": save.status}
        job["metadata"] = msgspec.json.decode(parts["metadata"])
        self._database.put(save.kind.resource, job, msgspec.json.encode(save.record))
        known = self.dispatcher.world.jobs[job["metadata"]["uid"]]
        self._once_committed(partial(self.observer.committed, known, record_of(old), save.record))

    def _once_committed(self, tell: Callable[[], object]) -> None:
        committed = self._database.commits.barrier(urgent=False)
        committed.add_done_callback(lambda done: done.exception() or tell())

    def _send(self, request: Request) -> None:
        job = None
        if isinstance(request, Creation):
            job = self._latest(request.kind.resource, request.key).object()
            meta = job["metadata"]
            known = self.dispatcher.world.jobs[meta["uid"]]
            if traceparent := self.observer.traceparent_for(known, request):
                meta.setdefault("annotations", {})[labels.TRACEPARENT] = traceparent
        elif isinstance(request, WriteConfigMap):
            job = self._latest(CONFIG_MAP, request.key).object()
        commits, urgent = self._database.commits, not isinstance(request, Discard)
        after = None if isinstance(request, Prepare) else commits.barrier(urgent=urgent)
        self.pool.links[request.cluster].send(request, job, after)

    def _latest(self, resource: Resource, key: Key) -> Entry:
        entry = self._database.latest(resource, key)
        assert entry
        return entry
