"""What is taken on the nodes, kept in the order of each layout's leaves."""

from collections import defaultdict
from collections.abc import Callable, Mapping

from multikueue.admission.quota.layout import Layout
from multikueue.admission.quota.tree import Usage
from multikueue.model.kueue.topology_assignments import Domain


class LeafUsage:
    """Amounts by place and resource, and the same by leaf for the layouts that were asked about."""

    def __init__(self, paths_of: Callable[[Layout], Mapping[str, Domain]]) -> None:
        self._paths_of = paths_of
        self._amounts: defaultdict[str, dict[str, int]] = defaultdict(dict)  # by resource
        self._columns: defaultdict[Layout, dict[str, list[int]]] = defaultdict(dict)

    def charge(self, usage: Usage, sign: int = 1) -> None:
        for (place, resource), amount in usage.items():
            places = self._amounts[resource]
            if total := places.pop(place, 0) + sign * amount:
                places[place] = total
            for layout, columns in self._columns.items():
                if resource in columns and (path := self._paths_of(layout).get(place)):
                    columns[resource][layout.leaf_at(path)] += sign * amount

    def column(self, layout: Layout, resource: str) -> list[int]:
        if (column := self._columns[layout].get(resource)) is None:
            column = self._columns[layout][resource] = [0] * len(layout.paths)
            paths = self._paths_of(layout)
            for place, amount in self._amounts[resource].items():
                if path := paths.get(place):
                    column[layout.leaf_at(path)] += amount
        return column

    def count(self, layout: Layout, leaf: int, place: str, sign: int) -> None:
        """The place has become part of the leaf, or ceases to be."""
        for resource, column in self._columns[layout].items():
            column[leaf] += sign * self._amounts[resource].get(place, 0)

    def insert(self, layout: Layout, leaf: int) -> None:
        for column in self._columns[layout].values():
            column.insert(leaf, 0)

    def delete(self, layout: Layout, leaf: int) -> None:
        for column in self._columns[layout].values():
            del column[leaf]

    def forget(self, layout: Layout) -> None:
        self._columns.pop(layout, None)
