"""A job as the dispatcher knows it. The manifest stays outside, so a waiting job is small."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from multikueue.admission.fitting.assignment import Shape
from multikueue.dispatch.jobs.records import Attempt, JobRecord, Milestone
from multikueue.dispatch.jobs.sharing import shared
from multikueue.model import labels
from multikueue.model.durations import parse_duration
from multikueue.model.hardware.colocation import Profile, opted_in, tier_of
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.topology_annotations import topology_requests
from multikueue.model.kinds.workloads import time_limit
from multikueue.model.objects import Key, Object, annotations_of, labels_of
from multikueue.model.paths import find, find_all, spell
from multikueue.model.pods.pod_sets import PodSet, read_pod_set
from multikueue.model.pods.references import Reference, references_in
from multikueue.model.quantity import positive
from multikueue.model.resources import CLAIM, JOB, Resource
from multikueue.model.text import clipped

DEFAULT_QUEUE = "default"


class Constraints(msgspec.Struct, frozen=True, cache_hash=True):
    """What decides where a job may go, beside its pods. It is the `extra` of the job's shape."""

    clusters: tuple[str, ...]
    accelerators: tuple[str, ...]
    workload_class: str | None
    pod_classes: tuple[str, ...]
    run_limit: float | None
    """The seconds after which it is stopped, by its own declaration."""
    node_lifetime: float | None
    """The seconds for which it asks that provisioned nodes last."""
    direct_only: bool
    """A ticket could not stand for it, since only the worker can build its Workload."""
    resource: Resource = JOB
    blueprint: tuple[Resource, Key, str] | None = None
    """The object that a worker must have for its pod sets, and that object's outline."""
    references: tuple[Reference, ...] = ()
    avoided: tuple[tuple[str, str], ...] = ()
    """The clusters that have lately refused it, each with what it said."""
    unprovisioned: tuple[tuple[str, str], ...] = ()
    """Likewise, those that have lately failed to provision nodes for it."""
    doubted: tuple[tuple[str, bool], ...] = ()
    """Those that refused it not long before that, each with whether only to provision nodes.

    It may try them again, but neither gives up a place nor preempts for them.
    """
    waited: float = 0
    """The longest delay that it is past: for spill-over, or before others make way for it."""

    @property
    def declared_run(self) -> float:
        return max(self.run_limit or 0, self.node_lifetime or 0)


class Ask(msgspec.Struct, frozen=True, gc=False):
    """All that the dispatcher reads of a manifest. The jobs of a sweep share one."""

    local_queue: Key
    pod_sets: tuple[PodSet, ...]
    constraints: Constraints
    suspended: bool
    gated_by: str | None
    ttl: int | None
    has_volumes: bool
    on_cluster_lost: str | None
    recycle_lead_time: float | None
    lack: str | None = None
    """Why it is not whole yet."""


@dataclass(frozen=True, slots=True)
class Refusal:
    message: str
    invalid: bool
    only_provisioning: bool
    times: int
    first_at: float
    until: float
    doubted_until: float
    domains_freed: int | None = None
    """The worker's count of that name, if the job left it for want of a domain."""
    only_lent: bool = False
    """It was not lent to. Meanwhile it borrows nowhere, and may have any other capacity there."""


@dataclass(slots=True, eq=False)
class Run:
    """What is known of an attempt beyond its record. A new leader finds it all out again."""

    cluster_id: str
    times: dict[Milestone, float] = field(default_factory=dict)
    """Milestones that wait for the next save, since none is worth a commit of its own."""
    ticket: Key | None = None
    copy: Object | None = None
    gone: bool = False
    busy: bool = False
    """A request is out, or a retry is timed."""
    outdated: bool = False
    """The worker has contradicted what we know of the copy, so look before acting."""
    failures: int = 0
    trouble: str = ""
    podless_generation: int | None = None
    """The copy's generation, if it had no live pod when that generation was inspected."""
    deactivated_version: str | None = None
    is_unstarted: bool = False
    """Its pods were looked at, and none had started."""
    is_examined: bool = False

    def see(self, copy: Object) -> None:
        """Replies and watch events race, so keep whichever is newer."""
        if self.copy is None or _version(copy) > _version(self.copy):
            self.copy = copy


@dataclass(slots=True, eq=False)
class Job:
    kind: JobKind
    key: Key
    uid: str
    ask: Ask
    record: JobRecord
    status: Object
    shape: Shape | None = None
    """None if its priority is unknown."""
    run: Run | None = None
    """Set from placement to the end of the attempt."""
    tickets: tuple[Key, ...] = ()
    """Those that it needs: its race's, and its attempt's."""
    refusals: dict[str, Refusal] | None = None

    @property
    def is_placed(self) -> bool:
        """Whether it has its global charge."""
        return self.run is not None or bool(self.tickets)

    def drop_ticket(self, key: Key | None) -> None:
        self.tickets = tuple(each for each in self.tickets if each != key)

    @property
    def wants_to_run(self) -> bool:
        is_held = self.ask.suspended or self.ask.lack
        return self.record.active and not is_held and self.record.finished_at is None

    def as_known_to(self, other: "Job") -> str:
        """Its name is its own team's business. An admin can find it by its UID."""
        if self.key[0] == other.key[0]:
            return "/".join(self.key)
        return f"job {self.uid} of another namespace"

    def with_attempt(self, attempt: Attempt) -> JobRecord:
        """Its record with this in place of the last attempt, and the milestones since passed."""
        times = self.run.times | attempt.times if self.run else attempt.times
        message = clipped(attempt.message)
        attempts = (*self.record.attempts[:-1], replace(attempt, times=times, message=message))
        return replace(self.record, attempts=attempts)


def read_ask(kind: JobKind, job: Object, profiles: Iterable[Profile] = ()) -> Ask:
    """Raises FieldError."""
    marks, notes, templates = labels_of(job), annotations_of(job), kind.pod_templates(job)
    pod_sets = tuple(
        read_pod_set(
            t.as_run,
            spell(t.path),
            name=t.name,
            count=t.count,
            min_count=t.min_count if t.min_count and t.min_count < t.count else None,
            topology_request=request,
        )
        for t, request in zip(templates, topology_requests(templates), strict=True)
    )
    limits = time_limit(job), find(job, kind.deadline_path) if kind.deadline_path else None
    pod_notes = (key for t in templates for key in annotations_of(t.template))
    blueprint = (
        (*kind.blueprints.named_by(job), notes[labels.BLUEPRINT]) if kind.blueprints else None
    )
    has_topology = any(key.startswith(labels.POD_SET_PREFIX) for key in pod_notes)
    own_claims = find_all(job, ("spec", "volumeClaimTemplates", "*", "metadata", "name"))
    spelled = (pod for each in templates for pod in (each.template, *each.others))
    constraints = Constraints(
        clusters=names_in(notes.get(labels.CLUSTERS, "")),
        accelerators=names_in(notes.get(labels.ACCELERATORS, "").lower()),
        workload_class=marks.get(labels.PRIORITY_CLASS) or None,
        pod_classes=kind.pod_classes(job, templates),
        run_limit=min(filter(None, limits), default=None),
        node_lifetime=_annotation(notes, labels.NODE_LIFETIME, positive),
        direct_only=has_topology or blueprint is not None or not kind.takes_prebuilt,
        resource=kind.resource,
        blueprint=blueprint,
        references=references_in(spelled, own_claims),
    )
    ask = Ask(
        local_queue=(job["metadata"]["namespace"], queue_of(job)),
        pod_sets=opted_in(pod_sets, tier_of(profiles, job)),
        constraints=constraints,
        suspended=kind.is_suspended(job),
        gated_by=notes.get(labels.ADMISSION_GATED_BY) or None,
        ttl=find(job, kind.ttl_path) if kind.ttl_path else None,
        has_volumes=bool(own_claims)
        or any(each.resource is CLAIM for each in constraints.references),
        on_cluster_lost=notes.get(labels.ON_CLUSTER_LOST),
        recycle_lead_time=_annotation(notes, labels.RECYCLE_LEAD_TIME, parse_duration),
        lack=kind.lack(job),
    )
    return shared(ask, _of_shared_parts)


def queue_of(job: Object) -> str:
    return labels_of(job).get(labels.QUEUE_NAME) or DEFAULT_QUEUE


def _annotation(notes: dict[str, str], key: str, read: Callable[[str, str], float]) -> float | None:
    return read(notes[key], f"metadata.annotations[{key}]") if key in notes else None


def in_order(jobs: Iterable[Job]) -> list[Job]:
    """By priority, and then by age."""
    return sorted(jobs, key=lambda j: (-j.shape.priority if j.shape else 0, j.record.received_at))


def names_in(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def constraints_of(shape: Shape) -> Constraints:
    assert isinstance(shape.extra, Constraints)
    return shape.extra


def _of_shared_parts(ask: Ask) -> Ask:
    """Jobs that differ at all mostly differ in one figure."""
    pod_sets = shared(ask.pod_sets, lambda them: tuple(map(_compact, them)))
    return replace(
        ask,
        local_queue=shared(ask.local_queue),
        pod_sets=pod_sets,
        constraints=shared(ask.constraints),
    )


def _compact(pod_set: PodSet) -> PodSet:
    requests = tuple(shared((shared(name), amount)) for name, amount in pod_set.requests)
    return replace(
        pod_set,
        name=shared(pod_set.name),
        requests=shared(requests),
        node_selector=shared(pod_set.node_selector),
        affinity=shared(pod_set.affinity),
        tolerations=shared(pod_set.tolerations),
    )


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])
