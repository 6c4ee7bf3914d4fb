"""The rules that Kubernetes has for a Job's status, and for a change to one."""

from collections.abc import Iterator

from multikueue.model.conditions import conditions_of, is_true
from multikueue.model.objects import Object

_COUNTS = ("active", "ready", "terminating", "succeeded", "failed")
_FORERUNNERS = {"Complete": "SuccessCriteriaMet", "Failed": "FailureTarget"}
_FINAL = (*_FORERUNNERS, *_FORERUNNERS.values())


def broken_rules(old: Object, new: Object) -> Iterator[str]:
    before, after = old["status"], new["status"]
    count = {name: after.get(name, 0) for name in _COUNTS}
    held, holds = ({kind for kind in _FINAL if is_true(job, kind)} for job in (old, new))
    results, types = holds & _FORERUNNERS.keys(), [c["type"] for c in conditions_of(new)]
    start, end = after.get("startTime"), after.get("completionTime")
    rules = {
        "no count is negative": min(count.values()) >= 0,
        "failed never falls": count["failed"] >= before.get("failed", 0),
        "succeeded never falls": count["succeeded"] >= before.get("succeeded", 0),
        "ready is at most active": count["ready"] <= count["active"],
        "startTime stays": new["spec"]["suspend"] or before.get("startTime") in (None, start),
        "no condition is repeated": len(types) == len(set(types)),
        "a result has its forerunner": all(_FORERUNNERS[result] in holds for result in results),
        "a result is never withdrawn": held <= holds,
        "it cannot both succeed and fail": not holds >= set(_FORERUNNERS.values()),
        "completionTime is set exactly when it is complete": bool(end) == ("Complete" in holds),
        "completionTime stays": before.get("completionTime") in (None, end),
        "it completes after it starts": not (start and end) or start <= end,
        "a finished job has a startTime": not results or start,
        "a finished job has no pods": not (results and count["active"] + count["terminating"]),
    }
    return (rule for rule, kept in rules.items() if not kept)
