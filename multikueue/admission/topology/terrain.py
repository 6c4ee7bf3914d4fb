"""A cluster's nodes, and what is taken on them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from multikueue.admission.queues import Flavor
from multikueue.admission.topology.layout import Layout, spot_of
from multikueue.admission.topology.nodes import Node
from multikueue.admission.tree import Pair, Usage
from multikueue.model.kueue.topology_assignments import Site

Footprint = Usage
"""Amounts by spot (see `spot_of`) and resource."""


def footprint_of(site: Site, flavors: Iterable[str], per_pod: Mapping[str, int]) -> dict[Pair, int]:
    each = {resource: x for resource, x in per_pod.items() if x} | {"pods": 1}
    return {
        (spot_of(flavor, site.levels, domain), resource): amount * count
        for flavor in set(flavors)
        for domain, count in site.pods
        for resource, amount in each.items()
    }


class Tab:
    """Amounts by resource and then by place. What comes to nothing is dropped."""

    def __init__(self) -> None:
        self.amounts: defaultdict[str, dict[str, int]] = defaultdict(dict)

    def charge(self, usage: Usage, sign: int = 1) -> None:
        for (place, resource), amount in usage.items():
            places = self.amounts[resource]
            if total := places.pop(place, 0) + sign * amount:
                places[place] = total


class Terrain:
    def __init__(self) -> None:
        self.booked = Tab()
        """By spot: the footprints of the workloads that hold quota, whether or not pods run."""
        self.occupied = Tab()
        """By node: the pods that were bound with no topology assignment."""
        self.obstacle: str | None = None
        """Why the nodes are not known, if they are not."""
        self.hosts: dict[str, Node] = {}
        self._nodes: dict[str, Node] = {}
        self._layouts: dict[str, Layout] = {}

    def put_node(self, name: str, node: Node | None) -> list[str] | None:
        """Returns the hosts that this concerns, or None if nothing changed that matters here."""
        old = self._nodes.get(name)
        if old == node:
            return None
        self._layouts.clear()
        if old and old.host and self.hosts.get(old.host) is old:
            del self.hosts[old.host]
        if node is None:
            del self._nodes[name]
        else:
            self._nodes[name] = node
            if node.host:
                self.hosts[node.host] = node
        return [each.host for each in (old, node) if each and each.host]

    def layout(self, flavor: Flavor, levels: tuple[str, ...]) -> Layout:
        known = self._layouts.get(flavor.name)
        if known is None or (known.flavor, known.levels) != (flavor, levels):
            known = self._layouts[flavor.name] = Layout(flavor, levels, self._nodes.values())
        return known

    def free(self, layout: Layout, resource: str, *, idle: bool) -> list[int]:
        """By leaf. If `idle`, as if no workload had a topology assignment."""
        column = list(layout.allocatable(resource))
        _take(column, layout.leaf_by_node, self.occupied.amounts[resource])
        if not idle:
            _take(column, layout.leaf_by_spot, self.booked.amounts[resource])
        return column

    def has_room(self, layout: Layout, footprint: Footprint) -> bool:
        """On those of its spots that are the layout's."""
        for (spot, resource), amount in footprint.items():
            if (leaf := layout.leaf_by_spot.get(spot)) is not None:
                occupied = self.occupied.amounts[resource]
                taken = sum(occupied.get(node.name, 0) for node in layout.members[leaf])
                taken += self.booked.amounts[resource].get(spot, 0)
                if taken + amount > layout.allocatable(resource)[leaf]:
                    return False
        return True


def _take(column: list[int], leaves: dict[str, int], amounts: dict[str, int]) -> None:
    for place in amounts.keys() & leaves.keys():
        column[leaves[place]] -= amounts[place]
