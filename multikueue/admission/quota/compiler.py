"""Brings the quota trees up to date with edits, and notes whom those edits concern."""

from collections import Counter
from collections.abc import Iterable

from multikueue.admission.quota.catalog import Catalog
from multikueue.admission.quota.hierarchy import Hierarchy, measure_heights
from multikueue.admission.quota.queues import Cohort, Queue
from multikueue.admission.quota.tree import Node
from multikueue.model.kueue.queues import CohortSpec
from multikueue.model.objects import Key
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, Resource


class Compiler:
    """An edit visits the queues at or under it, and the cohorts and borrowers of its tree."""

    def __init__(self, catalog: Catalog, *, fair_sharing: bool, heeds_topology: bool) -> None:
        self.hierarchy = Hierarchy()
        self.is_current = True
        self.roots_with_topology = Counter[Node]()  # of their queues that have one
        self.stale_statuses: dict[tuple[Resource, Key], None] = {}
        self.wakes: dict[Node, bool] = {}
        self._catalog = catalog
        self._fair_sharing = fair_sharing
        self._heeds_topology = heeds_topology
        self._edited: dict[Queue, None] = {}
        self._edited_cohorts: dict[Cohort, None] = {}
        self._is_all_edited = False

    def edit_queue(self, name: str) -> Queue:
        """Returns it, for the caller to configure."""
        queue = self.hierarchy.queue(name)
        self._edited[queue], self.is_current = None, False
        self._note_reconfigured(queue)
        return queue

    def edit_cohort(self, name: str, spec: CohortSpec | None) -> None:
        cohort = self.hierarchy.cohort(name)
        self._edited_cohorts[cohort], self.is_current = None, False
        self._note_reconfigured(cohort)
        cohort.configure(spec)
        self.hierarchy.note_parent(cohort)

    def edit_all(self) -> None:
        """After a change of something that any queue may depend on."""
        self._is_all_edited, self.is_current = True, False

    def note_status(self, node: Node) -> None:
        resource = CLUSTER_QUEUE if isinstance(node, Queue) else COHORT
        self.stale_statuses[resource, ("", node.name)] = None

    def compile(self) -> None:
        hierarchy = self.hierarchy
        cohorts = hierarchy.cohorts_from(self._edited_cohorts)
        under = (x for cohort in cohorts for x in cohort.children if isinstance(x, Queue))
        edited = hierarchy.queues.values() if self._is_all_edited else (*self._edited, *under)
        queues = dict.fromkeys(edited)
        self._note_cohorts_above((*queues, *cohorts))
        for queue in queues:
            self._count_topology(queue, -1)
        changed = hierarchy.link(queues, cohorts)
        self._note_cohorts_above((*queues, *cohorts))
        self._note_shares(changed)
        for queue in queues:
            self._review(queue)
            self._count_topology(queue, 1)
        measure_heights(changed)
        for node in hierarchy.drop_unused(queues, changed):
            self.wakes.pop(node, None)
        # One that only its holders keep is looked at again each time, until it can be dropped.
        self._edited = {queue: None for queue in queues if queue.holders and not queue.declared}
        self._edited_cohorts, self._is_all_edited, self.is_current = {}, False, True

    def _review(self, queue: Queue) -> None:
        inactive, flavors = self._catalog.why_inactive(queue), queue.flavors
        found = ((name, self._catalog.levels_of(name)) for name in flavors if self._heeds_topology)
        levels = {name: its for name, its in found if its}
        if (inactive, levels) != (queue.inactive, queue.levels):
            self._note_reconfigured(queue)
        queue.inactive, queue.levels, queue.heeds_topology = inactive, levels, self._heeds_topology

    def _count_topology(self, queue: Queue, sign: int) -> None:
        if queue.levels:
            self.roots_with_topology[queue.root] += sign
            if not self.roots_with_topology[queue.root]:
                del self.roots_with_topology[queue.root]

    def _note_reconfigured(self, node: Node) -> None:
        self.wakes[node] = self.wakes[node.root] = True  # it may be about to leave that tree
        self.note_status(node)
        if isinstance(node, Queue):
            for key in self._catalog.local_queues_of.get(node.name, ()):
                self.stale_statuses[LOCAL_QUEUE, key] = None

    def _note_cohorts_above(self, nodes: Iterable[Node]) -> None:
        """As those come or go, these may cease to borrow."""
        for node in nodes if self._fair_sharing else ():
            for each in node.path():
                if isinstance(each, Cohort):
                    self.note_status(each)

    def _note_shares(self, cohorts: Iterable[Cohort]) -> None:
        """A borrower's share depends on every quota in its tree."""
        for cohort in cohorts if self._fair_sharing else ():
            for node in cohort.borrowers:
                self.note_status(node)
