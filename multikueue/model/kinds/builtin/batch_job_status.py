"""A Job's status on the hub: its copies' statuses, merged so that it stays a valid Job status."""

from multikueue.model.conditions import condition, conditions_of, is_true, with_condition
from multikueue.model.objects import Object, format_time

_LIVE_COUNTS = ("active", "ready", "terminating")
_INDEXES = ("completedIndexes", "failedIndexes")
# A result may not be withdrawn, so its forerunner is shown only together with it.
_FORERUNNERS = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}


def mirrored(status: Object, copy: Object | None, earlier_failures: int, now: float) -> Object:
    """The hub's `status` after a look at the copy. With no copy, nothing is active."""
    theirs = (copy or {}).get("status") or {}
    # An earlier attempt's failed indexes could be among this one's completed ones.
    replaced = (*_LIVE_COUNTS, *(_INDEXES if any(map(theirs.get, _INDEXES)) else ()))
    merged = {name: value for name, value in status.items() if name not in replaced}
    merged |= {name: theirs[name] for name in (*_LIVE_COUNTS, *_INDEXES) if theirs.get(name)}
    for name, before in (("succeeded", 0), ("failed", earlier_failures)):
        if total := max(status.get(name, 0), before + theirs.get(name, 0)):
            merged[name] = total
    if copy is None:
        return merged
    if start := status.get("startTime") or theirs.get("startTime"):
        merged["startTime"] = start
    for found in conditions_of(copy):
        if found["type"] in _FORERUNNERS and found["status"] == "True":
            return _finished(merged, found, theirs.get("completionTime"), now)
    return merged


def failed(status: Object, reason: str, message: str, now: float) -> Object:
    return _finished(status, condition("Failed", True, reason, message, now), None, now)


def suspended(status: Object, holds: bool, now: float) -> Object:
    if holds == is_true({"status": status}, "Suspended"):
        return status
    words = ("JobSuspended", "Job suspended") if holds else ("JobResumed", "Job resumed")
    new = condition("Suspended", holds, *words, now)
    return status | {"conditions": with_condition(status.get("conditions", []), new)}


def failed_pods(status: Object) -> int:
    count: int = status.get("failed", 0)
    return count


def is_at_rest(copy: Object) -> bool:
    """Whether a suspended copy's controller has nothing left to stop, count or conclude."""
    status = copy.get("status") or {}
    uncounted = status.get("uncountedTerminatedPods") or {}
    return not (
        status.get("active")
        or status.get("terminating")
        or any(uncounted.values())
        or any(is_true(copy, forerunner) for forerunner in _FORERUNNERS.values())
        or any(c["type"] == "Suspended" and c["status"] == "False" for c in conditions_of(copy))
    )


def _finished(status: Object, result: Object, completed: str | None, now: float) -> Object:
    forerunner = result | {"type": _FORERUNNERS[result["type"]]}
    status = {name: value for name, value in status.items() if name not in _LIVE_COUNTS}
    status["conditions"] = [*status.get("conditions", ()), forerunner, result]
    start = status.setdefault("startTime", completed or format_time(now))
    if result["type"] == "Complete":
        # The start may be by another cluster's clock.
        status["completionTime"] = max(completed or format_time(now), start)
    return status
