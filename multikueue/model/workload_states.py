"""Where a Workload stands, on a worker or on a manager."""

from multikueue.model.conditions import is_true
from multikueue.model.objects import Key, Object, dig


def local_queue_of(workload: Object) -> Key:
    return workload["metadata"]["namespace"], workload["spec"].get("queueName", "")


def assignments_of(workload: Object | None) -> list[Object]:
    return dig(workload, "status", "admission", "podSetAssignments") or []


def checks_of(workload: Object | None) -> list[Object]:
    return dig(workload, "status", "admissionChecks") or []


def is_active(workload: Object) -> bool:
    return workload["spec"].get("active") is not False


def in_play(workload: Object) -> bool:
    """Whether it holds quota, or is in line for it."""
    return is_active(workload) and not is_true(workload, "Finished")
