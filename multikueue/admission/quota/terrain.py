"""A cluster's nodes, and what is taken on them."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from operator import sub

from multikueue.admission.nodes import Node
from multikueue.admission.quota.layout import Layout, spot_of
from multikueue.admission.quota.leaf_usage import LeafUsage
from multikueue.admission.quota.queues import Flavor
from multikueue.admission.quota.tree import Pair, Usage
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


class Terrain:
    def __init__(self) -> None:
        self.booked = LeafUsage(lambda layout: layout.path_by_spot)
        """By spot: the footprints of the workloads that hold quota, whether or not pods run."""
        self.occupied = LeafUsage(lambda layout: layout.path_by_node)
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
        hosts = [each.host for each in (old, node) if each and each.host]
        # The first of a host's nodes says where it is, so they all leave and join again in order.
        others = [n for host in set(hosts) for n in self._namesakes[host].values() if n is not old]
        for layout in self._layouts.values():
            for each in filter(layout.selects, [*others, old] if old else others):
                self._leave(layout, each)
            self._join(layout, [*others, node] if node else others)
        if old and old.host:
            del self._namesakes[old.host][name]
        if node is None:
            del self._nodes[name]
        else:
            self._nodes[name] = node
            if node.host:
                self._namesakes[node.host][name] = node
        for host in set(hosts):
            if namesakes := self._namesakes[host]:
                self.hosts[host] = max(namesakes.values(), key=lambda each: each.is_ready)
            else:
                del self.hosts[host], self._namesakes[host]
        return hosts

    def layout(self, flavor: Flavor, levels: tuple[str, ...]) -> Layout:
        known = self._layouts.get(flavor.name)
        if known and (known.flavor, known.levels) != (flavor, levels):
            self._forget(flavor.name)
        if flavor.name not in self._layouts:
            self._layouts[flavor.name] = Layout(flavor, levels)
            self._join(self._layouts[flavor.name], self._nodes.values())
        return self._layouts[flavor.name]

    def keep_only(self, flavors: Container[str]) -> None:
        """The layout of any other is no longer kept up to date."""
        for name in [each for each in self._layouts if each not in flavors]:
            self._forget(name)

    def free(self, layout: Layout, resource: str, *, idle: bool) -> list[int]:
        """By leaf. If `idle`, as if no workload had a topology assignment."""
        free = map(sub, layout.allocatable(resource), self.occupied.column(layout, resource))
        return list(free if idle else map(sub, free, self.booked.column(layout, resource)))

    def has_room(self, layout: Layout, footprint: Footprint) -> bool:
        """On those of its spots that are the layout's."""
        for (spot, resource), amount in footprint.items():
            if (leaf := layout.leaf_of(spot)) is not None:
                taken = (tab.column(layout, resource)[leaf] for tab in (self.occupied, self.booked))
                if sum(taken) + amount > layout.allocatable(resource)[leaf]:
                    return False
        return True

    def _join(self, layout: Layout, nodes: Iterable[Node]) -> None:
        for node in sorted(
            filter(layout.selects, nodes), key=lambda n: (layout.path_of(n), n.name)
        ):
            if (leaf := layout.add(node)) is None:
                continue
            if len(layout.members[leaf]) == 1:
                self.occupied.insert(layout, leaf)
                self.booked.insert(layout, leaf)
                self.booked.count(layout, leaf, layout.spot_at(leaf), 1)
            self.occupied.count(layout, leaf, node.name, 1)

    def _leave(self, layout: Layout, node: Node) -> None:
        if path := layout.path_by_node.get(node.name):
            self.occupied.count(layout, leaf := layout.leaf_at(path), node.name, -1)
            if len(layout.members[leaf]) == 1:
                self.occupied.delete(layout, leaf)
                self.booked.delete(layout, leaf)
        layout.remove(node)

    def _forget(self, flavor: str) -> None:
        layout = self._layouts.pop(flavor)
        self.booked.forget(layout)
        self.occupied.forget(layout)
