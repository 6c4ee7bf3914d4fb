"""The nodes that a request gets: one for each pod, made to its measure, within GKE's limits."""

import math
import re

from multikueue.model.errors import FieldError
from multikueue.model.objects import Object
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.quantity import format_amount
from multikueue.sandbox.nodes.pools import NodePool

QUEUED = "queued-provisioning.gke.io"
ATOMIC = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
RESIZE_REQUEST = "autoscaling.gke.io/provisioning-request"
"""A label on the nodes. Its value is the request's detail `ResizeRequestName`."""

_QUEUED_LABEL = "cloud.google.com/gke-queued"
_FLEX_START = {
    "cloud.google.com/gke-flex-start": "true",
    "cloud.google.com/gke-provisioning": "flex-start",
    _QUEUED_LABEL: "true",
}
_QUEUED_TAINT = {"key": _QUEUED_LABEL, "value": "true", "effect": "NoSchedule"}
_UNASKED = {"cpu": "256", "memory": "2Ti"}  # for what a LimitRange may add to the pod
_LONGEST_RUN_SECONDS = 7 * 24 * 3600
_MOST_NODES = 1000


def resize_request_of(request: Object) -> str:
    return f"provisioned-{request['metadata']['uid'][-12:]}"


def check_request(request: Object) -> None:
    spec = request["spec"]
    if spec["provisioningClassName"] not in (QUEUED, ATOMIC):
        raise FieldError("spec.provisioningClassName", f"only {QUEUED} and {ATOMIC} are simulated")
    if _is_flex_start(request) and len(spec["podSets"]) > 1:
        raise FieldError("spec.podSets", f"{QUEUED} takes only one pod set")
    if sum(each["count"] for each in spec["podSets"]) > _MOST_NODES:
        raise FieldError("spec.podSets", f"at most {_MOST_NODES} nodes come together")
    run_seconds_of(request)
    patience_seconds_of(request)


def run_seconds_of(request: Object) -> float:
    if not _is_flex_start(request):
        return math.inf
    return _seconds(request, "maxRunDurationSeconds", _LONGEST_RUN_SECONDS)


def patience_seconds_of(request: Object) -> float:
    return _seconds(request, "ValidUntilSeconds", math.inf)


def pools_for(request: Object, templates: list[Object]) -> list[NodePool]:
    """`templates` are the PodTemplates of its pod sets, in their order."""
    name, is_flex_start = resize_request_of(request), _is_flex_start(request)
    pools = []
    for index, (pods, found) in enumerate(zip(request["spec"]["podSets"], templates, strict=True)):
        pod = read_pod_set(found["template"], "template")
        wishes = (*pod.node_selector, *(pod.affinity[0] if pod.affinity else ()))
        labels = {each.key: each.values[0] for each in reversed(wishes) if each.operator == "In"}
        needs = {resource: format_amount(resource, amount) for resource, amount in pod.requests}
        pools.append(
            NodePool(
                f"{name}-{index}",
                {**_UNASKED, **needs},
                pods["count"],
                (_FLEX_START if is_flex_start else {}) | labels | {RESIZE_REQUEST: name},
                [_QUEUED_TAINT] if is_flex_start else [],
            )
        )
    return pools


def _is_flex_start(request: Object) -> bool:
    return bool(request["spec"]["provisioningClassName"] == QUEUED)


def _seconds(request: Object, parameter: str, most: float) -> float:
    """The most is also the default."""
    text, field = request["spec"].get("parameters", {}).get(parameter), f"parameter {parameter}"
    if text is None:
        return most
    if not re.fullmatch("[1-9][0-9]*", text):
        raise FieldError(field, f"{text!r} is not a positive whole number")
    if int(text) > most:
        raise FieldError(field, f"{text} is above the maximum of {most}")
    return int(text)
