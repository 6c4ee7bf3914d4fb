"""What one worker would answer, by the admission engine over its mirror. It is only a hint."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.feasibility import why_never
from multikueue.admission.graph import QuotaGraph
from multikueue.admission.needs import Need, Veto
from multikueue.admission.nomination import nominate
from multikueue.admission.queues import Flavor, Queue
from multikueue.admission.reasons import Barred, Reason, Remark, Vetoed, describe
from multikueue.dispatch.copies import Pin
from multikueue.dispatch.flavors import corresponds, pin_to, why_no_node, why_unwanted
from multikueue.dispatch.jobs import wishes_of
from multikueue.dispatch.mirror import Mirror
from multikueue.model.accelerators import wants_accelerator
from multikueue.model.pods import PodSet

Chargeable = Callable[[PodSet, str, int], Iterable[Flavor] | None]
"""The global flavors that an amount of a pod set's resource may go to. None if it is not charged."""

_SHAPES_REMEMBERED = 4096


class Offer(NamedTuple):
    """A worker is expected to admit a job like this."""

    mirror: Mirror
    shape: Shape
    assignment: Assignment
    victims: int


class OnCluster(Reason, frozen=True):
    cluster: str
    reasons: tuple[Reason, ...]

    def __str__(self) -> str:
        return f"cluster {self.cluster}: {self.detail}"

    @property
    def detail(self) -> str:
        return describe([r for r in self.reasons if not isinstance(r, Vetoed)] or self.reasons)


def any_flavor_of(graph: QuotaGraph, queue: Queue) -> Chargeable:
    """Those that could hold it, were nothing running."""

    def chargeable(pod_set: PodSet, resource: str, amount: int) -> Iterable[Flavor] | None:
        if resource not in queue.flavors_for:
            return None
        least = amount * (pod_set.min_count or pod_set.count) // max(pod_set.count, 1)
        need = Need((pod_set,), {}, queue.flavors_for[resource])
        return [
            flavor
            for flavor in map(graph.catalog.flavors.__getitem__, need.flavors)
            if least <= queue.account((flavor.name, resource)).potential()
            and not need.why_not(flavor, None)
        ]

    return chargeable


def flavors_of(graph: QuotaGraph, assignment: Assignment) -> Chargeable:
    chosen = {
        (pod_set.name, resource): (graph.catalog.flavors[name],)
        for pod_set in assignment.pod_sets
        for resource, name in pod_set.flavors.items()
    }
    return lambda pod_set, resource, _: chosen.get((pod_set.name, resource))


def why_never_on(mirror: Mirror, shape: Shape, chargeable: Chargeable) -> tuple[Reason, ...]:
    if (known := mirror.never.get(shape)) is None:
        if len(mirror.never) >= _SHAPES_REMEMBERED:
            mirror.never.clear()
        known = mirror.never[shape] = _why_never_on(mirror.graph, shape, chargeable)
    return known


def predict(
    mirror: Mirror, shape: Shape, chargeable: Chargeable, *, preempt: bool
) -> Offer | tuple[Reason, ...]:
    """For a shape that `why_never_on` has let pass."""
    wishes = wishes_of(shape)
    priority = mirror.graph.priorities.resolve(wishes.workload_class, wishes.pod_classes)
    assert not isinstance(priority, Barred)
    there = replace(shape, priority=priority.value)
    found = nominate(mirror.graph, there, veto=_veto(shape, chargeable), preempt=preempt)
    holders = [victim.holder for victim in found.victims]
    victims = sum(not (each.evicted or each.key in mirror.leaving) for each in holders)
    if found.assignment.fits or victims:
        return Offer(mirror, there, found.assignment, victims)
    return found.assignment.reasons


def pins_for(offer: Offer, chargeable: Chargeable) -> dict[str, Pin]:
    """Only where the worker could choose what the hub cannot charge, or the job did not ask for."""
    graph, veto = offer.mirror.graph, _veto(offer.shape, chargeable)
    queue, pins = graph.route(offer.shape.local_queue), dict[str, Pin]()
    assert isinstance(queue, Queue)
    for pod_set, assigned in zip(offer.shape.pod_sets, offer.assignment.pod_sets, strict=True):
        for name in dict.fromkeys(assigned.flavors.values()):
            amounts = {r: assigned.usage[r] for r, f in assigned.flavors.items() if f == name}
            group = queue.flavors_for[next(iter(amounts))]
            rivals = [graph.catalog.flavors[other] for other in group if other != name]
            asked = wishes_of(offer.shape).accelerators and wants_accelerator(amounts)
            if asked or any(veto(pod_set, amounts, rival) for rival in rivals):
                pin = pins.setdefault(pod_set.name, Pin({}, set()))
                pin_to(graph.catalog.flavors[name], rivals, pin)
    return pins


def sized(pod_sets: Sequence[PodSet], assignment: Assignment) -> tuple[PodSet, ...]:
    return tuple(
        pod_set if pod_set.count == assigned.count else replace(pod_set, count=assigned.count)
        for pod_set, assigned in zip(pod_sets, assignment.pod_sets, strict=True)
    )


def _why_never_on(graph: QuotaGraph, shape: Shape, chargeable: Chargeable) -> tuple[Reason, ...]:
    wishes = wishes_of(shape)
    classes = [(wishes.workload_class, ()), *((None, (name,)) for name in wishes.pod_classes)]
    for workload_class, pod_classes in classes:
        if isinstance(missing := graph.priorities.resolve(workload_class, pod_classes), Barred):
            return (missing,)
    for pod_set in shape.pod_sets:
        if mismatch := why_no_node(pod_set, graph):
            return (Remark(mismatch),)
    return why_never(graph, shape, veto=_veto(shape, chargeable))


def _veto(shape: Shape, chargeable: Chargeable) -> Veto:
    wanted = wishes_of(shape).accelerators

    def veto(pod_set: PodSet, amounts: Mapping[str, int], theirs: Flavor) -> str | None:
        for resource, amount in amounts.items():
            ours = chargeable(pod_set, resource, amount)
            if ours is not None and not any(corresponds(f, theirs, amounts) for f in ours):
                return f"it matches no flavor in which the hub's queue has that much {resource}"
        return why_unwanted(wanted, pod_set, amounts, theirs)

    return veto
