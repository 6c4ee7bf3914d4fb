"""How far a pod has got."""

from multikueue.model.objects import Object, dig


def has_ended(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")
