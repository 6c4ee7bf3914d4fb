"""Warnings for what the hub stores, so that Kueue's manifests apply, and then does not act on."""

from collections.abc import Iterator

from multikueue.dispatch.policy import Policy
from multikueue.model import labels, resources
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, annotations_of, dig, key_of
from multikueue.model.paths import find, spell
from multikueue.model.quantity import NANOS_PER_UNIT, to_nanos
from multikueue.model.resources import Resource

_NOT_BY_USAGE = "it does not order a queue's jobs by their past usage"
_FIXED_SIZE = "the hub runs a job at the size for which it is charged, so it ignores"


def in_job(kind: JobKind, job: Object) -> Iterator[str]:
    if kind.autoscaling_path and find(job, kind.autoscaling_path):
        yield f"{_FIXED_SIZE} {spell(kind.autoscaling_path)}; set the replicas that it needs"
    elif labels.ELASTIC in annotations_of(job):
        yield f"{_FIXED_SIZE} the annotation {labels.ELASTIC}"


def in_setting(resource: Resource, obj: Object, policy: Policy) -> Iterator[str]:
    """Of anything but a job, once it is known to be valid."""
    for field, why in _ignored(resource, obj, policy):
        yield f"the hub ignores {field}: {why}"
    name, spec = key_of(obj)[1], obj.get("spec", {})
    if resource is resources.ADMISSION_CHECK:
        if spec["controllerName"] != labels.MULTIKUEUE_CONTROLLER:
            yield (
                f"the hub runs only checks of {labels.MULTIKUEUE_CONTROLLER}, so a ClusterQueue"
                " that names this one admits nothing here; put it on the workers"
            )
    elif resource is resources.MULTIKUEUE_CLUSTER and "clusterProfileRef" in spec["clusterSource"]:
        yield f"the hub reads no ClusterProfile; connect it with `multikueue cluster add {name}`"


def _ignored(resource: Resource, obj: Object, policy: Policy) -> Iterator[tuple[str, str]]:
    spec = obj.get("spec", {})
    if resource is resources.CLUSTER_QUEUE:
        if "concurrentAdmissionPolicy" in spec:
            yield "spec.concurrentAdmissionPolicy", "it does not move a job to a better flavor"
        if dig(spec, "admissionScope", "admissionMode") == "UsageBasedAdmissionFairSharing":
            yield "spec.admissionScope", _NOT_BY_USAGE
    if resource in (resources.CLUSTER_QUEUE, resources.COHORT):
        if _has_weight(spec) and not policy.fair_sharing:
            yield "spec.fairSharing", "its own setting fairSharing is off"
    elif resource is resources.LOCAL_QUEUE and _has_weight(spec):
        yield "spec.fairSharing", _NOT_BY_USAGE
    elif resource is resources.CONFIG_MAP and key_of(obj)[1] == "kueue-manager-config":
        yield "Kueue's configuration", "its own settings are in the file that --config names"


def _has_weight(spec: Object) -> bool:
    return "fairSharing" in spec and to_nanos(spec["fairSharing"]["weight"]) != NANOS_PER_UNIT
