"""Koordinator's names for lent CPU and memory, and what a pod that has them first asked for."""

from msgspec.structs import replace

from multikueue.model.objects import Object
from multikueue.model.pods.requests import Container, PodResources, Resources
from multikueue.model.quantity import format_amount, to_amount

LENT = ("cpu", "memory")
NOTHING = "0"
"""What a borrower asks of the plain resources."""


def lent_name(tier: str, resource: str) -> str:
    """It holds an amount as a plain number, so CPU is in millicores."""
    return f"kubernetes.io/{tier}-{resource}"


def in_plain_names(pod: PodResources, tier: str) -> PodResources | None:
    """As quota counts it. None if it asks for nothing of that tier."""

    def plain(container: Container) -> Container:
        return replace(container, resources=_in_plain_names(container.resources, tier))

    found = PodResources(
        [plain(each) for each in pod.containers],
        pod.init_containers and [plain(each) for each in pod.init_containers],
        _in_plain_names(pod.resources, tier),
        pod.overhead,
    )
    is_same = (found.containers, found.init_containers) == (pod.containers, pod.init_containers)
    return None if is_same else found


def _in_plain_names(resources: Resources | None, tier: str) -> Resources | None:
    def plain(quantities: Object | None) -> Object | None:
        found = dict(quantities or {})
        for name in (each for each in LENT if found.get(each, NOTHING) == NOTHING):
            found.pop(name, None)
            if (lent := lent_name(tier, name)) in found:
                found[name] = format_amount(name, to_amount(lent, found.pop(lent), lent))
        return quantities and found

    return resources and Resources(plain(resources.requests), plain(resources.limits))
