"""The copy of a job that a worker gets: held at first, and started by one patch."""

from dataclasses import dataclass
from functools import partial

from multikueue.model import labels
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.workloads import admission_marks
from multikueue.model.objects import Object, annotations_of, dig, labels_of, merge_patch, nest
from multikueue.model.paths import find, put
from multikueue.model.pods.requests import CONTAINERS
from multikueue.model.strategic_patch import patch_pod_template


@dataclass(frozen=True, slots=True)
class Pin:
    """Node labels that leave a worker no flavor but the one that the hub chose."""

    wanted: dict[str, str]
    unwanted: set[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class CopyPlan:
    hub_id: str
    cluster: str
    attempt: int
    pins: dict[str, Pin]
    counts: dict[str, int]
    """By pod set, as are the pins. Partial admission makes one smaller than the job says."""
    patches: dict[str, list[Object]]
    """By pod set: the admin's, for the flavors that it gets."""
    class_names: dict[str, str]
    """The worker's own names for priority classes."""
    queue: str = ""
    """The worker's name for its LocalQueue."""
    is_kept: bool = True
    """Whether it stays on the worker for a while after its result."""


def held_copy(kind: JobKind, job: Object, plan: CopyPlan) -> Object:
    """Suspended, and naming a Workload or else a queue that does not exist: nothing starts it."""
    meta = job["metadata"]
    copy = {name: value for name, value in job.items() if name != "status"}
    copy["metadata"] = {
        "name": meta["name"],
        "namespace": meta["namespace"],
        "labels": labels_of(job) | _own_labels(meta["uid"], plan),
        "annotations": dict(annotations_of(job)),
    }
    if renamed := plan.class_names.get(labels_of(job).get(labels.PRIORITY_CLASS, "")):
        copy["metadata"]["labels"][labels.PRIORITY_CLASS] = renamed
    copy["metadata"]["labels"].pop(labels.QUEUE_NAME, None)
    copy["metadata"]["labels"][_holding_label(kind)] = _HELD + meta["uid"]
    for path in (*kind.hub_only_paths, kind.autoscaling_path, *_HUB_ONLY_METADATA):
        if path and find(copy, path) is not None:
            copy = merge_patch(copy, nest(path, None))
    if not plan.is_kept:
        copy["metadata"]["annotations"][labels.NOT_KEPT] = "true"
    if (path := kind.priority_class_path) and (renamed := plan.class_names.get(find(job, path))):
        copy = put(copy, path, renamed)
    run = None if kind.pod_owner_label else run_label(meta["uid"], plan.attempt)
    copy = kind.edited(copy, partial(_template_for, plan, run), _EDITOR)
    for template in kind.pod_templates(job):
        if (count := plan.counts[template.name]) < template.count:
            copy = merge_patch(copy, kind.resize(job, template.name, count))
            if count == template.min_count:  # Kueue refuses a minimum that is not below the size
                del copy["metadata"]["annotations"][labels.MIN_PARALLELISM]
    return kind.for_worker(put(copy, kind.suspend_path, True))


def run_label(job_uid: str, attempt: int) -> str:
    return f"{job_uid}.{attempt}"


def start_patch(uid: str, queue: str, ticket: str | None) -> Object:
    """The UID makes it fail on any later copy of that name, however late it arrives."""
    changed = {labels.QUEUE_NAME: queue, labels.PREBUILT_WORKLOAD: ticket}
    # With its field owners cleared, the API server spends less on every later write of the copy.
    return {"metadata": {"uid": uid, "labels": changed, "managedFields": [{}]}}


def is_held(copy: Object, job_uid: str) -> bool:
    marks = labels_of(copy)
    return _HELD + job_uid in (marks.get(labels.PREBUILT_WORKLOAD), marks.get(labels.QUEUE_NAME))


def original_of(kind: JobKind, copy: Object, queue: str) -> Object:
    """The hub's job, as near as a copy shows it. It stays pinned to the nodes that it was given."""
    meta = copy["metadata"]
    marks = {key: value for key, value in labels_of(copy).items() if key not in _OWN_LABELS}
    notes = {key: value for key, value in annotations_of(copy).items() if key != labels.NOT_KEPT}
    job = {**kind.resource.type_meta, "status": {}}
    job |= {
        "metadata": {name: meta[name] for name in ("name", "namespace", "creationTimestamp")}
        | {"uid": labels_of(copy)[labels.ORIGIN_UID], "generation": 1}
        | {"labels": marks | {labels.QUEUE_NAME: queue}, "annotations": notes},
        "spec": copy["spec"],
    }
    added = admission_marks(kind)
    added["metadata"]["labels"][labels.RUN] = None
    job = kind.edited(job, lambda _, template: merge_patch(template, added), _EDITOR)
    for path in kind.hub_only_paths:
        job = merge_patch(job, nest(path, None))
    original: Object = merge_patch(job, nest(kind.suspend_path, False))
    return original


_HELD = "held-"
_EDITOR = "multikueue.dev/hub"
_OWN_LABELS = (labels.HUB_ID, labels.ORIGIN_UID, labels.ATTEMPT, labels.PREBUILT_WORKLOAD)
_HUB_ONLY_METADATA = (
    ("metadata", "annotations", labels.ELASTIC),
    ("metadata", "annotations", labels.LAST_APPLIED),
    ("metadata", "annotations", labels.PREBUILT_WORKLOAD),
    ("metadata", "annotations", labels.CREATED_SUSPENDED),
    ("metadata", "annotations", labels.NOT_KEPT),
)
_REQUIRED = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def _own_labels(job_uid: str, plan: CopyPlan) -> dict[str, str]:
    return {
        labels.HUB_ID: plan.hub_id,
        labels.ORIGIN_UID: job_uid,
        labels.ATTEMPT: str(plan.attempt),
    }


def _holding_label(kind: JobKind) -> str:
    """A missing queue holds it as well, but costs the worker a Workload's writes."""
    return labels.PREBUILT_WORKLOAD if kind.takes_prebuilt else labels.QUEUE_NAME


def _template_for(plan: CopyPlan, run: str | None, pod_set: str, template: Object) -> Object:
    for patch in plan.patches[pod_set]:
        template = patch_pod_template(template, patch)
    marks = {"metadata": {"labels": {labels.RUN: run}}} if run else {}
    edited: Object = merge_patch(
        template, {"spec": _pod_patch(template["spec"], pod_set, plan)} | marks
    )
    return edited


def _pod_patch(pod: Object, pod_set: str, plan: CopyPlan) -> Object:
    fence = {"MULTIKUEUE_ATTEMPT": str(plan.attempt), "MULTIKUEUE_CLUSTER": plan.cluster}
    patch: Object = {
        field: [_with_env(container, fence) for container in pod[field]]
        for field in CONTAINERS
        if pod.get(field)
    }
    if renamed := plan.class_names.get(pod.get("priorityClassName", "")):
        patch["priorityClassName"] = renamed
    pin = plan.pins.get(pod_set)
    if pin and pin.wanted:
        patch["nodeSelector"] = pin.wanted
    if pin and pin.unwanted:
        ours = [{"key": k, "operator": "NotIn", "values": [v]} for k, v in sorted(pin.unwanted)]
        terms = [
            term | {"matchExpressions": [*(term.get("matchExpressions") or ()), *ours]}
            for term in dig(pod, *_REQUIRED, "nodeSelectorTerms") or [{}]
        ]
        patch |= nest(_REQUIRED, {"nodeSelectorTerms": terms})
    return patch


def _with_env(container: Object, values: dict[str, str]) -> Object:
    """Ours go first, so that the user's can refer to them as `$(NAME)`."""
    ours = [{"name": name, "value": value} for name, value in values.items()]
    theirs = [each for each in container.get("env") or () if each.get("name") not in values]
    return container | {"env": ours + theirs}
