"""One flavor's nodes, as a tree of its Topology's levels.

The domains of a level are numbered in the order of their label paths. So a number is a tie-break,
and a domain's children are a range of the level below.
"""

from collections.abc import Iterable
from itertools import groupby

from multikueue.admission.queues import Flavor
from multikueue.admission.topology.nodes import Node
from multikueue.model.kueue.topology_assignments import Domain, Site
from multikueue.model.labels import HOSTNAME


def spot_of(flavor: str, levels: tuple[str, ...], domain: Domain) -> str:
    """The name under which a leaf's room is booked. Flavors share a host, but no wider leaf."""
    return domain[-1] if levels[-1] == HOSTNAME else "/".join((flavor, *domain))


class Layout:
    def __init__(self, flavor: Flavor, levels: tuple[str, ...], nodes: Iterable[Node]) -> None:
        self.flavor = flavor
        self.levels = levels
        self.ends_in_hosts = levels[-1] == HOSTNAME
        self.left_out: dict[str, list[str]] = {}
        """The names of the flavor's nodes that take no pods, by what they are "with"."""
        members: dict[str, list[Node]] = {}
        leaves = []
        for node in filter(self.selects, nodes):
            if fault := self._fault(node):
                self.left_out.setdefault(fault, []).append(node.name)
            elif (spot := spot_of(flavor.name, levels, path := self.path_of(node))) in members:
                members[spot].append(node)
            else:
                members[spot] = [node]
                leaves.append((path, spot))
        leaves.sort()
        self.paths = [path for path, _ in leaves]
        self.members = [members[spot] for _, spot in leaves]
        self.leaf_by_spot = {spot: leaf for leaf, (_, spot) in enumerate(leaves)}
        self.leaf_by_node = {n.name: leaf for leaf, ns in enumerate(self.members) for n in ns}
        self.tainted = [leaf for leaf, nodes in enumerate(self.members) if nodes[0].taints]
        self.children = _children(self.paths, len(levels))
        """For each level but the lowest, and each of its domains."""
        self._allocatable: dict[str, list[int]] = {}

    def selects(self, node: Node) -> bool:
        return self.flavor.labels.items() <= node.labels.items()

    def path_of(self, node: Node) -> Domain:
        return tuple(node.labels.get(level, "") for level in self.levels)

    def allocatable(self, resource: str) -> list[int]:
        """By leaf."""
        if resource not in self._allocatable:
            self._allocatable[resource] = [
                sum(node.allocatable.get(resource, 0) for node in nodes) for nodes in self.members
            ]
        return self._allocatable[resource]

    def site(self, pods: Iterable[tuple[Domain, int]]) -> Site:
        """From whole label paths."""
        start = -1 if self.ends_in_hosts else 0
        return Site(self.levels[start:], tuple((path[start:], n) for path, n in sorted(pods) if n))

    def _fault(self, node: Node) -> str | None:
        if missing := [level for level in self.levels if level not in node.labels]:
            return f"no label {' or '.join(missing)}"
        if not node.is_ready:
            return "no Ready condition"
        return "a cordon" if node.is_cordoned else None


def _children(paths: list[Domain], depth: int) -> list[list[range]]:
    levels: list[list[range]] = []
    for _ in range(depth - 1):
        spans, parents, start = [], [], 0
        for parent, siblings in groupby(path[:-1] for path in paths):
            spans.append(range(start, start := start + len(list(siblings))))
            parents.append(parent)
        levels.insert(0, spans)
        paths = parents
    return levels
