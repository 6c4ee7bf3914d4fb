"""The `status.conditions` list that Jobs and Kueue's objects carry."""

from multikueue.model.objects import Object, format_time


def conditions_of(obj: Object) -> list[Object]:
    return (obj.get("status") or {}).get("conditions") or []


def find_condition(obj: Object, kind: str) -> Object | None:
    for each in conditions_of(obj):
        if each["type"] == kind:
            return each
    return None


def is_true(obj: Object, kind: str) -> bool:
    found = find_condition(obj, kind)
    return found is not None and found["status"] == "True"


def condition(kind: str, holds: bool, reason: str, message: str, at: float) -> Object:
    return {
        "type": kind,
        "status": str(holds),
        "reason": reason,
        "message": message,
        "lastTransitionTime": format_time(at),
    }


def with_condition(conditions: list[Object], new: Object) -> list[Object]:
    """A copy with `new` set. Its transition time moves only when its status does."""
    for index, old in enumerate(conditions):
        if old["type"] == new["type"]:
            if old["status"] == new["status"] and "lastTransitionTime" in old:
                new = new | {"lastTransitionTime": old["lastTransitionTime"]}
            return [*conditions[:index], new, *conditions[index + 1 :]]
    return [*conditions, new]
