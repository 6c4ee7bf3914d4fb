"""A batch/v1 Job: its defaults, its generated selector, and what may change."""

from contextlib import suppress

import msgspec

from multikueue.hub.api.rules import shapes
from multikueue.hub.api.rules.differences import first_difference
from multikueue.hub.api.rules.metadata import check_name
from multikueue.hub.api.rules.templates import check_template
from multikueue.hub.job_selector import NAME_LABELS, UID_LABELS, generate_selector
from multikueue.model import labels
from multikueue.model.batch_job import BATCH_JOB
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object, annotations_of, labels_of

_MUTABLE = ("suspend", "ttlSecondsAfterFinished")
_COUNTS = (
    *("parallelism", "completions", "backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes"),
    *("activeDeadlineSeconds", "ttlSecondsAfterFinished"),
)
_MANAGERS = (labels.MULTIKUEUE_CONTROLLER, "kubernetes.io/job-controller")
_MOST_INDEXED_PODS = 10**5


class _Suspend(msgspec.Struct):
    suspend: bool = False


class _Manifest(msgspec.Struct):
    spec: _Suspend


def settle(job: Object, old: Object | None, *, applied: bool) -> None:
    """Checks the job and completes it. `applied` is whether `kubectl apply` sent it."""
    shapes.check(job, "Job", strictly=False)
    if "spec" not in job:
        raise FieldError("spec", "is required")
    spec = job["spec"]
    from_manifest = applied or "selector" not in spec
    _fill_defaults(spec)
    _check_spec(spec)
    _check_kueue_marks(job)
    check_template(spec["template"], "spec.template")
    generate_selector(job)
    if spec["suspend"] and (old is None or _repeats_suspend(job, old, from_manifest)):
        # Kueue's users write `suspend: true` and expect the job to run. Here it would hold it.
        spec["suspend"] = old is not None and BATCH_JOB.is_suspended(old)
        if not _said_suspend(job):
            job["metadata"].setdefault("annotations", {})[labels.CREATED_SUSPENDED] = "true"
    if old is None:
        job["status"] = {}
    else:
        _keep_immutable(spec, old["spec"])


def _fill_defaults(spec: Object) -> None:
    if "parallelism" not in spec:
        spec.setdefault("completions", 1)
    spec.setdefault("parallelism", 1)
    spec.setdefault("backoffLimit", 2**31 - 1 if "backoffLimitPerIndex" in spec else 6)
    spec.setdefault("completionMode", "NonIndexed")
    spec.setdefault("suspend", False)


def _check_spec(spec: Object) -> None:
    for name in _COUNTS:
        if spec.get(name, 0) < 0:
            raise FieldError(f"spec.{name}", "must not be negative")
    if spec["completionMode"] == "Indexed":
        if "completions" not in spec:
            raise FieldError("spec.completions", "is required when completionMode is Indexed")
        if spec["parallelism"] > _MOST_INDEXED_PODS:
            raise FieldError("spec.parallelism", f"must be at most {_MOST_INDEXED_PODS} if Indexed")
    elif spec["completionMode"] != "NonIndexed":
        raise FieldError("spec.completionMode", "must be NonIndexed or Indexed")
    if spec.get("managedBy", _MANAGERS[0]) not in _MANAGERS:
        raise FieldError("spec.managedBy", "the worker's own controller runs the job: remove it")
    selector = spec.get("selector", {})
    chosen = selector.get("matchLabels", {}).keys() - {*UID_LABELS, *NAME_LABELS}
    if spec.get("manualSelector") or chosen or selector.get("matchExpressions"):
        raise FieldError("spec.selector", "is generated: remove it, and manualSelector")


def _check_kueue_marks(job: Object) -> None:
    marks = labels_of(job)
    for label in (labels.QUEUE_NAME, labels.PRIORITY_CLASS):
        if label in marks:
            check_name(marks[label], f"metadata.labels[{label}]", 63, dots=True)
    seconds = marks.get(labels.MAX_EXEC_TIME, "1")
    if not (seconds.isdecimal() and 0 < int(seconds) < 2**31):
        raise FieldError(f"metadata.labels[{labels.MAX_EXEC_TIME}]", "must be a positive number")
    for pods in BATCH_JOB.pod_templates(job):
        if pods.min_count is not None and pods.min_count >= pods.count:
            field = f"metadata.annotations[{labels.MIN_PARALLELISM}]"
            raise FieldError(field, f"must be below the job's number of pods, {pods.count}")


def _repeats_suspend(job: Object, old: Object, from_manifest: bool) -> bool:
    return (from_manifest or _manifest(job) != _manifest(old)) and _said_suspend(old)


def _manifest(job: Object) -> str | None:
    return annotations_of(job).get(labels.LAST_APPLIED)


def _said_suspend(job: Object) -> bool:
    """Whether the manifest that the job was last given had `suspend: true`."""
    if (manifest := _manifest(job)) is None:
        return labels.CREATED_SUSPENDED in annotations_of(job)
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(manifest, type=_Manifest).spec.suspend
    return False


def _keep_immutable(spec: Object, old: Object) -> None:
    for name in [name for name in old | spec if name not in _MUTABLE]:
        if field := first_difference(old.get(name), spec.get(name), f"spec.{name}"):
            way_round = "submit the job again under a new name, or use kubectl replace --force"
            raise FieldError(field, f"field is immutable on the hub: {way_round}")
        if name in old:
            spec[name] = old[name]
        else:
            del spec[name]
