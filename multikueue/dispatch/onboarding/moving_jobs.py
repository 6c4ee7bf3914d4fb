"""Which jobs can move between a MultiKueue manager and a hub, and the form in which they arrive."""

import hashlib
import json
from collections.abc import Sequence

from multikueue.dispatch.jobs.ask import read_ask
from multikueue.model import labels
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import (
    Object,
    annotations_of,
    dig,
    key_of,
    labels_of,
    merge_patch,
    nest,
)
from multikueue.model.paths import Fields, find, put
from multikueue.model.resources import CONFIG_MAP

# Annotations on the new job. Only the first outlasts the move.
MOVED_FROM = "multikueue.dev/moved-from"
"""The UID of the original."""
BOUND_FOR = "multikueue.dev/bound-for"
"""Its LocalQueue."""
COMMITTED = "multikueue.dev/move-committed"
"""The version at which the original, stopped while it waited, may be deleted."""
_MADE_FROM = "multikueue.dev/made-from"
"""A digest of what the original said."""

CLAIMED = "multikueue.dev/moving"
"""On the original. On a manager it is also an annotation and a finalizer of its Workload."""
SEAL = "MovingToHub"
"""The reason with which a manager's Workload is marked Finished while its job leaves."""
_TAKEN_FROM = "multikueue.dev/taken-from"
"""On the original: its LocalQueue, while its label names a siding."""
_SIDING = "migrated-"

_LEFT_BEHIND = (
    labels.SUBMITTED_BY,
    labels.CREATED_SUSPENDED,
    labels.BLUEPRINT,
    COMMITTED,
    CLAIMED,
    _TAKEN_FROM,
)


def holding_queue(cluster_queue: str) -> str:
    """A LocalQueue that does not exist, in which the jobs of one ClusterQueue arrive."""
    return f"migrating-{hashlib.sha256(cluster_queue.encode()).hexdigest()[:8]}"


def siding_queue(cluster_queue: str) -> str:
    """One that does not exist either, from which they leave a manager."""
    return _SIDING + holding_queue(cluster_queue).partition("-")[2]


def own_labels(job: Object) -> dict[str, str]:
    """As its user gave them."""
    given, queue = labels_of(job), annotations_of(job).get(_TAKEN_FROM)
    is_aside = queue and given.get(labels.QUEUE_NAME, "").startswith(_SIDING)
    return given | {labels.QUEUE_NAME: queue} if queue and is_aside else given


def marks_for(job: Object, siding: str | None) -> Object:
    """The metadata that puts this version of it in a siding, or with None back in its queue."""
    queue = own_labels(job).get(labels.QUEUE_NAME)
    return {
        "resourceVersion": job["metadata"]["resourceVersion"],
        "labels": {labels.QUEUE_NAME: siding or queue},
        "annotations": {_TAKEN_FROM: siding and queue},
    }


def why_placed(workload: Object) -> str | None:
    """With quota it may start on a worker at any moment, and before its Workload says so."""
    if is_sealed(workload):
        return None
    if is_true(workload, "Finished"):
        return "it has finished"
    if is_true(workload, "Admitted"):
        return "it is running"
    return "it has been sent to the workers" if is_true(workload, "QuotaReserved") else None


def is_sealed(workload: Object) -> bool:
    return bool(dig(find_condition(workload, "Finished"), "reason") == SEAL)


def is_held(workload: Object) -> bool:
    return CLAIMED in (workload["metadata"].get("finalizers") or ())


def is_touched(workload: Object) -> bool:
    """Whether a move has left something on it."""
    return is_held(workload) or is_sealed(workload) or is_claimed(workload)


def is_claimed(job: Object) -> bool:
    return CLAIMED in annotations_of(job)


def is_alive(job: Object | None, uid: str) -> bool:
    metadata = job["metadata"] if job else {}
    return metadata.get("uid") == uid and "deletionTimestamp" not in metadata


def is_made_from(new: Object, original: Object) -> bool:
    """False once a user has edited the original."""
    return annotations_of(new).get(_MADE_FROM) == _digest(original)


def managed_by_path(kind: JobKind) -> Fields | None:
    """The field that keeps a manager's own controllers from running the job."""
    return next((path for path in kind.hub_only_paths if path[-1] == "managedBy"), None)


def why_not_to_hub(job: Object) -> str | None:
    if owners := job["metadata"].get("ownerReferences"):
        return f"it belongs to a {owners[0]['kind']}, which would miss it or make it again"
    if labels.ELASTIC in annotations_of(job):
        return "it is elastic, and the hub would run it at a fixed size"
    return None


def config_maps(kind: JobKind, job: Object) -> list[str]:
    references = read_ask(kind, job).constraints.references
    return [each.name for each in references if each.resource is CONFIG_MAP]


def why_not_to_manager(kind: JobKind, job: Object, brought: Sequence[str]) -> str | None:
    """`brought` are those of its `config_maps` that the hub has."""
    if kind.is_suspended(job):
        return "it is suspended"
    for wish in (labels.CLUSTERS, labels.ACCELERATORS):
        if wish in annotations_of(job):
            return f"the manager would ignore its annotation {wish}"
    return f"the manager would not bring its ConfigMap {brought[0]} along" if brought else None


def arriving(kind: JobKind, job: Object, queue: str, holding: str, *, on_hub: bool) -> Object:
    """The job for the other side, where it waits in `holding` until `release_patch`."""
    namespace, name = key_of(job)
    new = kind.resource.manifest(name, namespace, spec=job["spec"])
    marks = {MOVED_FROM: job["metadata"]["uid"], BOUND_FOR: queue, _MADE_FROM: _digest(job)}
    new["metadata"] |= {
        "labels": labels_of(job) | {labels.QUEUE_NAME: holding},
        "annotations": _own_annotations(job) | marks,
    }
    for path in kind.hub_only_paths:
        if path != kind.ttl_path and find(new, path) is not None:
            new = merge_patch(new, nest(path, None))
    if not on_hub and (managed_by := managed_by_path(kind)):
        # Kueue sets it only for a queue that exists, and it cannot be set later.
        new = put(new, managed_by, labels.MULTIKUEUE_CONTROLLER)
    suspended: Object = put(new, kind.suspend_path, not on_hub)
    return suspended


def release_patch(new: Object) -> Object:
    marks = {"labels": {labels.QUEUE_NAME: annotations_of(new)[BOUND_FOR]}}
    notes = {"annotations": dict.fromkeys((BOUND_FOR, COMMITTED, _MADE_FROM))}
    return {"metadata": {"uid": new["metadata"]["uid"]} | marks | notes}


def _own_annotations(job: Object) -> dict[str, str]:
    return {key: text for key, text in annotations_of(job).items() if key not in _LEFT_BEHIND}


def _digest(job: Object) -> str:
    said = json.dumps([job["spec"], own_labels(job), _own_annotations(job)], sort_keys=True)
    return hashlib.sha256(said.encode()).hexdigest()[:16]
