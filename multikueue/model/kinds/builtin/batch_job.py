"""The batch/v1 Job kind."""

from multikueue.model import labels
from multikueue.model.conditions import conditions_of
from multikueue.model.kinds.builtin import batch_job_status
from multikueue.model.kinds.kind import JobKind, PodTemplate, Result
from multikueue.model.kueue.topology_requests import Ranks
from multikueue.model.objects import Object, annotations_of, dig
from multikueue.model.quantity import positive
from multikueue.model.resources import JOB

POD_OWNER_LABEL = "batch.kubernetes.io/controller-uid"

_TEMPLATE = ("spec", "template")
_GENERATED_LABELS = (
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)


def _pod_templates(job: Object) -> list[PodTemplate]:
    parallelism, completions = job["spec"].get("parallelism"), job["spec"].get("completions")
    count = 1 if parallelism is None else parallelism
    if completions is not None:
        count = min(count, completions)
    ranks = (
        Ranks(labels.COMPLETION_INDEX) if job["spec"].get("completionMode") == "Indexed" else None
    )
    template = job["spec"]["template"]
    return [PodTemplate("main", _TEMPLATE, template, count, _min_count(job), ranks=ranks)]


def _min_count(job: Object) -> int | None:
    text = annotations_of(job).get(labels.MIN_PARALLELISM)
    if text is None:
        return None
    return positive(text, f"metadata.annotations[{labels.MIN_PARALLELISM}]")


def _result(job: Object) -> Result | None:
    for found in conditions_of(job):
        if found["type"] in ("Complete", "Failed") and found["status"] == "True":
            return Result(found["type"] == "Complete", found.get("message", ""))
    return None


def _resize(job: Object, _: str, count: int) -> Object:
    together = annotations_of(job).get(labels.COMPLETIONS_EQUAL_PARALLELISM, "").lower() == "true"
    return {"spec": {"parallelism": count} | ({"completions": count} if together else {})}


def _pods_ready(job: Object) -> bool:
    status = job.get("status") or {}
    uncounted = dig(status, "uncountedTerminatedPods", "succeeded") or ()
    ready: int = status.get("ready", 0) + status.get("succeeded", 0) + len(uncounted)
    return ready >= _pod_templates(job)[0].count


def _reclaimable_pods(job: Object) -> dict[str, int]:
    status, parallelism = job.get("status") or {}, job["spec"].get("parallelism", 1)
    done = status.get("succeeded", 0) + _count_indexes(status.get("failedIndexes", ""))
    if not done or parallelism == 1:
        return {}
    left = max(0, job["spec"].get("completions", parallelism) - done)
    return {"main": _pod_templates(job)[0].count - left} if left < parallelism else {}


def _count_indexes(text: str) -> int:
    """`text` is such as `1,3-5`."""
    spans = (span.split("-") for span in text.split(",") if span)
    return sum(int(ends[-1]) - int(ends[0]) + 1 for ends in spans)


BATCH_JOB = JobKind(
    resource=JOB,
    suspend_path=("spec", "suspend"),
    pod_templates=_pod_templates,
    result=_result,
    has_active_pods=lambda job: bool(dig(job, "status", "active")),
    takes_prebuilt=True,
    pod_owner_label=POD_OWNER_LABEL,
    hub_only_paths=(
        ("spec", "managedBy"),
        ("spec", "selector"),
        ("spec", "manualSelector"),
        ("spec", "ttlSecondsAfterFinished"),  # the copy must outlive the hub's absence
        *((*_TEMPLATE, "metadata", "labels", name) for name in _GENERATED_LABELS),
    ),
    generated_pod_labels=_GENERATED_LABELS,
    start_time_path=("status", "startTime"),
    ttl_path=("spec", "ttlSecondsAfterFinished"),
    deadline_path=("spec", "activeDeadlineSeconds"),
    resize=_resize,
    pods_ready=_pods_ready,
    reclaimable_pods=_reclaimable_pods,
    status=batch_job_status,
)
