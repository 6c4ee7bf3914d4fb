"""Scheduling gates, and above all the one that keeps a queued pod waiting until it is admitted."""

from multikueue.model import labels
from multikueue.model.objects import Object, labels_of, merge_patch

_PASSED_TO_PODS = (labels.QUEUE_NAME, labels.PRIORITY_CLASS, labels.MAX_EXEC_TIME)


def is_gated(pod: Object, gate: str = labels.ADMISSION_GATE) -> bool:
    return {"name": gate} in _gates_of(pod)


def gated(pod: Object, gate: str = labels.ADMISSION_GATE) -> Object:
    """Of a pod or a template."""
    gates = [*_gates_of(pod), *(() if is_gated(pod, gate) else ({"name": gate},))]
    return dict(merge_patch(pod, {"spec": {"schedulingGates": gates}}))


def ungated(pod: Object, gate: str = labels.ADMISSION_GATE) -> Object:
    others = [each for each in _gates_of(pod) if each != {"name": gate}]
    return dict(merge_patch(pod, {"spec": {"schedulingGates": others or None}}))


def without_gates(spec: Object) -> Object:
    """All those that Kueue adds."""
    gates = spec.get("schedulingGates") or ()
    others = [each for each in gates if not each["name"].startswith("kueue.x-k8s.io/")]
    return dict(merge_patch(spec, {"schedulingGates": others or None}))


def queue_labels(job: Object) -> dict[str, str]:
    """Those that its pods must have, since it is they that are queued."""
    return {key: value for key, value in labels_of(job).items() if key in _PASSED_TO_PODS}


def _gates_of(pod: Object) -> list[Object]:
    return pod["spec"].get("schedulingGates") or []
