"""What the API shows of a stored job, beyond its manifest. It changes nothing."""

from dataclasses import dataclass

from multikueue.dispatch.explaining import views
from multikueue.dispatch.jobs.ask import read_ask
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.remote import pods
from multikueue.dispatch.reports.job_reports import Explanation, Summary, Trace
from multikueue.dispatch.reports.stages import trace_of
from multikueue.hub.auth.scope import visible_queues
from multikueue.hub.auth.users import User
from multikueue.hub.leadership.runtime import Runtime, record_of
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object
from multikueue.store.collection import Entry
from multikueue.store.database import Database


@dataclass(frozen=True)
class Remote:
    """Where a job's pods are."""

    cluster: str
    client: KubeClient
    pod_selector: str


class StoredJobs:
    def __init__(self, database: Database, runtime: Runtime) -> None:
        self._database = database
        self._world = runtime.dispatcher.world
        self._explainer = runtime.dispatcher.explainer
        self._links = runtime.pool.links

    def workload(self, entry: Entry) -> Object:
        return views.workload_view(*self.read(entry), self._explainer)

    def events(self, entry: Entry) -> list[Object]:
        return views.event_views(*self.read(entry), self._explainer)

    def summary(self, entry: Entry) -> Summary:
        return self._explainer.summary(self.read(entry, as_dispatched=True)[0])

    def explain(self, entry: Entry, user: User) -> Explanation:
        named = visible_queues(self._world.graph, user)
        return self._explainer.explain(self.read(entry)[0], named)

    def trace(self, entry: Entry) -> Trace:
        return trace_of(entry.object()["metadata"]["uid"], record_of(entry))

    def remote(self, entry: Entry) -> Remote | None:
        if (attempt := record_of(entry).shown) is None:
            return None
        worker = self._world.federation.with_id(attempt.cluster_id)
        link = self._links.get(worker.name) if worker else None
        if link is None or link.client is None:
            why = worker.public_trouble if worker else "it is no longer one of the hub's workers"
            raise ApiError(503, "ServiceUnavailable", f"cluster {attempt.cluster}: {why}")
        job = entry.object()
        selector = pods.pod_selector(self.kind_of(job), job["metadata"]["uid"], attempt)
        return Remote(attempt.cluster, link.client, selector)

    def kind_of(self, job: Object) -> JobKind:
        kind = self._world.kinds.named(job["kind"])
        assert kind
        return kind

    def read(self, entry: Entry, *, as_dispatched: bool = False) -> tuple[Job, Object]:
        """`as_dispatched` saves reading a manifest again, but its pod sets may be colocation's."""
        kind = self.kind_of(obj := entry.object())
        uid, status = obj["metadata"]["uid"], obj.get("status") or {}
        is_read = as_dispatched and self._database.latest(kind.resource, entry.key) is entry
        live = self._world.jobs.get(uid) if is_read else None
        ask = live.ask if live else read_ask(kind, obj)
        return Job(kind, entry.key, uid, ask, record_of(entry), status), obj
