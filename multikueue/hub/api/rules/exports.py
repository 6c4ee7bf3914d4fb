"""What `kubectl get -o yaml` prints beyond what was submitted, and how the hub takes it off.

A hub or a MultiKueue manager marks the copy that it sends to a worker, and admission marks a job's
pod templates. Left on, the marks would have the next worker take the job for one that it started.
All of this changes its argument, whose types nothing may have checked yet.
"""

from collections.abc import Iterable
from typing import Any

from multikueue.model import labels
from multikueue.model.kinds.builtin.apps import as_one_group
from multikueue.model.kinds.kind import JobKind, PodTemplate
from multikueue.model.kinds.workloads import ADMISSION_LABELS
from multikueue.model.kueue import provisioning
from multikueue.model.objects import Object
from multikueue.model.paths import Path, find, spell
from multikueue.model.resources import CONFIG_MAP, POD, Resource

_LABELS, _ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")
_ORIGIN = "kueue.x-k8s.io/multikueue-origin"
_OF_A_COPY = (
    *(_ORIGIN, f"{_ORIGIN}-uid", labels.PREBUILT_WORKLOAD),
    *(labels.HUB_ID, labels.ORIGIN_UID, labels.ATTEMPT, labels.RUN),
    *(labels.REPLICAS, labels.NOT_KEPT, labels.FENCE, labels.TRACEPARENT),
)
_SIGNS_OF_A_RUN = (labels.POD_SET, labels.WORKLOAD_NAME, labels.RUN)
_OF_A_RUN = (*ADMISSION_LABELS, *_SIGNS_OF_A_RUN, provisioning.CONSUMES, provisioning.CLASS_NAME)
_OF_A_SERVING_GROUP = (
    *(labels.QUEUE_NAME, labels.PRIORITY_CLASS, labels.MAX_EXEC_TIME, labels.POD_GROUP),
    *(labels.MANAGED, labels.SUSPENDING_PARENT, *as_one_group(1)),
)
_OF_A_SHOWN_POD = (
    *(labels.MANAGED, labels.SUSPENDING_PARENT),
    *(labels.JOB_NAME, labels.JOB_KIND, labels.POD_CLUSTER),
)
# Admission adds to these, and leaves no sign of which entries are its own.
_SHARED: tuple[Path, ...] = (
    *(("spec", name) for name in ("nodeSelector", "affinity", "tolerations")),
    (*_ANNOTATIONS, labels.UNCONSTRAINED_TOPOLOGY),
)


def drop_marks_of_copy(resource: Resource, its_labels: Object, its_annotations: Object) -> None:
    """One of them by itself was written by hand, and is left to be refused."""
    is_whole = labels.ORIGIN_UID in its_labels or resource is CONFIG_MAP
    if _ORIGIN in its_labels or (labels.HUB_ID in its_labels and is_whole):
        for key in _OF_A_COPY:
            its_labels.pop(key, None)
            its_annotations.pop(key, None)
        if resource is POD and labels.JOB_NAME in its_labels:  # each copy has a group of its own
            its_labels[labels.POD_GROUP] = its_labels.pop(labels.JOB_NAME)


def undo_admission(kind: JobKind, job: Object, templates: list[PodTemplate]) -> list[str]:
    """Returns a warning, if admission may have left something that looks like the user's own."""
    doubtful = []
    if kind.blueprints:  # its templates are a runtime's, and each editor has a patch of its own
        _drop_items(job, ("spec", "runtimePatches"), "manager")
    for each in templates:
        if find(job, each.path) is each.template:
            if kind.gating and _has_any(each.template, (labels.SUSPENDING_PARENT, labels.SERVING)):
                _drop_marks(each.template, _OF_A_SERVING_GROUP)
            if _has_any(each.template, _SIGNS_OF_A_RUN):
                doubtful += [(*each.path, *path) for path in _undo_run(each.template)]
    return _warning_of(doubtful)


def undo_scheduling(pod: Object, *, was_printed: bool) -> list[str]:
    """As `undo_admission`, for a pod. One that a user wrote keeps a `nodeName`, to be refused."""
    if not was_printed:
        return []
    _drop_marks(pod, _OF_A_SHOWN_POD)
    was_bound = isinstance(spec := pod.get("spec"), dict) and spec.pop("nodeName", None)
    doubtful = _undo_run(pod)
    return _warning_of(doubtful if was_bound else [])


def _undo_run(template: Object) -> list[Path]:
    _drop_marks(template, _OF_A_RUN)
    _drop_items(template, ("spec", "schedulingGates"), "name")
    return [path for path in _SHARED if find(template, path)]


def _warning_of(doubtful: list[Path]) -> list[str]:
    advice = "a cluster has admitted this job and may have added to these, so check them"
    return [f"{advice}: {', '.join(map(spell, doubtful))}"] if doubtful else []


def _has_any(template: Object, keys: Iterable[str]) -> bool:
    maps = (find(template, path) for path in (_LABELS, _ANNOTATIONS))
    return any(not marks.keys().isdisjoint(keys) for marks in maps if isinstance(marks, dict))


def _drop_marks(template: Object, keys: tuple[str, ...]) -> None:
    for path in (_LABELS, _ANNOTATIONS):
        if isinstance(marks := find(template, path), dict):
            _set(template, path, {key: marks[key] for key in marks if key not in keys})


def _drop_items(obj: Object, path: Path, name: str) -> None:
    """Those that Kueue or the hub put in a list, as their field `name` shows."""
    if isinstance(items := find(obj, path), list):
        others = [x for x in items if not str(find(x, (name,))).startswith(labels.PREFIXES)]
        _set(obj, path, others)


def _set(obj: Object, path: Path, value: Any) -> None:
    """What is left empty goes, as it would not have been written."""
    parent = find(obj, path[:-1])
    parent[path[-1]] = value
    if not value:
        del parent[path[-1]]
