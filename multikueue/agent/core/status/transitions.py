"""The moves that a Workload makes, with Kueue's conditions and reasons."""

import math

from multikueue.agent.core.status import checks
from multikueue.agent.core.status.draft import Draft
from multikueue.model.objects import Object, dig, format_time, parse_time

OUT_OF_TIME = "MaximumExecutionTimeExceeded"
PAST_SECONDS = "accumulatedPastExecutionTimeSeconds"


def reserve(draft: Draft, admission: Object) -> None:
    draft.put("admission", admission)
    draft.put("resourceRequests", None)
    message = f"Quota reserved in ClusterQueue {admission['clusterQueue']}"
    draft.set("QuotaReserved", True, "QuotaReserved", message)
    for kind in ("Evicted", "Preempted"):
        if draft.holds(kind):
            draft.set(kind, False, "QuotaReserved", f"Previously: {draft.message(kind)}")


def evict(draft: Draft, reason: str, message: str, cause: str = "") -> None:
    """The quota stays held until `release`."""
    spelled = f"{reason}DueTo{cause}" if cause and reason == "Deactivated" else reason
    draft.set("Evicted", True, spelled, message)
    draft.put("unhealthyNodes", None)
    checks.reset(draft)
    counts = {
        (each["reason"], each["underlyingCause"]): each["count"]
        for each in dig(draft.status, "schedulingStats", "evictions") or ()
    }
    counts[reason, cause] = counts.get((reason, cause), 0) + 1
    evictions = [{"reason": r, "underlyingCause": c, "count": n} for (r, c), n in counts.items()]
    draft.put("schedulingStats", {"evictions": evictions})


def release(draft: Draft, reason: str, message: str) -> None:
    draft.put("admission", None)
    draft.set("QuotaReserved", False, reason, message)
    if not draft.holds("Admitted"):
        return
    # One that ran out of time gets its whole limit again if it is reactivated.
    if not draft.reason("Evicted", True).endswith(OUT_OF_TIME):
        ran = max(0, int(draft.now - draft.since("Admitted")))
        draft.put(PAST_SECONDS, draft.status.get(PAST_SECONDS, 0) + ran)
    lacks = (
        "NoReservation" if checks.are_ready(draft.workload) else "NoReservationUnsatisfiedChecks"
    )
    draft.set("Admitted", False, lacks, "The workload has no quota reserved")


def mark_for_deactivation(draft: Draft, cause: str, message: str) -> None:
    """`spec.active` takes a write of its own. This keeps the cause until that is done."""
    draft.set("DeactivationTarget", True, cause, message)


def requeue_time(workload: Object) -> float | None:
    text = dig(workload, "status", "requeueState", "requeueAt")
    return parse_time(text) if text else None


def back_off(draft: Draft, until: float, **state: int) -> None:
    until = max(until, requeue_time(draft.workload) or until)
    state_now = draft.status.get("requeueState") or {}
    draft.put("requeueState", state_now | state | {"requeueAt": format_time(math.ceil(until))})
