"""What is written to a job to start it, to stop it, and to make it as it was before."""

from collections.abc import Mapping
from functools import partial

import msgspec

from multikueue.agent.core import requests
from multikueue.agent.core.jobs.job_workload import Job, admitted_counts
from multikueue.agent.core.pods.gates import gated
from multikueue.agent.core.requests import Request
from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.errors import Problem
from multikueue.model.kinds.workloads import ADMISSION_LABELS
from multikueue.model.objects import Key, Object, dig, merge_patch, nest
from multikueue.model.paths import patch_between, put
from multikueue.model.workload_states import checks_of

_LONGEST_LABEL = 63
_MAPS = (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector"))
_TOLERATIONS = ("spec", "tolerations")
_GATES = ("spec", "schedulingGates")


class CannotStart(Problem):
    """What the admission would add to the job contradicts what the job has."""


class _Part(msgspec.Struct, rename="camel"):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[Object] | None = None
    scheduling_gates: list[Object] | None = None


class _Template(msgspec.Struct):
    """What a start changes. In a prebuilt Workload, nothing has checked it."""

    metadata: _Part | None = None
    spec: _Part | None = None


def is_stopped(job: Job) -> bool:
    kind, obj = job
    return kind.is_suspended(obj) and not job.was_started and not kind.has_active_pods(obj)


def stop(job: Job, workload: Object | None) -> Request | None:
    """The next of up to three writes: a template can change only once its run is over."""
    kind, obj = job
    if not kind.is_suspended(obj):
        return requests.patch(kind.resource, obj, nest(kind.suspend_path, True))
    if kind.start_time_path and dig(obj, *kind.start_time_path):
        return requests.patch(kind.resource, obj, nest(kind.start_time_path, None), "status")
    if workload and job.was_started and (kind.start_time_path or not kind.has_active_pods(obj)):
        if not (change := patch_between(obj, _restored(job, workload))):
            raise Problem(f"only its admission may give its pods the label {labels.POD_SET}")
        return requests.patch(kind.resource, obj, change)
    return None


def start(job: Job, workload: Object, flavors: Mapping[Key, Object]) -> Request:
    """For a stopped job that its admitted Workload describes."""
    kind, obj = job
    started = kind.edited(obj, partial(with_admission, workload, flavors), labels.KUEUE_MANAGER)
    counts = admitted_counts(workload)
    for each in kind.pod_templates(obj):
        if counts[each.name] != each.count:
            started = merge_patch(started, kind.resize(obj, each.name, counts[each.name]))
    started = put(started, kind.suspend_path, False)
    return requests.patch(kind.resource, obj, patch_between(obj, started))


def as_admitted(workload: Object, pod_set: Object, flavors: Mapping[Key, Object]) -> Object:
    """The template of one of its pod sets, as a start would now make it."""
    template = pod_set["template"]
    decode(template, _Template, "the Workload's template")
    return with_admission(workload, flavors, pod_set["name"], template)


def with_admission(
    workload: Object, flavors: Mapping[Key, Object], pod_set: str, template: Object
) -> Object:
    template = merge_patch(template, _merged(template, _additions(workload, pod_set, flavors)))
    parts = workload["status"]["admission"].get("podSetAssignments", ())
    is_placed = any(part["name"] == pod_set and "topologyAssignment" in part for part in parts)
    return gated(template) if is_placed else template


def _additions(workload: Object, pod_set: str, flavors: Mapping[Key, Object]) -> list[Object]:
    """In the form of an admission check's `podSetUpdates`."""
    admission = workload["status"]["admission"]
    names = (pod_set, workload["spec"].get("queueName", ""), admission["clusterQueue"])
    ours = {k: v for k, v in zip(ADMISSION_LABELS, names, strict=True) if len(v) <= _LONGEST_LABEL}
    found = [{"labels": ours, "annotations": {labels.WORKLOAD_NAME: workload["metadata"]["name"]}}]
    for part in admission.get("podSetAssignments", ()):
        if part["name"] == pod_set:
            for name in dict.fromkeys(part.get("flavors", {}).values()):
                if (flavor := flavors.get(("", name))) is None:
                    raise Problem(f"ResourceFlavor {name} does not exist")
                spec = flavor.get("spec", {})
                found.append(spec | {"nodeSelector": spec.get("nodeLabels", {})})
    updates = (update for check in checks_of(workload) for update in check.get("podSetUpdates", ()))
    return found + [update for update in updates if update["name"] == pod_set]


def _merged(template: Object, additions: list[Object]) -> Object:
    """A merge patch for the template."""
    change: Object = {}
    for path in _MAPS:
        own, added = dig(template, *path) or {}, dict[str, str]()
        for addition in additions:
            for key, value in addition.get(path[-1], {}).items():
                had = added.get(key, own.get(key, value))
                if had != value and key not in (*ADMISSION_LABELS, labels.WORKLOAD_NAME):
                    raise CannotStart(f"{path[-1]}[{key}] would be both {had!r} and {value!r}")
                added[key] = value
        if added:
            change = merge_patch(change, nest(path, added))
    tolerations = list(dig(template, *_TOLERATIONS) or ())
    for addition in additions:
        for toleration in addition.get("tolerations", ()):
            if _identity(toleration) not in map(_identity, tolerations):
                tolerations.append(toleration)
                change = merge_patch(change, nest(_TOLERATIONS, tolerations))
    return change


def _identity(toleration: Object) -> tuple[str, ...]:
    parts = (toleration.get(field) or "" for field in ("key", "value", "effect"))
    return (toleration.get("operator") or "Equal", *parts)


def _restored(job: Job, workload: Object) -> Object:
    kind, obj = job
    pod_sets = {pod_set["name"]: pod_set for pod_set in workload["spec"]["podSets"]}

    def undo(name: str, template: Object) -> Object:
        original = pod_sets[name]["template"] if name in pod_sets else template
        return _undone(template, original, kind.generated_pod_labels)

    restored, admitted = kind.edited(obj, undo, labels.KUEUE_MANAGER), admitted_counts(workload)
    for each in kind.pod_templates(obj):
        # Any other count is the user's own edit.
        if each.count == admitted.get(each.name) != (count := dig(pod_sets, each.name, "count")):
            restored = merge_patch(restored, kind.resize(obj, each.name, count))
    return restored


def _undone(template: Object, original: Object, generated: tuple[str, ...]) -> Object:
    before = msgspec.to_builtins(decode(original, _Template, "the Workload's template"))
    undone: Object = merge_patch(template, nest(_TOLERATIONS, dig(before, *_TOLERATIONS)))
    undone = merge_patch(undone, nest(_GATES, dig(before, *_GATES)))
    for path in _MAPS:
        entries = dict.fromkeys(dig(template, *path) or ()) | (dig(before, *path) or {})
        if restored := {key: entries[key] for key in entries if key not in generated}:
            undone = merge_patch(undone, nest(path, restored))
    return dict(merge_patch(undone, {"metadata": {"labels": dict.fromkeys(ADMISSION_LABELS)}}))
