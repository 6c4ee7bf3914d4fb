"""A cluster's nodes, and what is taken on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from operator import sub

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
    """Amounts by place and resource, and the same by leaf for the layouts that were asked about."""

    def __init__(self, leaves_of: Callable[[Layout], Mapping[str, int]]) -> None:
        self._leaves_of = leaves_of
        self._amounts: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by resource
        self._columns: defaultdict[str, dict[Layout, list[int]]] = defaultdict(dict)

    def charge(self, usage: Usage, sign: int = 1) -> None:
        for (place, resource), amount in usage.items():
            places = self._amounts[resource]
            if total := places.pop(place, 0) + sign * amount:
                places[place] = total
            for layout, column in self._columns[resource].items():
                if (leaf := self._leaves_of(layout).get(place)) is not None:
                    column[leaf] += sign * amount

    def column(self, layout: Layout, resource: str) -> list[int]:
        if (column := self._columns[resource].get(layout)) is None:
            column = self._columns[resource][layout] = [0] * len(layout.paths)
            amounts = self._amounts[resource]
            for place, leaf in self._leaves_of(layout).items():
                column[leaf] += amounts.get(place, 0)
        return column

    def forget(self, layout: Layout) -> None:
        for columns in self._columns.values():
            columns.pop(layout, None)


class Terrain:
    def __init__(self) -> None:
        self.booked = Tab(lambda layout: layout.leaf_by_spot)
        """By spot: the footprints of the workloads that hold quota, whether or not pods run."""
        self.occupied = Tab(lambda layout: layout.leaf_by_node)
        """By node: the pods that were bound with no topology assignment."""
        self.obstacle: str | None = None
        """Why the nodes are not known, if they are not."""
        self.hosts: dict[str, Node] = {}
        self._nodes: dict[str, Node] = {}
        self._namesakes = defaultdict[str, dict[str, Node]](dict)
        """By host and name. A machine that joins again under a new name keeps its host name."""
        self._layouts: dict[str, Layout] = {}

    def put_node(self, name: str, node: Node | None) -> list[str] | None:
        """Returns the hosts that this concerns, or None if nothing changed that matters here."""
        old = self._nodes.get(name)
        if old == node:
            return None
        versions = [each for each in (old, node) if each]
        self._forget(
            [layout for layout in self._layouts.values() if any(map(layout.selects, versions))]
        )
        if old and old.host:
            del self._namesakes[old.host][name]
        if node is None:
            del self._nodes[name]
        else:
            self._nodes[name] = node
            if node.host:
                self._namesakes[node.host][name] = node
        hosts = [each.host for each in versions if each.host]
        for host in set(hosts):
            if namesakes := self._namesakes[host]:
                self.hosts[host] = max(namesakes.values(), key=lambda each: each.is_ready)
            else:
                del self.hosts[host], self._namesakes[host]
        return hosts

    def layout(self, flavor: Flavor, levels: tuple[str, ...]) -> Layout:
        known = self._layouts.get(flavor.name)
        if known and (known.flavor, known.levels) != (flavor, levels):
            self._forget([known])
        if flavor.name not in self._layouts:
            self._layouts[flavor.name] = Layout(flavor, levels, self._nodes.values())
        return self._layouts[flavor.name]

    def free(self, layout: Layout, resource: str, *, idle: bool) -> list[int]:
        """By leaf. If `idle`, as if no workload had a topology assignment."""
        free = map(sub, layout.allocatable(resource), self.occupied.column(layout, resource))
        return list(free if idle else map(sub, free, self.booked.column(layout, resource)))

    def has_room(self, layout: Layout, footprint: Footprint) -> bool:
        """On those of its spots that are the layout's."""
        for (spot, resource), amount in footprint.items():
            if (leaf := layout.leaf_by_spot.get(spot)) is not None:
                taken = (tab.column(layout, resource)[leaf] for tab in (self.occupied, self.booked))
                if sum(taken) + amount > layout.allocatable(resource)[leaf]:
                    return False
        return True

    def _forget(self, layouts: list[Layout]) -> None:
        for layout in layouts:
            del self._layouts[layout.flavor.name]
            self.booked.forget(layout)
            self.occupied.forget(layout)
