"""Which queue or cohort hangs under which cohort."""

from collections.abc import Collection, Iterator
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

    def link(self, queues: Collection[Queue], *, cohorts_too: bool) -> list[Node]:
        """Hang these where they now belong, with their usage. With the cohorts, give all queues.

        Returns the nodes that were dropped, since nothing needs them.
        """
        for queue in queues:
            queue.detach()
        if cohorts_too:
            self._link_cohorts()
        dropped: list[Node] = []
        for queue in queues:
            queue.attach(self.cohort(queue.parent_name) if queue.parent_name else None)
            queue.charge(queue.tally.reserved_usage)
            if not (queue.declared or queue.holders):
                dropped.append(self.queues.pop(queue.name))
        for cohort in list(self.cohorts.values()):
            cohort.forget_shares()
            if not (cohort.declared or cohort.children):
                dropped.append(self.cohorts.pop(cohort.name))
        return dropped

    def measure_heights(self) -> None:
        """Inactive queues do not count, so this follows the decision on which are."""
        for cohort in self.cohorts.values():
            cohort.height = 0
        for cohort in self.cohorts.values():
            has_queues = any(isinstance(x, Queue) and x.inactive is None for x in cohort.children)
            for height, node in enumerate(cohort.path(), int(has_queues)):
                node.height = max(node.height, height)

    def _parents(self) -> "nx.DiGraph[str]":
        """An edge leads from each cohort to its parent."""
        cohorts = self.cohorts.values()
        return nx.DiGraph((c.name, c.parent_name) for c in cohorts if c.parent_name)

    def _link_cohorts(self) -> None:
        parents = self._parents()
        for name in parents:
            self.cohort(name)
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
