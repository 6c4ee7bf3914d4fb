"""Whether an object that a user sends is one that Kueue would accept."""

from collections.abc import Callable
from typing import Any

from multikueue.model import resources
from multikueue.model.conditions import is_true
from multikueue.model.errors import FieldError
from multikueue.model.kueue import quota_rules
from multikueue.model.kueue.schema import check_unique, decode_strictly, with_defaults
from multikueue.model.kueue.setup import (
    MultiKueueCluster,
    MultiKueueConfig,
    ResourceFlavor,
    Topology,
)
from multikueue.model.kueue.workload import Workload, WorkloadSpec
from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import Object, dig
from multikueue.model.pods.pod_sets import read_pod_set
from multikueue.model.resources import Resource
from multikueue.model.selectors import Toleration, check_label


def validate(resource: Resource, obj: Object) -> None:
    """Raises FieldError for the first fault. Metadata and status are the caller's business."""
    typed = decode_strictly(resource, obj)
    if resource in _RULES:
        _RULES[resource](typed)


def validate_update(resource: Resource, old: Object, new: Object) -> None:
    """Raises FieldError if `new`, which is valid by itself, changes what may not change."""
    before, after = (with_defaults(resource, obj).get("spec", {}) for obj in (old, new))
    for name, when in _frozen_fields(resource, old).items():
        if (before.get(name) or None) != (after.get(name) or None):
            raise FieldError(f"spec.{name}", f"cannot be changed{when}")
    if resource is resources.WORKLOAD and is_true(old, "QuotaReserved"):
        _check_reserved_workload(before, after)


def _frozen_fields(resource: Resource, old: Object) -> dict[str, str]:
    match resource:
        case resources.LOCAL_QUEUE:
            return {"clusterQueue": ""}
        case resources.ADMISSION_CHECK:
            return {"controllerName": ""}
        case resources.TOPOLOGY:
            return {"levels": ""}
        case resources.RESOURCE_FLAVOR if dig(old, "spec", "topologyName"):
            frozen = ("topologyName", "nodeLabels", "tolerations")
            return dict.fromkeys(frozen, " once topologyName is set")
        case resources.WORKLOAD if is_true(old, "Admitted"):
            return dict.fromkeys(("queueName", "maximumExecutionTimeSeconds"), " while admitted")
        case resources.WORKLOAD if is_true(old, "QuotaReserved"):
            return {"queueName": " while quota is reserved"}
    return {}


def _check_reserved_workload(before: Object, after: Object) -> None:
    frozen = "cannot be changed while quota is reserved"
    if len(before["podSets"]) != len(after["podSets"]):
        raise FieldError("spec.podSets", frozen)
    for index, (old, new) in enumerate(zip(before["podSets"], after["podSets"], strict=True)):
        if new["count"] > old["count"] or new | {"count": old["count"]} != old:
            raise FieldError(f"spec.podSets[{index}]", f"{frozen}, except to lower its count")
    old, new = before.get("priorityClassRef", {}), after.get("priorityClassRef", {})
    if old != new and not old.get("kind") == new.get("kind") == "WorkloadPriorityClass":
        raise FieldError("spec.priorityClassRef", frozen)


def _check_flavor(flavor: ResourceFlavor) -> None:
    spec = flavor.spec
    for key, value in spec.node_labels.items():
        check_label(key, [value], f"spec.nodeLabels[{key}]")
    for index, taint in enumerate(spec.node_taints):
        check_label(taint.key, [taint.value or ""], f"spec.nodeTaints[{index}]")
    check_unique([f"{t.key}:{t.effect}" for t in spec.node_taints], "spec.nodeTaints[{}]")
    for index, toleration in enumerate(spec.tolerations):
        _check_toleration(toleration, f"spec.tolerations[{index}]")
    if spec.topology_name and not spec.node_labels:
        raise FieldError("spec.nodeLabels", "needs at least one label when topologyName is set")


def _check_toleration(toleration: Toleration, path: str) -> None:
    if toleration.key:
        check_label(toleration.key, [toleration.value or ""], path)
    elif toleration.operator != "Exists":
        raise FieldError(f"{path}.operator", "must be Exists when there is no key")
    if toleration.operator == "Exists" and toleration.value:
        raise FieldError(f"{path}.value", "must be empty when the operator is Exists")
    if toleration.toleration_seconds is not None and toleration.effect != "NoExecute":
        raise FieldError(f"{path}.effect", "must be NoExecute when tolerationSeconds is set")


def _check_topology(topology: Topology) -> None:
    labels = [level.node_label for level in topology.spec.levels]
    check_unique(labels, "spec.levels[{}].nodeLabel")
    if HOSTNAME in labels[:-1]:
        field = f"spec.levels[{labels.index(HOSTNAME)}].nodeLabel"
        raise FieldError(field, f"{HOSTNAME} can only be the last level")


def _check_config(config: MultiKueueConfig) -> None:
    check_unique(config.spec.clusters, "spec.clusters[{}]")


def _check_cluster(cluster: MultiKueueCluster) -> None:
    source = cluster.spec.cluster_source
    if (source.kube_config is None) == (source.cluster_profile_ref is None):
        raise FieldError("spec.clusterSource", "needs either kubeConfig or clusterProfileRef")


def _check_workload(workload: Workload) -> None:
    spec = workload.spec
    for index, pod_set in enumerate(spec.pod_sets):
        path = f"spec.podSets[{index}]"
        read_pod_set(pod_set.template, f"{path}.template")
        if pod_set.min_count is None:
            continue
        if pod_set.min_count > pod_set.count:
            raise FieldError(f"{path}.minCount", "must not be above count")
        if any(earlier.min_count for earlier in spec.pod_sets[:index]):
            raise FieldError(f"{path}.minCount", "can be set on one pod set only")
    _check_priority(spec)


def _check_priority(spec: WorkloadSpec) -> None:
    reference = spec.priority_class_ref
    if reference is None:
        return
    if spec.priority is None:
        raise FieldError("spec.priority", "is required with priorityClassRef")
    if (reference.group == resources.KUEUE_GROUP) != (reference.kind == "WorkloadPriorityClass"):
        raise FieldError("spec.priorityClassRef.kind", f"is not a kind of {reference.group}")


_RULES: dict[Resource, Callable[[Any], None]] = {
    **quota_rules.CHECKS,
    resources.RESOURCE_FLAVOR: _check_flavor,
    resources.TOPOLOGY: _check_topology,
    resources.MULTIKUEUE_CONFIG: _check_config,
    resources.MULTIKUEUE_CLUSTER: _check_cluster,
    resources.WORKLOAD: _check_workload,
}
