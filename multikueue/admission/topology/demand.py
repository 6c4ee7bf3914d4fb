"""A request in terms of one Topology's levels, and which flavors can serve a request at all."""

from collections.abc import Container, Iterable
from itertools import pairwise
from typing import NamedTuple

from multikueue.admission.quota.queues import Queue
from multikueue.model.kueue.topology_requests import Locality, Mode
from multikueue.model.pods.pod_sets import PodSet


class Demand(NamedTuple):
    """Levels are numbered from the widest."""

    mode: Mode
    level: int
    """Where the search for room starts."""
    slice_level: int
    sizes: tuple[int, ...]
    """By level: the multiple in which its domains get pods."""


def demand_of(locality: Locality, levels: tuple[str, ...]) -> Demand:
    """For a request in which `why_unusable` finds no fault."""
    lowest = len(levels) - 1
    layers = [(levels.index(level), size) for level, size in locality.layers]
    sizes = tuple(next((n for at, n in layers if at >= level), 1) for level in range(len(levels)))
    start = levels.index(locality.level) if locality.level else 0 if layers else lowest
    return Demand(locality.mode, start, layers[0][0] if layers else lowest, sizes)


def involves_topology(queue: Queue, pod_sets: Iterable[PodSet]) -> bool:
    return queue.heeds_topology and bool(queue.levels or any(p.locality for p in pod_sets))


def why_unsuited(
    queue: Queue, pod_set: PodSet, resources: Container[str], flavor: str
) -> str | None:
    """Why topology keeps the pod set from having these resources in this flavor."""
    levels = queue.levels.get(flavor)
    if pod_set.locality is None:
        if levels and not queue.implies_topology:
            return "it is only for pods that ask for a topology"
        return None
    if levels:
        return why_unusable(pod_set.locality, levels)
    if any(resource in resources for resource, _ in pod_set.requests):
        return "it has no topologyName, and the pods ask for a topology"
    return None


def why_unusable(locality: Locality, levels: tuple[str, ...]) -> str | None:
    if unknown := [level for level in locality.levels if level not in levels]:
        return f"its Topology has no level {unknown[0]}, only {', '.join(levels)}"
    if locality.level and locality.layers:
        outermost = locality.layers[0].level
        if levels.index(outermost) < levels.index(locality.level):
            return f"the slices' level {outermost} is wider than the pods' level {locality.level}"
    for outer, inner in pairwise(locality.layers):
        if levels.index(inner.level) <= levels.index(outer.level):
            return f"the inner slices' level {inner.level} is not narrower than {outer.level}"
        if outer.size % inner.size:
            return f"slices of {outer.size} pods cannot be cut into slices of {inner.size}"
    return None
