"""A job's Workload: its name, what it holds, and whether it still describes the job."""

from typing import Any, NamedTuple

from multikueue.admission.quota.priorities import Priorities
from multikueue.admission.reasons import Barred
from multikueue.agent.core.jobs import pod_groups
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.errors import FieldError, Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, requests_in
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.topology_annotations import topology_requests
from multikueue.model.kinds.workloads import time_limit, workload_shape
from multikueue.model.kueue.provisioning import parameter_annotations
from multikueue.model.kueue.topology_requests import locality_of
from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    key_of,
    labels_of,
    merge_patch,
    uid_of,
)
from multikueue.model.paths import find, spell
from multikueue.model.quantity import to_nanos
from multikueue.model.resources import WORKLOAD_PRIORITY_CLASS
from multikueue.model.workload_states import assignments_of


class Job(NamedTuple):
    kind: JobKind
    obj: Object

    @property
    def prebuilt(self) -> str | None:
        name = labels.PREBUILT_WORKLOAD
        return annotations_of(self.obj).get(name) or labels_of(self.obj).get(name)

    @property
    def workload_key(self) -> Key:
        namespace, name = key_of(self.obj)
        if self.kind is POD_GROUP:
            return namespace, name
        return namespace, self.prebuilt or self.kind.workload_name(name, uid_of(self.obj))

    @property
    def was_started(self) -> bool:
        """Whether its pod templates carry an admission."""
        templates = self.kind.pod_templates(self.obj)
        return any(labels.POD_SET in labels_of(each.template) for each in templates)


def build(job: Job, priorities: Priorities) -> Object:
    """Raises a `Problem` for a job that cannot have a Workload as things stand."""
    _check(*job)
    namespace, name = job.workload_key
    spec = {"queueName": labels_of(job.obj)[labels.QUEUE_NAME]}
    spec |= workload_shape(*job) | priority(job, priorities)
    metadata: Object = {"namespace": namespace, "name": name} | ownership(job, [])
    annotations = parameter_annotations(annotations_of(job.obj))
    for passed_on in (labels.ADMISSION_GATED_BY, labels.TRACEPARENT):
        if value := annotations_of(job.obj).get(passed_on):
            annotations[passed_on] = value
    if annotations:
        metadata["annotations"] = metadata.get("annotations", {}) | annotations
    return {"metadata": metadata, "spec": merge_patch({}, spec)}


def _check(kind: JobKind, job: Object) -> None:
    kind.check(job)
    if lack := kind.lack(job):
        if dig(job, "status", "missing"):  # with a count, each pod that came would make an Event
            lack = f"it does not have all of its {job['spec']['size']} pods yet"
        raise Problem(lack)
    if kind.autoscaling_path and find(job, kind.autoscaling_path):
        raise FieldError(spell(kind.autoscaling_path), "would let it outgrow its quota: remove it")


def ownership(job: Job, owners: list[Object]) -> Object:
    """The metadata that makes a Workload, with these other owners, the job's."""
    if job.kind is POD_GROUP:
        return pod_groups.ownership(job.obj)
    uid = uid_of(job.obj)
    owner = {
        **job.kind.resource.type_meta,
        "name": job.obj["metadata"]["name"],
        "uid": uid,
        "controller": True,
    }
    others = [each for each in owners if each["uid"] != uid]
    return {"ownerReferences": [*others, owner], "labels": {labels.JOB_UID: uid}}


def priority(job: Job, priorities: Priorities) -> Object:
    """A merge patch for a Workload's spec."""
    found = priorities.of_job(*job)
    if isinstance(found, Barred):
        raise Problem(found.message)
    return {"priority": found.value, "priorityClassRef": found.reference}


def class_named_by(workload: Object) -> str | None:
    """Its WorkloadPriorityClass."""
    reference = workload["spec"].get("priorityClassRef") or {}
    return reference["name"] if reference.get("kind") == WORKLOAD_PRIORITY_CLASS.kind else None


def admitted_counts(workload: Object) -> dict[str, int]:
    counts = {pod_set["name"]: pod_set["count"] for pod_set in workload["spec"]["podSets"]}
    for part in assignments_of(workload):
        counts[part["name"]] = part.get("count", counts.get(part["name"], 0))
    return counts


def describes(workload: Object, job: Job) -> bool:
    if job.kind is POD_GROUP and (dig(workload, "status", "admission") or job.kind.lack(job.obj)):
        return _describes_group(workload["spec"]["podSets"], job.obj)
    templates, pod_sets = job.kind.pod_templates(job.obj), workload["spec"]["podSets"]
    if [each.name for each in templates] != [pod_set["name"] for pod_set in pod_sets]:
        return False
    started = job.was_started
    if not (started or job.prebuilt or _have_localities(pod_sets, topology_requests(templates))):
        return False
    fields = ["containers", "initContainers", "resourceClaims"]
    if not started and not job.prebuilt:
        fields += ["tolerations", "nodeSelector", "affinity"]
    elif not started and not is_true(workload, "Admitted"):
        fields += ["tolerations"]
    admitted = admitted_counts(workload)
    for each, pod_set in zip(templates, pod_sets, strict=True):
        least = min(pod_set.get("minCount") or pod_set["count"], pod_set["count"])
        ours, theirs = each.as_run["spec"], pod_set["template"].get("spec")
        if not (
            each.count == (admitted[each.name] if started else pod_set["count"])
            and min(each.min_count or pod_set["count"], pod_set["count"]) == least
            and isinstance(theirs, dict)
            and all(are_alike(ours.get(field), theirs.get(field)) for field in fields)
        ):
            return False
    return bool(workload["spec"].get("maximumExecutionTimeSeconds") == time_limit(job.obj))


def _describes_group(pod_sets: list[Object], group: Object) -> bool:
    """Its pods come and go, and one that does not fit waits. But a StatefulSet's newest leads."""
    newest, size = group["members"][-1], group["spec"]["size"]
    if annotations_of(newest).get(labels.FAST_ADMISSION) != "true":
        return True
    return pod_sets[0]["count"] == size and has_same_requests(newest, pod_sets[0]["template"])


def has_same_requests(pod: Object, template: Object) -> bool:
    return are_alike(requests_in(pod), requests_in(template))


def _have_localities(pod_sets: list[Object], requests: list[Object | None]) -> bool:
    pairs = zip((each.get("topologyRequest") for each in pod_sets), requests, strict=True)
    return all(had == has or locality_of(had, "") == locality_of(has, "") for had, has in pairs)


def are_alike(ours: Any, theirs: Any) -> bool:
    try:
        return bool(ours == theirs or _canonical(ours) == _canonical(theirs))
    except FieldError:  # a Workload's template is not validated, and may hold anything
        return False


def _canonical(value: Any, field: str = "") -> Any:
    """One spelling for quantities, for repeated variables, and for what is empty."""
    if isinstance(value, dict):
        if field in ("requests", "limits"):
            return {name: to_nanos(quantity) for name, quantity in value.items()} or None
        members = ((name, _canonical(inner, name)) for name, inner in value.items())
        return {name: inner for name, inner in members if inner is not None} or None
    if isinstance(value, list):
        if field == "env" and all(isinstance(each, dict) for each in value):
            value = list({str(each.get("name")): each for each in value}.values())
        return [_canonical(each) for each in value] or None
    return None if value == "" else value
