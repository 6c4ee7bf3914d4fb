"""The scheduling gate that keeps a queued pod from running until it is admitted."""

from multikueue.model import labels
from multikueue.model.objects import Object, labels_of, merge_patch

_GATE = {"name": labels.ADMISSION_GATE}
_PASSED_TO_PODS = (labels.QUEUE_NAME, labels.PRIORITY_CLASS, labels.MAX_EXEC_TIME)


def is_gated(pod: Object) -> bool:
    return _GATE in (pod["spec"].get("schedulingGates") or ())


def gated(pod: Object) -> Object:
    """Of a pod or a template."""
    gates = [*(pod["spec"].get("schedulingGates") or ()), *(() if is_gated(pod) else (_GATE,))]
    return dict(merge_patch(pod, {"spec": {"schedulingGates": gates}}))


def ungated(pod: Object) -> Object:
    others = [each for each in pod["spec"].get("schedulingGates") or () if each != _GATE]
    return dict(merge_patch(pod, {"spec": {"schedulingGates": others or None}}))


def without_gates(spec: Object) -> Object:
    """All those that Kueue adds."""
    gates = spec.get("schedulingGates") or ()
    others = [each for each in gates if not each["name"].startswith("kueue.x-k8s.io/")]
    return dict(merge_patch(spec, {"schedulingGates": others or None}))


def queue_labels(job: Object) -> dict[str, str]:
    """Those that its pods must have, since it is they that are queued."""
    return {key: value for key, value in labels_of(job).items() if key in _PASSED_TO_PODS}
