"""A batch/v1 Job: its defaults, its generated selector, and what Kubernetes would refuse in it."""

from multikueue.hub.api.rules import field_types
from multikueue.hub.api.rules.templates import check_template
from multikueue.hub.objects.job_selector import NAME_LABELS, UID_LABELS, generate_selector
from multikueue.model import labels
from multikueue.model.errors import FieldError
from multikueue.model.objects import Object

_COUNTS = (
    *("parallelism", "completions", "backoffLimit", "backoffLimitPerIndex", "maxFailedIndexes"),
    *("activeDeadlineSeconds", "ttlSecondsAfterFinished"),
)
_MANAGERS = (labels.MULTIKUEUE_CONTROLLER, "kubernetes.io/job-controller")
_MOST_INDEXED_PODS = 10**5
_NOT_CONTENT = {"metadata": None, "status": None}


def settle_batch_job(job: Object, old: Object | None, unknown: field_types.Unknown) -> None:
    if old is None or job | _NOT_CONTENT != old | _NOT_CONTENT:  # most changes are to its labels
        _check_and_fill(job, unknown)
    generate_selector(job)


def _check_and_fill(job: Object, unknown: field_types.Unknown) -> None:
    field_types.check(job, "Job", unknown)
    if "spec" not in job:
        raise FieldError("spec", "is required")
    spec = job["spec"]
    _fill_defaults(spec)
    _check_spec(spec)
    check_template(spec["template"], "spec.template", ("Never", "OnFailure"))
    _check_policies(spec)


def _check_policies(spec: Object) -> None:
    for name in ("backoffLimitPerIndex", "successPolicy"):
        if name in spec and spec["completionMode"] != "Indexed":
            raise FieldError(f"spec.{name}", "needs completionMode: Indexed")
    if "maxFailedIndexes" in spec and "backoffLimitPerIndex" not in spec:
        raise FieldError("spec.backoffLimitPerIndex", "is required with maxFailedIndexes")
    if "podFailurePolicy" in spec and spec["template"]["spec"]["restartPolicy"] != "Never":
        raise FieldError("spec.template.spec.restartPolicy", "must be Never with podFailurePolicy")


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
