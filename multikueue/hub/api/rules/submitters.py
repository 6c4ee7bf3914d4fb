"""Who submitted a job, and the priority that a submitter may give it."""

import re

from multikueue.admission.quota.priorities import Priority
from multikueue.dispatch.jobs.ask import Constraints, read_ask
from multikueue.hub.api.serving import statuses
from multikueue.hub.api.serving.calls import Call
from multikueue.hub.auth.refusals import Forbidden
from multikueue.model.errors import FieldError
from multikueue.model.labels import MAX_PRIORITY, SUBMITTED_BY
from multikueue.model.objects import Object, annotations_of
from multikueue.model.resources import NAMESPACE

SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
"""Every cluster has these, so they are in any print of its PriorityClasses."""


def record_submitter(call: Call, job: Object, old: Object | None) -> None:
    """Another name is no error, so that what `kubectl get -o yaml` printed can be applied."""
    submitter = call.user.name if old is None else annotations_of(old).get(SUBMITTED_BY)
    if annotations_of(job).pop(SUBMITTED_BY, submitter) != submitter:
        call.warnings.append(f"the hub sets the annotation {SUBMITTED_BY}, and ignores yours")
    if submitter:
        job["metadata"].setdefault("annotations", {})[SUBMITTED_BY] = submitter


def max_priority(namespace: Object) -> int | None:
    """Raises FieldError."""
    if (text := annotations_of(namespace).get(MAX_PRIORITY)) is None:
        return None
    if not re.fullmatch("-?[0-9]{1,10}", text):
        raise FieldError(f"metadata.annotations[{MAX_PRIORITY}]", "must be a whole number")
    return int(text)


def check_classes(call: Call, job: Object, old: Object | None) -> None:
    """A worker's own class, such as `system-node-critical`, could evict anyone there."""
    if call.user.is_admin:
        return
    added = _classes(_constraints(call, job)) - (
        _classes(_constraints(call, old)) if old else set()
    )
    for workload_class, pod_classes in added:
        name = workload_class or next(iter(pod_classes), None)
        what = f"use priority class {name}" if name else "leave out the priority class"
        if not SYSTEM_CLASSES.keys().isdisjoint(pod_classes):
            raise _refusal(call, what, "it is for a cluster's own pods")
        found = call.leader.dispatcher.world.graph.priorities.resolve(workload_class, pod_classes)
        if not isinstance(found, Priority):
            raise _refusal(call, what, f"on the hub, {found}")
        namespace = call.leader.database.latest(NAMESPACE, ("", call.namespace))
        most = max_priority(namespace.object()) if namespace else None
        if most is not None and found.value > most:
            why = f"that gives {found.value}, and namespace {call.namespace} may have {most}"
            raise _refusal(call, what, why)


def check_priority(call: Call, job: Object, was: int, wanted: int) -> None:
    """For a number that is set on the job's Workload."""
    if call.user.is_admin or wanted <= was:
        return
    constraints, priorities = _constraints(call, job), call.leader.dispatcher.world.graph.priorities
    found = priorities.resolve(constraints.workload_class, constraints.pod_classes)
    if wanted > (most := found.value if isinstance(found, Priority) else 0):
        why = f"the job's class gives {most}; change its class, or ask an admin"
        raise _refusal(call, f"raise a priority to {wanted}", why)


def _refusal(call: Call, what: str, why: str) -> Forbidden:
    return Forbidden(call.user, what, why, statuses.details(call.resource, call.name))


def _constraints(call: Call, job: Object) -> Constraints:
    return read_ask(call.leader.jobs.kind_of(job), job).constraints


def _classes(constraints: Constraints) -> set[tuple[str | None, tuple[str, ...]]]:
    """Each by itself, as the arguments of `resolve`. To name none is to choose the default."""
    of_pods = {(None, (name,)) for name in constraints.pod_classes}
    if of_pods and not constraints.workload_class:
        return {*of_pods}
    return {(constraints.workload_class, ()), *of_pods}
