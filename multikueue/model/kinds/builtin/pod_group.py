"""Plain pods. Those of one pod group, or one by itself, are a job of the made-up kind PodGroup.

The hub stores such an object. On a worker there are only the pods, which `Gathering` makes one.
"""

import hashlib
from collections import defaultdict

import msgspec

from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.kinds.description import Sign
from multikueue.model.kinds.kind import Edit, Gating, JobKind, PodTemplate
from multikueue.model.kinds.pod_sets import checked, template_at
from multikueue.model.kinds.statuses import Statuses, shows
from multikueue.model.kueue.topology_requests import Ranks
from multikueue.model.objects import (
    Object,
    annotations_of,
    dig,
    is_terminating,
    labels_of,
    merge_patch,
)
from multikueue.model.paths import find, find_all, put
from multikueue.model.pods.phases import has_ended
from multikueue.model.pods.requests import CONTAINERS
from multikueue.model.resources import Resource

ONLY_ROLE = "main"
EACH_STANDS_FOR = "eachStandsFor"
KEPT = "multikueue.dev/group-result"
"""The hub's finalizer, on a pod that ended before the rest of its group."""

_ROLE_LETTERS = 20  # too many to find a large pod that passes for a small one
_PODS = ("spec", "pods")
_INDEX_LABELS = ("kueue.x-k8s.io/pod-group-pod-index", "apps.kubernetes.io/pod-index")
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "priorityClassName", "runtimeClassName")
_STATUSES = Statuses(
    succeeded=(Sign(field="status.phase", among=("Succeeded",)),),
    failure=(Sign(field="status.phase", among=("Failed",)),),
    active=(Sign(field="status.active"),),
)


def group_of(pod: Object) -> str | None:
    return annotations_of(pod).get(labels.POD_GROUP) or labels_of(pod).get(labels.POD_GROUP)


def members_of(group: Object) -> list[Object]:
    """Of one that the hub stores."""
    deleted = set(group["spec"].get("deleted", ()))
    return [each for each in group["spec"]["pods"] if each["metadata"]["name"] not in deleted]


def role_of(pod: Object) -> str:
    """The name of its pod set. Admission changes a pod's shape, and so notes the name on it."""
    if noted := annotations_of(pod).get(labels.ROLE) or labels_of(pod).get(labels.POD_SET):
        return noted.lower()
    if not group_of(pod):
        return ONLY_ROLE
    topology = {k: v for k, v in annotations_of(pod).items() if k.startswith(labels.POD_SET_PREFIX)}
    shape = requests_in(pod), topology, [find(pod, ("spec", name)) for name in _PLACEMENT]
    return hashlib.sha256(msgspec.json.encode(shape, order="sorted")).hexdigest()[:_ROLE_LETTERS]


def requests_in(pod: Object) -> Object:
    """All that its requests are worked out from. A sidecar's add to the others'."""
    found: Object = {name: find(pod, ("spec", name)) for name in ("resources", "overhead")}
    for group in CONTAINERS:
        found[group] = [
            {name: find(each, (name,)) for name in ("resources", "restartPolicy")}
            for each in find_all(pod, ("spec", group, "*"))
        ]
    return found


def is_going(pod: Object) -> bool:
    """One that is kept still counts: no finalizer can be added once a deletion has begun."""
    return is_terminating(pod) and not is_kept(pod)


def is_kept(pod: Object) -> bool:
    return KEPT in pod["metadata"].get("finalizers", ())


def needs_keeping(pod: Object) -> bool:
    return has_ended(pod) and not (is_kept(pod) or is_going(pod))


def size_of(pod: Object) -> int:
    """Of its group. One that gives no usable size can never be complete."""
    text = annotations_of(pod).get(labels.POD_GROUP_SIZE, "" if group_of(pod) else "1")
    return int(text) if text.isascii() and text.isdecimal() and len(text) < 10 else 0


def _pod_templates(group: Object) -> list[PodTemplate]:
    places = defaultdict[str, list[int]](list)
    for index, pod in enumerate(group["spec"]["pods"]):
        places[role_of(pod)].append(index)
    return checked([_pod_set(group, role, places[role]) for role in sorted(places)])


def _pod_set(group: Object, role: str, places: list[int]) -> PodTemplate:
    path, spec = (*_PODS, places[0]), group["spec"]
    pod, count = template_at(group, path), len(places) * spec.get(EACH_STANDS_FOR, 1)
    ranks = next((Ranks(label) for label in _INDEX_LABELS if label in labels_of(pod)), None)
    others = [spec["pods"][index] for index in places[1:]]
    final_size = spec["size"] if _count_present(spec) < spec["size"] else None
    return PodTemplate(
        role, path, _as_template(pod), count, ranks=ranks, others=others, final_size=final_size
    )


def _count_present(spec: Object) -> int:
    each: int = spec.get(EACH_STANDS_FOR, 1)
    return len(spec["pods"]) * each - len(spec.get("deleted", ()))


def _as_template(pod: Object) -> Object:
    return dict(merge_patch(pod, {"metadata": {"name": None}}))


def _rewrite(group: Object, edit: Edit, _: str) -> Object:
    noted = (
        put(p, ("metadata", "annotations", labels.ROLE), role_of(p)) for p in find(group, _PODS)
    )
    return dict(put(group, _PODS, [edit(role_of(pod), pod) for pod in noted]))


def _lack(group: Object) -> str | None:
    spec = group["spec"]
    present = _count_present(spec)
    if not spec["size"]:
        return f"its pods need a positive number in the annotation {labels.POD_GROUP_SIZE}"
    if present < spec["size"]:
        return f"it has only {present} of its {spec['size']} pods"
    queues = dig(group, "census", "queues") or 1
    return "its pods name different queues" if queues > 1 else None


def _is_broken(copy: Object, workload: Object | None) -> bool:
    """A pod cannot be suspended, so its eviction is its end."""
    is_evicted = workload is not None and is_true(workload, "Evicted")
    return bool(copy["status"]["missing"] or (is_evicted and not copy["spec"]["suspend"]))


POD_GROUP = JobKind(
    resource=Resource("multikueue.dev", "v1alpha1", "PodGroup", "podgroups", namespaced=True),
    suspend_path=("spec", "suspend"),
    pod_templates=_pod_templates,
    result=_STATUSES.result,
    has_active_pods=lambda group: shows(_STATUSES.active, group),
    pods_ready=lambda group: (dig(group, "status", "ready") or 0) >= group["spec"]["size"],
    reclaimable_pods=lambda group: dig(group, "status", "succeeded") or {},
    status=_STATUSES,
    rewrite=_rewrite,
    lack=_lack,
    gating=Gating(
        runs=lambda copy, workload: not (copy["spec"]["suspend"] or _is_broken(copy, workload)),
        is_broken=_is_broken,
    ),
)
