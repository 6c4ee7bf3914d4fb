"""How many pods of a kind each leaf of a layout could still take."""

from collections.abc import Iterable
from itertools import compress

from multikueue.admission.nodes import why_closed
from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.terrain import Footprint, Terrain
from multikueue.model.pods.pod_sets import PodSet

Needs = tuple[tuple[str, int], ...]


def needs_of(pod_set: PodSet) -> Needs:
    return *((resource, x) for resource, x in pod_set.requests if x), ("pods", 1)


class Vacancy:
    """A scratch copy of the free room. A charge recounts only the leaves that it touches."""

    def __init__(
        self, terrain: Terrain, layout: Layout, pod_sets: Iterable[PodSet], *, idle: bool = False
    ) -> None:
        self.layout = layout
        self._needs = {pod_set: needs_of(pod_set) for pod_set in pod_sets}
        resources = {resource for needs in self._needs.values() for resource, _ in needs}
        self._free = {each: terrain.free(layout, each, idle=idle) for each in resources}
        self.closed = {pod_set: _closed_leaves(layout, pod_set) for pod_set in self._needs}
        """For each pod set, the leaves that it may not use, with why."""
        self.counts = {pod_set: self._count(pod_set) for pod_set in self._needs}

    def charge(self, usage: Footprint, sign: int = 1) -> None:
        touched = set()
        for (spot, resource), amount in usage.items():
            leaf = self.layout.leaf_of(spot)
            if leaf is not None and resource in self._free:
                self._free[resource][leaf] -= sign * amount
                touched.add(leaf)
        for pod_set, counts in self.counts.items():
            for leaf in touched.difference(self.closed[pod_set]):
                fitting = (self._free[each][leaf] // x for each, x in self._needs[pod_set])
                counts[leaf] = max(0, min(fitting))

    def counts_beside(self, leader: PodSet, workers: PodSet) -> list[int | None]:
        """The workers that each leaf could take as well as the leader. None if not even that.

        As in Kueue, it is the workers' selectors and tolerations that count for both.
        """
        free, taken = self._free, dict(self._needs[leader])
        counts = self._count(workers, taken)
        return [
            None
            if leaf in self.closed[workers] or any(free[r][leaf] < x for r, x in taken.items())
            else count
            for leaf, count in enumerate(counts)
        ]

    def _count(self, pod_set: PodSet, taken: dict[str, int] | None = None) -> list[int]:
        columns = []
        for resource, each in self._needs[pod_set]:
            less = taken.get(resource, 0) if taken else 0
            columns.append([(x - less) // each if x > less else 0 for x in self._free[resource]])
        counts = list(map(min, zip(*columns, strict=True)))
        for leaf in self.closed[pod_set]:
            counts[leaf] = 0
        return counts


def _closed_leaves(layout: Layout, pod_set: PodSet) -> dict[int, str]:
    """In a leaf of several nodes, it is for the scheduler to choose among them."""
    if not layout.ends_in_hosts:
        return {}
    tolerations = pod_set.tolerations + layout.flavor.tolerations
    selects, leaves = pod_set.node_selector or pod_set.affinity, range(len(layout.paths))
    return {
        leaf: why
        for leaf in (leaves if selects else compress(leaves, layout.is_tainted))
        if (why := why_closed(layout.members[leaf][0], pod_set, tolerations))
    }
