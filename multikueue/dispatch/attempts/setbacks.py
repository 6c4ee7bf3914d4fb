"""Tells when a worker has given up on a suspended copy, so that it would never start there."""

from typing import NamedTuple

from multikueue.dispatch.jobs.records import Attempt, Cause
from multikueue.model.conditions import find_condition
from multikueue.model.hardware.colocation import RECLAIMED, STRANDED
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object
from multikueue.model.workload_states import is_active

_LOST_LOANS = {RECLAIMED: Cause.REVOKED, STRANDED: Cause.REFUSED}


class Setback(NamedTuple):
    cause: Cause
    message: str
    is_mismatch: bool = False


def setback_of(attempt: Attempt, workload: Object | None, copy: Object) -> Setback | None:
    if workload is None:
        return Setback(Cause.REFUSED, "its ticket was deleted") if attempt.ticket else None
    reason, message = _said(workload, "Finished")
    if reason not in ("", "Succeeded", "Failed"):  # only those two are a job's result
        return Setback(Cause.REFUSED, message, is_mismatch=reason == "OutOfSync")
    reason, message = _said(workload, "Preempted")
    if cause := _LOST_LOANS.get(reason):  # its copy is pinned to lent capacity, so it needs another
        return Setback(cause, message)
    reason, message = _said(workload, "Evicted")
    if is_active(workload):
        return None
    if "MaximumExecutionTime" in reason:
        # Elsewhere its clock would start again, so it stays off until a user says otherwise.
        return Setback(Cause.SUSPENDED, "it ran past its maximum execution time")
    if "AdmissionCheck" in reason:
        return Setback(Cause.REVOKED if attempt.has_run(copy) else Cause.REFUSED, message)
    return Setback(Cause.UNSTARTED, message) if "RequeuingLimitExceeded" in reason else None


def loss_of_pods(kind: JobKind, workload: Object | None, copy: Object) -> Setback | None:
    if not (kind.gating and kind.gating.is_broken(copy, workload)):
        return None
    if _said(workload or {}, "Evicted")[0]:  # its message may name another team's job
        return Setback(Cause.PREEMPTED, "the worker evicted it")
    return Setback(Cause.DELETED, "one of its pods was deleted on the worker")


def _said(workload: Object, kind: str) -> tuple[str, str]:
    found = find_condition(workload, kind)
    if found is None or found["status"] != "True":
        return "", ""
    return found["reason"], found.get("message") or found["reason"]
