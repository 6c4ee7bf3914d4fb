"""The writes that keep a job and its Workload in step with each other."""

from collections.abc import Mapping

from multikueue.admission.quota.priorities import Priorities
from multikueue.admission.reasons import Barred
from multikueue.agent.core import requests
from multikueue.agent.core.jobs import job_control, job_workload, pod_control
from multikueue.agent.core.jobs.job_workload import Job
from multikueue.agent.core.requests import Request
from multikueue.agent.core.workloads.case import Case, is_over, is_running
from multikueue.agent.core.workloads.lifecycle import Progress
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.errors import Problem
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.workloads import workload_shape
from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    is_terminating,
    labels_of,
)
from multikueue.model.resources import WORKLOAD
from multikueue.model.workload_states import is_active


def _is_stopped(job: Job) -> bool:
    return not is_running(job) if job.kind is POD_GROUP else job_control.is_stopped(job)


def stop(job: Job, workload: Object | None) -> Request | None:
    return pod_control.stop(job.obj) if job.kind is POD_GROUP else job_control.stop(job, workload)


def progress_of(job: Job, workload: Object) -> Progress:
    kind, obj = job
    is_group = kind is POD_GROUP
    done = pod_control.given_back(obj, workload) if is_group else kind.reclaimable_pods(obj)
    return Progress(_is_stopped(job), kind.pods_ready(obj), done)


def settle_ownership(case: Case, priorities: Priorities) -> Request | None:
    """Gives a job its Workload, and takes one away that has lost its job."""
    workload = case.workload
    finalizers = dig(workload, "metadata", "finalizers") or []
    if workload and is_over(workload) and labels.IN_USE_FINALIZER in finalizers:  # left by Kueue
        kept = [each for each in finalizers if each != labels.IN_USE_FINALIZER]
        return requests.patch(WORKLOAD, workload, {"metadata": {"finalizers": kept}})
    if workload and (owner := case.missing_owner) and owner.kind is POD_GROUP:
        # One that is deactivated must outlast its pods, or their replacements would start afresh.
        is_kept = not is_active(workload) and workload["metadata"].get("ownerReferences")
        return None if is_kept or is_terminating(workload) else requests.delete(WORKLOAD, workload)
    if workload and not is_over(workload) and (owner := case.missing_owner):
        if case.is_orphan:
            return requests.delete(WORKLOAD, workload)
        return requests.read(owner.kind.resource, owner.key)  # its watch may only be behind
    for job in case.jobs.values():
        if job is case.job or job.kind.result(job.obj):
            continue
        if stopping := stop(job, None):
            return stopping
        if workload is None and not job.prebuilt:
            return requests.create(WORKLOAD, job_workload.build(job, priorities))
        if workload and not is_over(workload) and case.reference is None:
            if job.kind is POD_GROUP:
                raise Problem(f"a Workload that is not its own is named {case.key[1]}")
            owners = workload["metadata"].get("ownerReferences") or []
            adoption = {"metadata": job_workload.ownership(job, owners)}
            return requests.patch(WORKLOAD, workload, adoption)
    return None


def steer(job: Job, workload: Object, flavors: Mapping[Key, Object]) -> Request | None:
    """Starts or stops an unfinished job, as its stored Workload says."""
    kind, obj = job
    if not (_lets_run(workload) and job_workload.describes(workload, job)):
        return stop(job, workload)
    if kind is POD_GROUP:
        return pod_control.start(obj, workload, flavors)
    if job.was_started and not kind.is_suspended(obj):
        return None
    # One that a user resumed has not got its flavors' nodes, so it is first stopped.
    if stopping := stop(job, workload):
        return stopping
    return None if kind.has_active_pods(obj) else job_control.start(job, workload, flavors)


def follow_edits(job: Job, workload: Object, priorities: Priorities) -> Request | None:
    """Brings an unfinished Workload into line with its job, once `steer` has no more to do."""
    reserved = bool(dig(workload, "status", "admission"))
    spec: Object = {}
    if not job_workload.describes(workload, job):
        if reserved:
            return requests.delete(WORKLOAD, workload) if _is_stopped(job) else None
        spec |= workload_shape(*job)
    queue = labels_of(job.obj)[labels.QUEUE_NAME]
    if not reserved and workload["spec"].get("queueName", "") != queue:
        spec["queueName"] = queue
    wanted, named = (
        labels_of(job.obj).get(labels.PRIORITY_CLASS),
        job_workload.class_named_by(workload),
    )
    if (wanted or None) != named and ((wanted and named) or not (reserved or job.prebuilt)):
        spec |= job_workload.priority(job, priorities)
    change: Object = {"spec": spec} if spec else {}
    gate = annotations_of(job.obj).get(labels.ADMISSION_GATED_BY)
    if not job.prebuilt and gate != annotations_of(workload).get(labels.ADMISSION_GATED_BY):
        change["metadata"] = {"annotations": {labels.ADMISSION_GATED_BY: gate}}
    return requests.patch(WORKLOAD, workload, change) if change else None


def follow_class(workload: Object, priorities: Priorities) -> Request | None:
    """After an edit of its WorkloadPriorityClass."""
    if (name := job_workload.class_named_by(workload)) is None:
        return None
    found = priorities.resolve(name)
    if isinstance(found, Barred) or found.value == workload["spec"].get("priority"):
        return None
    return requests.patch(WORKLOAD, workload, {"spec": {"priority": found.value}})


def _lets_run(workload: Object) -> bool:
    return (
        is_true(workload, "Admitted")
        and bool(dig(workload, "status", "admission"))
        and is_active(workload)
        and not (is_true(workload, "Evicted") or is_over(workload))
    )
