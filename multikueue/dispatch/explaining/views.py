"""A job's Workload and its events. Both are views of its record, so neither is ever stored."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from multikueue.dispatch.explaining.explain import Explainer
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Cause, Charge, Milestone, State
from multikueue.dispatch.reports.stages import queued_since
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.objects import Object, format_time
from multikueue.model.quantity import format_amount
from multikueue.model.resources import EVENT, JOB, PRIORITY_CLASS, WORKLOAD, WORKLOAD_PRIORITY_CLASS

_WARNED = ("Running", "Failed")  # a running job has a reason only if something is wrong
_EVICTIONS = {Cause.PREEMPTED: "Preempted", Cause.SUSPENDED: "Deactivated"}


def workload_view(job: Job, manifest: Object, explainer: Explainer) -> Object:
    name = job.kind.workload_name(job.key[1], job.uid)
    owner = _reference(job) | {"controller": True, "blockOwnerDeletion": True}
    pod_sets = [
        {"name": each.name, "count": each.count, "template": each.as_run}
        | ({"minCount": each.min_count} if each.min_count else {})
        for each in job.kind.pod_templates(manifest)
    ]
    spec = {
        "active": job.record.active,
        "queueName": job.ask.local_queue[1],
        "priority": explainer.priority(job),
        "podSets": pod_sets,
    }
    return {
        **WORKLOAD.type_meta,
        "metadata": _metadata(job, manifest, name, job.record.received_at)
        | {"labels": {labels.JOB_UID: job.uid}, "ownerReferences": [owner]},
        "spec": spec | _priority_class(job),
        "status": {"conditions": list(_conditions(job, explainer))} | _admission(job),
    }


def event_views(job: Job, manifest: Object, explainer: Explainer) -> list[Object]:
    kind = job.kind.resource
    infix = "" if kind is JOB else f"{kind.kind.lower()}-"  # jobs of two kinds may share a name
    return [
        {
            **EVENT.type_meta,
            "metadata": _metadata(job, manifest, f"{job.key[1]}.{infix}{each.id}", each.at),
            "involvedObject": _reference(job) | {"namespace": job.key[0]},
            "type": "Warning" if each.is_warning else "Normal",
            "reason": each.reason,
            "message": each.message,
            "count": 1,
            "firstTimestamp": format_time(each.at),
            "lastTimestamp": format_time(each.at),
            "source": {"component": "multikueue"},
        }
        for each in _happenings(job, explainer)
    ]


def _metadata(job: Job, manifest: Object, name: str, created: float) -> Object:
    digest = hashlib.blake2b(f"{job.uid}/{name}".encode(), digest_size=16).hexdigest()
    return {
        "name": name,
        "namespace": job.key[0],
        "uid": "-".join((digest[:8], digest[8:12], digest[12:16], digest[16:20], digest[20:])),
        "resourceVersion": manifest["metadata"]["resourceVersion"],
        "creationTimestamp": format_time(created),
    }


def _reference(job: Job) -> Object:
    resource = job.kind.resource
    return {
        **resource.type_meta,
        "name": job.key[1],
        "uid": job.uid,
    }


def _priority_class(job: Job) -> Object:
    constraints = job.ask.constraints
    resource = WORKLOAD_PRIORITY_CLASS if constraints.workload_class else PRIORITY_CLASS
    name = constraints.priority_class
    reference = {"group": resource.group, "kind": resource.kind, "name": name}
    return {"priorityClassRef": reference} if name else {}


def _admitted_attempt(job: Job) -> Attempt | None:
    """Finishing frees the quota but leaves the admission, as in Kueue."""
    last = job.record.last
    return last if last and last.cause in (Cause.SUCCEEDED, Cause.FAILED) else job.record.open


def _admission(job: Job) -> Object:
    if (attempt := _admitted_attempt(job)) is None:
        return {}
    assignments = list(map(_assignment, attempt.charges))
    admission = {"clusterQueue": attempt.cluster_queue, "podSetAssignments": assignments}
    return {"admission": admission, "clusterName": attempt.cluster}


def _assignment(charge: Charge) -> Object:
    amounts = charge.amounts | {"pods": charge.pods}
    return {
        "name": charge.pod_set,
        "count": charge.pods,
        "flavors": charge.flavors,
        "resourceUsage": {name: format_amount(name, amounts[name]) for name in charge.flavors},
    }


def _conditions(job: Job, explainer: Explainer) -> Iterator[Object]:
    record, summary = job.record, explainer.summary(job)
    if attempt := _admitted_attempt(job):
        placed, queue = attempt.times[Milestone.PLACED], attempt.cluster_queue
        yield condition("QuotaReserved", True, "QuotaReserved", f"in ClusterQueue {queue}", placed)
        if attempt.state is State.SENT:
            yield condition("Admitted", False, "WaitingForWorker", summary.reason, placed)
        elif attempt.state is not State.STOPPING or Milestone.ADMITTED in attempt.times:
            at = attempt.times.get(Milestone.ADMITTED, placed)
            yield condition("Admitted", True, "Admitted", f"on cluster {attempt.cluster}", at)
    else:
        reason = "Inadmissible" if explainer.is_inadmissible(job) else "Pending"
        yield condition("QuotaReserved", False, reason, summary.reason, queued_since(record))
    if (last := record.last) and last.cause in _EVICTIONS:
        at, reason = max(last.times.values()), _EVICTIONS[last.cause]
        yield condition("Evicted", True, reason, last.message, at)
    if record.finished_at:
        reason = "Succeeded" if summary.state == "Complete" else "Failed"
        yield condition("Finished", True, reason, summary.reason, record.finished_at)


class _Happening(NamedTuple):
    id: str
    at: float
    reason: str
    message: str
    is_warning: bool = False


def _happenings(job: Job, explainer: Explainer) -> Iterator[_Happening]:
    record, summary = job.record, explainer.summary(job)
    yield _Happening("queued", record.received_at, "Queued", f"in LocalQueue {summary.queue}")
    for attempt in record.attempts:
        number, times, where = attempt.number, attempt.times, f"cluster {attempt.cluster}"
        yield _Happening(f"{number}-sent", times[Milestone.PREPARED], "Sent", f"to {where}")
        if at := times.get(Milestone.ADMITTED):
            yield _Happening(f"{number}-started", at, "Started", f"on {where}")
        if at := times.get(Milestone.ENDED):
            message = f"on {where}: {attempt.message}" if attempt.message else f"on {where}"
            failed = attempt.cause is not Cause.SUCCEEDED
            yield _Happening(f"{number}-ended", at, str(attempt.cause), message, failed)
    is_told = record.last and record.last.cause is Cause.FAILED  # by the end of that attempt
    if summary.reason and summary.state not in ("Stopping", "Complete") and not is_told:
        at = max(record.last.times.values()) if record.last else record.received_at
        yield _Happening("now", at, summary.state, summary.reason, summary.state in _WARNED)
