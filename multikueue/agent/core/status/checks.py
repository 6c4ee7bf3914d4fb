"""Admission checks: which ones a Workload lists, and what an eviction does to them."""

from multikueue.admission.quota.queues import Queue
from multikueue.agent.core.status.draft import Draft
from multikueue.model.objects import Object, format_time, parse_time
from multikueue.model.workload_states import checks_of


def in_state(workload: Object, *states: str) -> list[Object]:
    return [check for check in checks_of(workload) if check["state"] in states]


def are_ready(workload: Object) -> bool:
    return all(check["state"] == "Ready" for check in checks_of(workload))


def describe(checks: list[Object]) -> str:
    return "; ".join(
        f"admission check {check['name']} says {check['state']}"
        + (f": {check['message']}" if check["message"] else "")
        for check in checks
    )


def list_checks(draft: Draft, queue: Queue) -> None:
    known = {check["name"]: check for check in checks_of(draft.workload)}
    assigned = None
    if admission := draft.status.get("admission"):
        parts = admission.get("podSetAssignments", ())
        assigned = {flavor for part in parts for flavor in part.get("flavors", {}).values()}
    names = queue.checks_for(assigned)
    draft.put("admissionChecks", [known.get(n) or _pending(n, "", draft.now) for n in names])


def update(draft: Draft, name: str, change: Object) -> None:
    """Its transition time moves only when its state does."""

    def changed(check: Object) -> Object:
        moved = change.get("state", check["state"]) != check["state"]
        return check | change | ({"lastTransitionTime": format_time(draft.now)} if moved else {})

    listed = checks_of(draft.workload)
    draft.put("admissionChecks", [changed(c) if c["name"] == name else c for c in listed])


def reset(draft: Draft) -> None:
    def afresh(check: Object) -> Object:
        if check["state"] == "Pending":
            return check
        new = _pending(check["name"], f"Was {check['state']} before the eviction", draft.now)
        if check["state"] == "Retry":
            new["retryCount"] = check.get("retryCount", 0) + 1
        return new

    draft.put("admissionChecks", [afresh(check) for check in checks_of(draft.workload)])


def retry_time(retrying: list[Object]) -> float:
    return max(
        parse_time(check["lastTransitionTime"]) + int(check.get("requeueAfterSeconds", 0))
        for check in retrying
    )


def _pending(name: str, message: str, now: float) -> Object:
    when = format_time(now)
    return {"name": name, "state": "Pending", "message": message, "lastTransitionTime": when}
