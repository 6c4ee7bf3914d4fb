"""The webhook's part for what is queued as pods. None of it goes to a default queue."""

from collections.abc import Callable

from multikueue.model import labels
from multikueue.model.kinds.builtin.apps import DEPLOYMENT, STATEFUL_SET, as_one_group, replicas_of
from multikueue.model.kinds.gates import gated, queue_labels
from multikueue.model.objects import Object, merge_patch, nest
from multikueue.model.resources import POD, Resource

POD_IS_READY_TO_WAIT = (
    f"object.spec.?schedulingGates.orValue([]).exists(g, g.name == '{labels.ADMISSION_GATE}')"
    f" && object.metadata.labels[?'{labels.MANAGED}'].orValue('') == 'true'"
)
"""In CEL."""


def without_dropped_labels(job: Object, old: Object | None) -> Object:
    """Of a Deployment or a StatefulSet. Its pods lose those that it passed on, and has lost."""
    dropped = dict.fromkeys(queue_labels(old).keys() - queue_labels(job).keys()) if old else {}
    change = nest(("spec", "template", "metadata", "labels"), dropped)
    return dict(merge_patch(job, change)) if dropped else job


def _pod(pod: Object) -> Object:
    return gated(merge_patch(pod, {"metadata": {"labels": {labels.MANAGED: "true"}}}))


def _deployment(job: Object, notes: dict[str, str] | None = None) -> Object:
    """Each of its pods is then admitted by itself, so that it can be scaled and rolled."""
    metadata = {"labels": queue_labels(job)} | ({"annotations": notes} if notes else {})
    return dict(merge_patch(job, {"spec": {"template": {"metadata": metadata}}}))


def _stateful_set(job: Object) -> Object:
    return _deployment(job, as_one_group(replicas_of(job)))


CHANGES: dict[Resource, Callable[[Object], Object]] = {
    POD: _pod,
    DEPLOYMENT.resource: _deployment,
    STATEFUL_SET.resource: _stateful_set,
}
