"""A Workload's next status, as the rules of its lifecycle build it up."""

from typing import Any

from multikueue.model.conditions import (
    condition,
    conditions_of,
    find_condition,
    is_true,
    with_condition,
)
from multikueue.model.objects import Object, parse_time

_LONGEST_MESSAGE = 32768


class Draft:
    """The stored Workload is left as it is."""

    def __init__(self, workload: Object, now: float) -> None:
        self.now = now
        self.spec: Object = workload["spec"]
        self.status: Object = dict(workload.get("status") or {})
        self.workload = workload | {"status": self.status}
        self.wake_at: float | None = None
        """When a rule will next have something to do, if nothing else changes."""

    def holds(self, kind: str) -> bool:
        return is_true(self.workload, kind)

    def reason(self, kind: str, holds: bool) -> str:
        """Empty unless the condition is there with that status."""
        found = find_condition(self.workload, kind)
        return found["reason"] if found and found["status"] == str(holds) else ""

    def message(self, kind: str) -> str:
        found = find_condition(self.workload, kind)
        return found["message"] if found else ""

    def since(self, kind: str) -> float:
        found = find_condition(self.workload, kind)
        return parse_time(found["lastTransitionTime"]) if found else self.now

    def set(self, kind: str, holds: bool, reason: str, message: str) -> None:
        new = condition(kind, holds, reason, message[:_LONGEST_MESSAGE], self.now)
        self.status["conditions"] = with_condition(conditions_of(self.workload), new)

    def drop(self, kind: str) -> None:
        if find_condition(self.workload, kind):
            self.put("conditions", [c for c in conditions_of(self.workload) if c["type"] != kind])

    def put(self, field: str, value: Any) -> None:
        """An empty value removes the field."""
        if value:
            self.status[field] = value
        elif self.status.get(field):
            del self.status[field]

    def is_due(self, at: float) -> bool:
        """Asks to be woken then, if it is not."""
        if at > self.now:
            self.wake_at = min(at, self.wake_at or at)
        return at <= self.now
