"""What the dispatcher reads of a manifest."""

from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import replace

from multikueue.admission.assignment import Shape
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
    def priority_class(self) -> str:
        """The one that counts, if it names any."""
        return self.workload_class or next(iter(self.pod_classes), "")

    @property
    def declared_run(self) -> float:
        return max(self.run_limit or 0, self.node_lifetime or 0)


class Handling(msgspec.Struct, frozen=True):
    """What holds a job back, and what becomes of it after a loss or its end."""

    suspended: bool
    gated_by: str | None
    ttl: int | None
    has_volumes: bool
    on_cluster_lost: str | None
    recycle_lead_time: float | None
    lack: str | None
    """Why it is not whole yet."""


class Ask(msgspec.Struct, frozen=True, gc=False):
    """The jobs of a sweep share one, or all of it but the pod sets."""

    local_queue: Key
    pod_sets: tuple[PodSet, ...]
    constraints: Constraints
    handling: Handling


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
    handling = Handling(
        suspended=kind.is_suspended(job),
        gated_by=notes.get(labels.ADMISSION_GATED_BY) or None,
        ttl=find(job, kind.ttl_path) if kind.ttl_path else None,
        has_volumes=bool(own_claims)
        or any(each.resource is CLAIM for each in constraints.references),
        on_cluster_lost=notes.get(labels.ON_CLUSTER_LOST),
        recycle_lead_time=_annotation(notes, labels.RECYCLE_LEAD_TIME, parse_duration),
        lack=kind.lack(job),
    )
    local_queue = job["metadata"]["namespace"], queue_of(job)
    ask = Ask(local_queue, opted_in(pod_sets, tier_of(profiles, job)), constraints, handling)
    return shared(ask, _of_shared_parts)


def queue_of(job: Object) -> str:
    return labels_of(job).get(labels.QUEUE_NAME) or labels.DEFAULT_QUEUE


def _annotation(notes: dict[str, str], key: str, read: Callable[[str, str], float]) -> float | None:
    return read(notes[key], f"metadata.annotations[{key}]") if key in notes else None


def names_in(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def constraints_of(shape: Shape) -> Constraints:
    assert isinstance(shape.extra, Constraints)
    return shape.extra


def _of_shared_parts(ask: Ask) -> Ask:
    """Jobs that differ at all mostly differ in one figure."""
    pod_sets = shared(ask.pod_sets, lambda them: tuple(map(_compact, them)))
    return Ask(shared(ask.local_queue), pod_sets, shared(ask.constraints), shared(ask.handling))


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
