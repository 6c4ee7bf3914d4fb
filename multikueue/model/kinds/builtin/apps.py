"""Deployment and StatefulSet. On a worker it is their pods that wait, as one group.

Neither has a suspend field. The hub takes `spec.suspend` on them, and keeps it from the copy.
"""

from collections.abc import Callable
from dataclasses import replace

from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.errors import FieldError
from multikueue.model.kinds.builtin.pod_group import ONLY_ROLE
from multikueue.model.kinds.described import described
from multikueue.model.kinds.description import Description, PodSets, Sign
from multikueue.model.kinds.gates import gated, queue_labels
from multikueue.model.kinds.kind import Gating, JobKind
from multikueue.model.objects import Object, annotations_of, dig, is_terminating, merge_patch
from multikueue.model.paths import put

# The worker would go by these, and the hub goes by the job's own.
_NOT_FOR_TEMPLATES = {
    "metadata": {
        "labels": dict.fromkeys((labels.PRIORITY_CLASS, labels.MAX_EXEC_TIME, labels.POD_GROUP)),
        "annotations": {labels.POD_GROUP: None},
    }
}


def replicas_of(job: Object) -> int:
    count: int = job["spec"].get("replicas", 1)
    return count


def as_one_group(size: int) -> dict[str, str]:
    """Annotations by which the first pod stands for all, and one that goes is replaced."""
    return {
        labels.POD_GROUP_SIZE: str(size),
        labels.FAST_ADMISSION: "true",
        labels.SERVING: "true",
        labels.ROLE: ONLY_ROLE,
    }


def _held(copy: Object) -> Object:
    """With the gate in its template, a worker that does not queue this kind never runs it."""
    note = {"annotations": {labels.REPLICAS: str(replicas_of(copy))}}
    template = gated(merge_patch(copy["spec"]["template"], _NOT_FOR_TEMPLATES))
    # Starting it changes its template, and a StatefulSet's partition would keep the held one.
    spec = {"suspend": None, "replicas": 0, "updateStrategy": None}
    copy = put(copy, ("spec", "template"), template)
    return dict(merge_patch(copy, {"metadata": note, "spec": spec}))


def _scaled_up(copy: Object, _: str) -> Object:
    return {"spec": {"replicas": int(annotations_of(copy)[labels.REPLICAS])}}


def _scaled_up_as_group(copy: Object, queue: str) -> Object:
    """Left to itself, a worker would admit a Deployment's pods one by one."""
    size = int(annotations_of(copy)[labels.REPLICAS])
    marks = {labels.QUEUE_NAME: queue, labels.POD_GROUP: copy["metadata"]["uid"]}
    metadata = {
        "labels": queue_labels(copy) | marks | {labels.MANAGED: "true"},
        "annotations": as_one_group(size) | {labels.SUSPENDING_PARENT: "deployment"},
    }
    return {"spec": {"replicas": size, "template": {"metadata": metadata}}}


def _runs(copy: Object, workload: Object | None) -> bool:
    is_admitted = workload and is_true(workload, "Admitted") and not is_true(workload, "Evicted")
    return bool(is_admitted) and not is_terminating(copy)


def _check(job: Object) -> None:
    if not replicas_of(job):
        raise FieldError("spec.replicas", "must be at least 1; to stop it, set spec.suspend")
    if job["spec"].get("paused"):
        raise FieldError("spec.paused", "would leave it with no pods; to hold it, set spec.suspend")


def _app(kind: str, short_name: str, release: Callable[[Object, str], Object]) -> JobKind:
    plain = described(
        Description(
            api_version="apps/v1",
            kind=kind,
            plural=f"{kind.lower()}s",
            suspend="spec.suspend",
            pod_sets=(PodSets(name=ONLY_ROLE, template="spec.template", count=("spec.replicas",)),),
            active=(Sign(field="status.replicas"),),
        )
    )
    return replace(
        plain,
        resource=replace(plain.resource, short_names=(short_name,)),
        pods_ready=lambda job: (
            (dig(job, "status", "readyReplicas") or 0) >= max(replicas_of(job), 1)
        ),
        check=_check,
        for_worker=_held,
        gating=Gating(runs=_runs, release=release),
    )


DEPLOYMENT = _app("Deployment", "deploy", _scaled_up_as_group)
STATEFUL_SET = _app("StatefulSet", "sts", _scaled_up)
