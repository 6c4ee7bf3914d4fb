"""What `kubectl get` prints for each kind."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from multikueue.dispatch.jobs.records import Milestone
from multikueue.dispatch.reports.job_reports import Summary
from multikueue.hub.api.views.ages import duration
from multikueue.hub.leadership.leader import Leader
from multikueue.hub.leadership.runtime import record_of
from multikueue.model import labels
from multikueue.model.conditions import conditions_of, find_condition
from multikueue.model.objects import Object, annotations_of, dig, is_terminating, parse_time
from multikueue.model.resources import EVENT, JOB, Resource
from multikueue.store.collection import Entry


@dataclass
class Subject:
    obj: Object
    source: Entry
    leader: Leader
    now: float

    @cached_property
    def summary(self) -> Summary:
        return self.leader.jobs.summary(self.source)

    @cached_property
    def job(self) -> Object:
        return self.obj if "spec" in self.obj else self.source.object()

    def since(self, start: str | None, end: str | None = None) -> str:
        return duration((parse_time(end) if end else self.now) - parse_time(start)) if start else ""


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[Subject], object]
    wide: bool = False

    def definition(self) -> Object:
        return {
            "name": self.name,
            "type": "string",
            "format": "name" if self.name == "Name" else "",
            "description": "",
            "priority": int(self.wide),
        }

    def cell(self, subject: Subject) -> str:
        value = self.read(subject)
        return "<none>" if value in (None, "") else str(value)


def columns_of(resource: Resource, *, is_job: bool) -> tuple[Column, ...]:
    if resource is EVENT:
        return _EVENT
    own = _BY_KIND.get(resource.kind, ())
    if is_job and resource is not JOB:
        own = tuple(each for each in _OF_JOBS if each.read is not _completions)
    return (_NAME, *(c for c in own if not c.wide), _AGE, *(c for c in own if c.wide))


def _field(name: str, *paths: str, wide: bool = False) -> Column:
    """Shows the first of these fields that is present."""

    def read(subject: Subject) -> object:
        found = (dig(subject.obj, *path.split(".")) for path in paths)
        return next((value for value in found if value is not None), None)

    return Column(name, read, wide)


def _condition(name: str, kind: str, part: str = "status", *, wide: bool = False) -> Column:
    return Column(name, lambda s: dig(find_condition(s.obj, kind), part), wide)


def _completions(subject: Subject) -> str:
    if (job := subject.job)["kind"] != JOB.kind:
        return ""
    spec, done = job["spec"], dig(job, "status", "succeeded") or 0
    if "completions" in spec:
        return f"{done}/{spec['completions']}"
    return f"{done}/1" + (f" of {spec['parallelism']}" if spec["parallelism"] > 1 else "")


def _run_time(job: Subject) -> str:
    if job.job["kind"] != JOB.kind:  # each kind has its own words for it, or none
        times = attempt.times if (attempt := record_of(job.source).shown) else {}
        start, end = times.get(Milestone.ADMITTED), times.get(Milestone.ENDED, job.now)
        return duration(end - start) if start else ""
    status = job.job.get("status", {})
    failed = (c.get("lastTransitionTime") for c in conditions_of(job.job) if c["type"] == "Failed")
    return job.since(status.get("startTime"), status.get("completionTime") or next(failed, None))


def _containers(pod: Subject) -> list[Object]:
    return dig(pod.obj, "status", "containerStatuses") or []


def _ready(pod: Subject) -> str:
    return f"{sum(c['ready'] for c in _containers(pod))}/{len(pod.obj['spec']['containers'])}"


def _pod_status(pod: Subject) -> object:
    phase = dig(pod.obj, "status", "phase")
    if is_terminating(pod.obj) and phase not in ("Succeeded", "Failed"):
        return "Terminating"
    states = ("waiting",) if phase == "Running" else ("waiting", "terminated")
    reasons = (dig(c, "state", state, "reason") for c in _containers(pod) for state in states)
    return next(filter(None, reasons), dig(pod.obj, "status", "reason") or phase)


def _involved(event: Subject) -> str:
    involved = event.obj["involvedObject"]
    return f"{involved['kind'].lower()}/{involved['name']}"


_NAME = _field("Name", "metadata.name")
_AGE = Column("Age", lambda s: s.since(s.obj["metadata"].get("creationTimestamp")))
_DATA = Column("Data", lambda s: len(s.obj.get("data", ())) + len(s.obj.get("binaryData", ())))
_CLUSTER = Column("Cluster", lambda s: s.summary.cluster)
_REASON = Column("Reason", lambda s: s.summary.reason, wide=True)
_ACTIVE = _condition("Active", "Active"), _condition("Message", "Active", "message", wide=True)
_COUNTS = (
    _field("Pending Workloads", "status.pendingWorkloads"),
    _field("Admitted Workloads", "status.admittedWorkloads"),
)
_OF_JOBS = (
    Column("Status", lambda s: s.summary.state),
    Column("Queue", lambda s: s.summary.queue),
    _CLUSTER,
    Column("Completions", _completions),
    Column("Duration", _run_time),
    Column("Flavors", lambda s: ",".join(s.summary.flavors), wide=True),
    _REASON,
)
_EVENT = (
    Column("Last Seen", lambda s: s.since(s.obj.get("lastTimestamp"))),
    _field("Type", "type"),
    _field("Reason", "reason"),
    Column("Object", _involved),
    _field("Message", "message"),
    _field("Name", "metadata.name", wide=True),
)
_BY_KIND: dict[str, tuple[Column, ...]] = {
    "Namespace": (Column("Status", lambda _: "Active"),),
    "Secret": (_field("Type", "type"), _DATA),
    "ConfigMap": (_DATA,),
    "PriorityClass": (
        _field("Value", "value"),
        Column("Global-Default", lambda s: "true" if s.obj.get("globalDefault") else "false"),
    ),
    "Job": _OF_JOBS,
    "JobSummary": _OF_JOBS,
    "Pod": (
        Column("Ready", _ready),
        Column("Status", _pod_status),
        Column("Restarts", lambda s: sum(c["restartCount"] for c in _containers(s))),
        Column("Cluster", lambda s: annotations_of(s.obj).get(labels.POD_CLUSTER)),
        _field("IP", "status.podIP", wide=True),
        _field("Node", "spec.nodeName", wide=True),
    ),
    "Workload": (
        _field("Queue", "spec.queueName"),
        _field("Reserved In", "status.admission.clusterQueue"),
        _condition("Admitted", "Admitted"),
        _condition("Finished", "Finished"),
        _CLUSTER,
        _field("Priority", "spec.priority", wide=True),
        _REASON,
    ),
    "ClusterQueue": (
        _field("Cohort", "spec.cohortName", "spec.cohort"),
        *_COUNTS,
        _field("Strategy", "spec.queueingStrategy", wide=True),
        *_ACTIVE,
    ),
    "LocalQueue": (_field("ClusterQueue", "spec.clusterQueue"), *_COUNTS, *_ACTIVE),
    "Cohort": (_field("Parent", "spec.parentName"),),
    "WorkloadPriorityClass": (_field("Value", "value"),),
    "AdmissionCheck": (_field("Controller", "spec.controllerName"), *_ACTIVE),
    "MultiKueueConfig": (Column("Clusters", lambda s: ",".join(s.obj["spec"]["clusters"])),),
    "MultiKueueCluster": _ACTIVE,
    "Token": (
        _field("Role", "spec.role"),
        Column("Namespaces", lambda s: ",".join(s.obj["spec"]["namespaces"])),
        _field("Expires", "status.expiresAt"),
    ),
}
