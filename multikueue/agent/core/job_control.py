"""What is written to a job to start it, to stop it, and to make it as it was before."""

from collections.abc import Mapping

import msgspec

from multikueue.agent.core import requests
from multikueue.agent.core.checks import checks_of
from multikueue.agent.core.job_workload import Job, admitted_counts
from multikueue.agent.core.requests import Request
from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.errors import Problem
from multikueue.model.job_workloads import ADMISSION_LABELS
from multikueue.model.objects import Key, Object, dig, merge_patch, nest

_LONGEST_LABEL = 63
_MAPS = (("metadata", "labels"), ("metadata", "annotations"), ("spec", "nodeSelector"))
_TOLERATIONS = ("spec", "tolerations")


class CannotStart(Problem):
    """What the admission would add to the job contradicts what the job has."""


class _Part(msgspec.Struct, rename="camel"):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[Object] | None = None


class _Template(msgspec.Struct):
    """What a start changes. In a prebuilt Workload, nothing has checked it."""

    metadata: _Part | None = None
    spec: _Part | None = None


def is_stopped(job: Job) -> bool:
    kind, obj = job
    return kind.is_suspended(obj) and not job.was_started and not kind.has_active_pods(obj)


def stop(job: Job, workload: Object | None) -> Request | None:
    """The next of up to three writes: a template can change only once the start is forgotten."""
    kind, obj = job
    if not kind.is_suspended(obj):
        return requests.patch(kind.resource, obj, nest(kind.suspend_path, True))
    if kind.start_time_path and dig(obj, *kind.start_time_path):
        return requests.patch(kind.resource, obj, nest(kind.start_time_path, None), "status")
    if workload and job.was_started:
        return requests.patch(kind.resource, obj, _restoration(job, workload))
    return None


def start(job: Job, workload: Object, flavors: Mapping[Key, Object]) -> Request:
    """For a stopped job that its admitted Workload describes."""
    kind, obj = job
    change, counts = nest(kind.suspend_path, False), admitted_counts(workload)
    for each in kind.pod_templates(obj):
        additions = _additions(workload, each.name, flavors)
        change = _overlay(change, nest(each.path, _merged(dig(obj, *each.path), additions)))
        if counts[each.name] != each.count:
            change = _overlay(change, kind.resize(obj, each.name, counts[each.name]))
    return requests.patch(kind.resource, obj, change)


def as_admitted(workload: Object, pod_set: Object, flavors: Mapping[Key, Object]) -> Object:
    """The template of one of its pod sets, as a start would now make it."""
    template = pod_set["template"]
    decode(template, _Template, "the Workload's template")
    additions = _additions(workload, pod_set["name"], flavors)
    return dict(merge_patch(template, _merged(template, additions)))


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


def _restoration(job: Job, workload: Object) -> Object:
    kind, obj = job
    pod_sets = {pod_set["name"]: pod_set for pod_set in workload["spec"]["podSets"]}
    change: Object = {}
    for each in kind.pod_templates(obj):
        template = dig(obj, *each.path)
        pod_set = pod_sets.get(each.name, {"template": template, "count": each.count})
        undo = _undo(template, pod_set["template"], kind.generated_pod_labels)
        change = _overlay(change, nest(each.path, undo))
        # Any other count is the user's own edit.
        if each.count == admitted_counts(workload).get(each.name) != pod_set["count"]:
            change = _overlay(change, kind.resize(obj, each.name, pod_set["count"]))
    return change


def _undo(template: Object, original: Object, generated: tuple[str, ...]) -> Object:
    before = msgspec.to_builtins(decode(original, _Template, "the Workload's template"))
    undo: Object = nest(_TOLERATIONS, dig(before, *_TOLERATIONS))
    for path in _MAPS:
        entries = dict.fromkeys(dig(template, *path) or ()) | (dig(before, *path) or {})
        if restored := {key: entries[key] for key in entries if key not in generated}:
            undo = _overlay(undo, nest(path, restored))
    return _overlay(undo, {"metadata": {"labels": dict.fromkeys(ADMISSION_LABELS)}})


def _overlay(patch: Object, more: Object) -> Object:
    """Two merge patches as one. Unlike applying one to the other, this keeps their nulls."""
    both = patch | more
    for name in patch.keys() & more.keys():
        if isinstance(patch[name], dict) and isinstance(more[name], dict):
            both[name] = _overlay(patch[name], more[name])
    return both
