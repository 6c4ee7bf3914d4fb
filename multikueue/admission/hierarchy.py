"""Which queue or cohort hangs under which cohort."""

from collections.abc import Iterator
from itertools import islice

import networkx as nx

from multikueue.admission.queues import Cohort, Queue
from multikueue.admission.reasons import Barred
from multikueue.admission.tree import Node

MOST_LEVELS = 64


class Hierarchy:
    def __init__(self) -> None:
        self.queues: dict[str, Queue] = {}
        self.cohorts: dict[str, Cohort] = {}

    def queue(self, name: str) -> Queue:
        if name not in self.queues:
            self.queues[name] = Queue(name)
        return self.queues[name]

    def cohort(self, name: str) -> Cohort:
        if name not in self.cohorts:
            self.cohorts[name] = Cohort(name)
        return self.cohorts[name]

    def nodes(self) -> Iterator[Node]:
        yield from self.queues.values()
        yield from self.cohorts.values()

    def cycle_with(self, name: str, parent: str) -> list[str] | None:
        """The cycle that giving a cohort this parent would close, from it and back to it."""
        parents = self._parents()
        parents.add_nodes_from((name, parent))
        try:
            return [name, *nx.shortest_path(parents, parent, name)]
        except nx.NetworkXNoPath:
            return None

    def link(self) -> None:
        """Drop the nodes that nothing needs, and compile the rest to trees with their usage."""
        self._prune()
        self._link_cohorts()
        for queue in self.queues.values():
            queue.attach(self.cohorts.get(queue.parent_name or ""))
        for node in self.nodes():
            if node.parent is None:
                node.open_books()
        for queue in self.queues.values():
            queue.charge(queue.tally.reserved_usage)

    def measure_heights(self) -> None:
        """Inactive queues do not count, so this follows the decision on which are."""
        active = (queue for queue in self.queues.values() if queue.inactive is None)
        for start in (*active, *self.cohorts.values()):
            for height, node in enumerate(start.path()):
                node.height = max(node.height, height)

    def _parents(self) -> "nx.DiGraph[str]":
        """An edge leads from each cohort to its parent."""
        cohorts = self.cohorts.values()
        return nx.DiGraph((c.name, c.parent_name) for c in cohorts if c.parent_name)

    def _prune(self) -> None:
        named = dict.fromkeys(node.parent_name for node in self.nodes())
        self.queues = {n: q for n, q in self.queues.items() if q.declared or q.holders}
        self.cohorts = {n: c for n, c in self.cohorts.items() if c.declared or n in named}
        for name in filter(None, named):
            self.cohort(name)

    def _link_cohorts(self) -> None:
        parents = self._parents()
        parents.add_nodes_from(self.cohorts)
        roots = [name for name, cohort in self.cohorts.items() if not cohort.parent_name]
        unreached = dict(self.cohorts)
        for level in islice(nx.bfs_layers(parents.reverse(copy=False), roots), MOST_LEVELS):
            for name in level:
                cohort = unreached.pop(name)
                cohort.attach(self.cohorts.get(cohort.parent_name or ""))
                cohort.broken = None
        for cohort in unreached.values():
            cohort.attach(None)
            cohort.broken = _why_unreached(parents, cohort.name)


def _why_unreached(parents: "nx.DiGraph[str]", name: str) -> Barred:
    try:
        cycle = [edge[0] for edge in nx.find_cycle(parents, name)]
    except nx.NetworkXNoCycle:
        return Barred("CohortTooDeep", f"Cohort {name} is more than {MOST_LEVELS} levels deep")
    return Barred("CohortCycle", f"its cohorts form a cycle: {' -> '.join([*cycle, cycle[0]])}")
