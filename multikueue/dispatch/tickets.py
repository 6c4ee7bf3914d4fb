"""A ticket: a bare Workload that holds a job's place in a worker's line, and starts no pod."""

from dataclasses import dataclass

from multikueue.admission.priorities import Priority
from multikueue.dispatch.copies import CopyPlan, held_copy
from multikueue.model import labels
from multikueue.model.job_workloads import workload_shape
from multikueue.model.kinds import JobKind
from multikueue.model.objects import Object, annotations_of, labels_of, merge_patch
from multikueue.model.resources import WORKLOAD

_MARKS = (labels.HUB_ID, labels.ORIGIN_UID, labels.ATTEMPT)


@dataclass(frozen=True, slots=True)
class TicketPlan:
    name: str
    copy: CopyPlan
    queue: str
    priority: Priority
    provisions: bool


def trial_copy(kind: JobKind, job: Object, plan: TicketPlan) -> Object:
    """For a dry run, whose answer has the defaults and rewrites that the real copy will have.

    It takes the ticket's name, since the job's own may be in use by the attempt before.
    """
    trial: Object = merge_patch(held_copy(kind, job, plan.copy), {"metadata": {"name": plan.name}})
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
        "apiVersion": WORKLOAD.api_version,
        "kind": WORKLOAD.kind,
        "metadata": {
            "name": plan.name,
            "namespace": trial["metadata"]["namespace"],
            "labels": marks | ({labels.PROVISIONS: "true"} if plan.provisions else {}),
            "annotations": {k: v for k, v in notes if k.startswith(labels.PROVISIONING_PREFIX)},
        },
        "spec": merge_patch({}, spec | workload_shape(kind, trial)),
    }
