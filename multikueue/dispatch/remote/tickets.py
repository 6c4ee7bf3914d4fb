"""A ticket: a bare Workload that holds a job's place in a worker's line, and starts no pod."""

from dataclasses import dataclass

from multikueue.admission.quota.priorities import Priority
from multikueue.dispatch.remote.copies import CopyPlan, held_copy
from multikueue.model import labels
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.workloads import workload_shape
from multikueue.model.objects import Object, annotations_of, labels_of, merge_patch
from multikueue.model.resources import WORKLOAD

_MARKS = (labels.HUB_ID, labels.ORIGIN_UID, labels.ATTEMPT)
_PASSED_ON = (labels.PROVISIONING_PREFIX, labels.TRACEPARENT)


@dataclass(frozen=True, slots=True)
class TicketPlan:
    name: str
    copy: CopyPlan
    queue: str
    priority: Priority
    provisions: bool
    is_name_taken: bool
    """By a copy of the hub's own, such as the attempt that the ticket is to replace."""


def trial_copy(kind: JobKind, job: Object, plan: TicketPlan) -> Object:
    """For a dry run, whose answer has the defaults and rewrites that the real copy will have.

    It fails if someone else has a job of that name, before any nodes are provisioned in vain.
    """
    renamed = {"metadata": {"name": plan.name}} if plan.is_name_taken else {}
    trial: Object = merge_patch(held_copy(kind, job, plan.copy), renamed)
    return trial


def ticket_for(kind: JobKind, trial: Object, plan: TicketPlan) -> Object:
    marks = {key: labels_of(trial)[key] for key in _MARKS}
    notes = annotations_of(trial).items()
    spec = {
        "queueName": plan.queue,
        "priority": plan.priority.value,
        "priorityClassRef": plan.priority.reference,
    }
    return {
        **WORKLOAD.type_meta,
        "metadata": {
            "name": plan.name,
            "namespace": trial["metadata"]["namespace"],
            "labels": marks | ({labels.PROVISIONS: "true"} if plan.provisions else {}),
            "annotations": {key: value for key, value in notes if key.startswith(_PASSED_ON)},
        },
        "spec": merge_patch({}, spec | workload_shape(kind, trial)),
    }
