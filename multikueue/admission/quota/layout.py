"""One flavor's nodes, as a tree of its Topology's levels. It follows them one at a time.

The domains of a level are numbered in the order of their label paths. So a number is a tie-break,
and a domain's children are a range of the level below. Numbers shift as leaves come and go, so what
outlasts a placement goes by path.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise

from multikueue.admission.nodes import Node
from multikueue.admission.quota.queues import Flavor
from multikueue.model.kueue.topology_assignments import Domain, Site
from multikueue.model.labels import HOSTNAME


def spot_of(flavor: str, levels: tuple[str, ...], domain: Domain) -> str:
    """The name under which a leaf's room is booked. Flavors share a host, but no wider leaf."""
    return domain[-1] if levels[-1] == HOSTNAME else "/".join((flavor, *domain))


class Layout:
    def __init__(self, flavor: Flavor, levels: tuple[str, ...]) -> None:
        self.flavor = flavor
        self.levels = levels
        self.ends_in_hosts = levels[-1] == HOSTNAME
        self.left_out = defaultdict[str, set[str]](set)
        """The names of the flavor's nodes that take no pods, by what they are "with"."""
        self.path_by_spot: dict[str, Domain] = {}
        self.path_by_node: dict[str, Domain] = {}
        # By leaf:
        self.paths: list[Domain] = []
        self.members: list[list[Node]] = []
        self.is_tainted: list[bool] = []
        self._allocatable: dict[str, list[int]] = {}
        # For each level but the lowest, and each of its domains:
        self._parents: list[list[Domain]] = [[] for _ in levels[1:]]
        self._sizes: list[list[int]] = [[] for _ in levels[1:]]
        self._children: list[list[range]] | None = None

    @property
    def children(self) -> list[list[range]]:
        """For each level but the lowest, and each of its domains."""
        if self._children is None:
            bounds = (pairwise(accumulate(sizes, initial=0)) for sizes in self._sizes)
            self._children = [[range(*each) for each in level] for level in bounds]
        return self._children

    def selects(self, node: Node) -> bool:
        return self.flavor.labels.items() <= node.labels.items()

    def path_of(self, node: Node) -> Domain:
        return tuple(node.labels.get(level, "") for level in self.levels)

    def spot_at(self, leaf: int) -> str:
        return spot_of(self.flavor.name, self.levels, self.paths[leaf])

    def leaf_at(self, path: Domain) -> int:
        return bisect_left(self.paths, path)

    def leaf_of(self, spot: str) -> int | None:
        path = self.path_by_spot.get(spot)
        return None if path is None else self.leaf_at(path)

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

    def add(self, node: Node) -> int | None:
        """For one that it selects. Returns its leaf, unless it takes no pods."""
        if fault := self._fault(node):
            self.left_out[fault].add(node.name)
            return None
        spot = spot_of(self.flavor.name, self.levels, own := self.path_of(node))
        path = self.path_by_node[node.name] = self.path_by_spot.get(spot, own)
        leaf = self.leaf_at(path)
        if spot not in self.path_by_spot:
            self.path_by_spot[spot] = path
            self.paths.insert(leaf, path)
            self.members.insert(leaf, [])
            self.is_tainted.insert(leaf, bool(node.taints))
            for column in self._allocatable.values():
                column.insert(leaf, 0)
            self._count_child(path, 1)
        self.members[leaf].append(node)
        self._count_room(leaf, node, 1)
        return leaf

    def remove(self, node: Node) -> None:
        """As it was added."""
        if fault := self._fault(node):
            self.left_out[fault].remove(node.name)
            if not self.left_out[fault]:
                del self.left_out[fault]
            return
        leaf = self.leaf_at(path := self.path_by_node.pop(node.name))
        self.members[leaf].remove(node)
        self._count_room(leaf, node, -1)
        if not self.members[leaf]:
            del self.path_by_spot[self.spot_at(leaf)]
            del self.paths[leaf], self.members[leaf], self.is_tainted[leaf]
            for column in self._allocatable.values():
                del column[leaf]
            self._count_child(path, -1)

    def _count_room(self, leaf: int, node: Node, sign: int) -> None:
        for resource, column in self._allocatable.items():
            column[leaf] += sign * node.allocatable.get(resource, 0)

    def _count_child(self, child: Domain, sign: int) -> None:
        """A domain comes with its first child, and goes with its last."""
        self._children = None
        if not (path := child[:-1]):
            return
        paths, sizes = self._parents[len(path) - 1], self._sizes[len(path) - 1]
        at = bisect_left(paths, path)
        if paths[at : at + 1] != [path]:
            paths.insert(at, path)
            sizes.insert(at, 0)
            self._count_child(path, 1)
        sizes[at] += sign
        if not sizes[at]:
            del paths[at], sizes[at]
            self._count_child(path, -1)

    def _fault(self, node: Node) -> str | None:
        if missing := [level for level in self.levels if level not in node.labels]:
            return f"no label {' or '.join(missing)}"
        if not node.is_ready:
            return "no Ready condition"
        return "a cordon" if node.is_cordoned else None
