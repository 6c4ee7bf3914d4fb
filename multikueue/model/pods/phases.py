"""How far a pod has got."""

from multikueue.model.objects import Object, dig


def has_ended(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def container_statuses(pod: Object) -> list[Object]:
    """In the order in which they start."""
    fields = ("initContainerStatuses", "containerStatuses")
    return [each for field in fields for each in dig(pod, "status", field) or ()]
