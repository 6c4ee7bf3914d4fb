"""Where a Workload stands, on a worker or on a manager."""

from multikueue.model.conditions import is_true
from multikueue.model.objects import Object


def is_active(workload: Object) -> bool:
    return workload["spec"].get("active") is not False


def in_play(workload: Object) -> bool:
    """Whether it holds quota, or is in line for it."""
    return is_active(workload) and not is_true(workload, "Finished")
