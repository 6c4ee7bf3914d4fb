"""Which queue or cohort hangs under which cohort."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import networkx as nx

from multikueue.admission.quota.queues import Cohort, Queue
from multikueue.admission.quota.tree import Node
from multikueue.admission.reasons import Barred

MOST_LEVELS = 64


class Hierarchy:
    def __init__(self) -> None:
        self.queues: dict[str, Queue] = {}
        self.cohorts: dict[str, Cohort] = {}
        self._up: nx.DiGraph[str] = nx.DiGraph()  # from each cohort to the parent that it names
        self._down = self._up.reverse(copy=False)
        self._new: list[Cohort] = []  # since the last link

    def queue(self, name: str) -> Queue:
        if name not in self.queues:
            self.queues[name] = Queue(name)
        return self.queues[name]

    def cohort(self, name: str) -> Cohort:
        if name not in self.cohorts:
            self.cohorts[name] = Cohort(name)
            self._up.add_node(name)
            self._new.append(self.cohorts[name])
        return self.cohorts[name]

    def nodes(self) -> Iterator[Node]:
        yield from self.queues.values()
        yield from self.cohorts.values()

    def note_parent(self, cohort: Cohort) -> None:
        """After it was configured. It stays where it hangs until it is next linked."""
        self._up.remove_edges_from(list(self._up.out_edges(cohort.name)))
        if cohort.parent_name:
            self._up.add_edge(cohort.name, self.cohort(cohort.parent_name).name)

    def cycle_with(self, name: str, parent: str) -> list[str] | None:
        """The cycle that giving a cohort this parent would close, from it and back to it."""
        above = list(nx.dfs_preorder_nodes(self._up, parent)) if parent in self._up else [parent]
        return [name, *above[: above.index(name) + 1]] if name in above else None

    def cohorts_from(self, tops: Iterable[Node]) -> list[Cohort]:
        """Those of them that are cohorts, and all the cohorts that belong under those."""
        found: dict[str, None] = {}
        for top in tops:
            if self.cohorts.get(top.name) is top and top.name not in found:
                found |= dict.fromkeys(nx.dfs_preorder_nodes(self._down, top.name))
        return [self.cohorts[name] for name in found]

    def link(self, queues: Collection[Queue], cohorts: Collection[Cohort]) -> list[Cohort]:
        """Hang these where they now belong, with their usage. Give all that is under the cohorts.

        Returns the cohorts of each tree that has changed.
        """
        nodes = *queues, *sorted(cohorts, key=lambda each: -len(list(each.path())))
        concerned = [node.root for node in nodes]
        for node in nodes:
            node.detach()
        self._link_cohorts(cohorts)
        for queue in queues:
            queue.attach(self.cohort(queue.parent_name) if queue.parent_name else None)
            queue.charge(queue.tally.reserved_usage)
        changed = self.cohorts_from(node.root for node in (*concerned, *nodes, *self._new))
        self._new = []
        for cohort in changed:
            cohort.forget_shares()
        return changed

    def drop_unused(self, queues: Iterable[Queue], cohorts: Iterable[Cohort]) -> list[Node]:
        """Returns those of them that nothing needs."""
        idle = [self.queues.pop(x.name) for x in queues if not (x.declared or x.holders)]
        empty = [self.cohorts.pop(x.name) for x in cohorts if not (x.declared or x.children)]
        self._up.remove_nodes_from(each.name for each in empty)
        return [*idle, *empty]

    def _link_cohorts(self, cohorts: Iterable[Cohort]) -> None:
        paths = {
            each: list(islice(nx.dfs_preorder_nodes(self._up, each.name), MOST_LEVELS))
            for each in cohorts
        }
        for cohort, path in sorted(paths.items(), key=lambda each: len(each[1])):
            is_rooted = not self.cohorts[path[-1]].parent_name
            cohort.attach(self.cohorts.get(cohort.parent_name or "") if is_rooted else None)
            cohort.broken = None if is_rooted else _why_unreached(self._up, cohort.name)


def measure_heights(cohorts: Collection[Cohort]) -> None:
    """Of whole trees. Inactive queues do not count, so this follows the decision on which are."""
    for cohort in cohorts:
        cohort.height = 0
    for cohort in cohorts:
        has_queues = any(isinstance(x, Queue) and x.inactive is None for x in cohort.children)
        for height, node in enumerate(cohort.path(), int(has_queues)):
            node.height = max(node.height, height)


def _why_unreached(parents: "nx.DiGraph[str]", name: str) -> Barred:
    try:
        cycle = [edge[0] for edge in nx.find_cycle(parents, name)]
    except nx.NetworkXNoCycle:
        return Barred("CohortTooDeep", f"Cohort {name} is more than {MOST_LEVELS} levels deep")
    return Barred("CohortCycle", f"its cohorts form a cycle: {' -> '.join([*cycle, cycle[0]])}")
