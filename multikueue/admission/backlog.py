"""All waiting workloads, and which of them are worth trying now.

Costs follow the number of shapes that wait in one cohort tree: never the number of workloads, nor
that of idle queues. A tree is tried only while it is *restless*, which a change makes it.
"""

from collections.abc import Iterable
from itertools import count

from multikueue.admission.assignment import Shape
from multikueue.admission.graph import QuotaGraph
from multikueue.admission.holders import WorkloadId
from multikueue.admission.lines import Group, Line, Verdict, Waiting
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Barred, Behind, Reason
from multikueue.admission.tree import Node
from multikueue.model.objects import Key
from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE

_NO_QUEUE = ""  # the line of those whose LocalQueue is missing or stopped


class Backlog:
    """It follows the graph by itself: released quota and edits wake the trees that they affect."""

    def __init__(self, graph: QuotaGraph):
        self.graph = graph
        self._waiting: dict[WorkloadId, Waiting] = {}
        self._groups: dict[Key, dict[Shape, Group]] = {}  # by LocalQueue
        self._lines: dict[str, Line] = {}
        self._trees: dict[Node, dict[Line, None]] = {}  # the lines under each root
        self._awake: dict[Node, dict[Line, None]] = {}  # those of them that may have a head
        self._restless: dict[Node, None] = {}
        self._newly_barred: dict[Group, None] = {}
        self._arrivals = count()
        self._revision = graph.revision

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, key: WorkloadId) -> bool:
        return key in self._waiting

    def get(self, key: WorkloadId) -> Waiting | None:
        return self._waiting.get(key)

    def add(self, key: WorkloadId, shape: Shape, queued_at: float) -> None:
        """Queue a workload, or update it. Equal times go in the order of their first `add`.

        One that joins a shape that is parked gets no decision of its own: ask `why_waiting`.
        """
        old = self._waiting.get(key)
        if old is not None and (old.shape, old.queued_at) == (shape, queued_at):
            return
        self.remove(key)
        self._follow_configuration()
        group = self._groups.get(shape.local_queue, {}).get(shape) or self._new_group(shape)
        arrival = next(self._arrivals) if old is None else old.arrival
        waiting = self._waiting[key] = Waiting(queued_at, arrival, key, group.shape)
        group.members.add(waiting)
        self._resize(group, 1)
        if group.members[0] is waiting:  # being older, it may preempt what the others cannot
            self._offer(group)

    def remove(self, key: WorkloadId) -> Waiting | None:
        waiting = self._waiting.pop(key, None)
        if waiting is None:
            return None
        group = self._group_of(waiting)
        line, was_first = group.line, group.members[0] is waiting
        was_sticky = line.sticky is not None and line.sticky[1] is waiting
        if was_sticky:
            line.sticky = None
        group.members.remove(waiting)
        self._resize(group, -1)
        if group.rank is not None and (was_first or was_sticky):
            if group.members:
                line.offer(group)
            self._stir(group)
        if not group.members:
            self._drop_group(group)
        return waiting

    def verdict(self, key: WorkloadId) -> Verdict | None:
        """The latest for this workload's shape, if one of that shape was tried and did not go."""
        return self._group_of(self._waiting[key]).verdict

    def place(self, key: WorkloadId) -> int | None:
        """Its place in its ClusterQueue's line, from 1. None if it is in no line."""
        self._follow_configuration()
        waiting = self._waiting[key]
        group = self._group_of(waiting)
        return None if group.line.name == _NO_QUEUE else group.line.ahead_of(group, waiting) + 1

    def why_waiting(self, key: WorkloadId) -> tuple[Reason, ...]:
        """Empty only for a head that has not been tried yet."""
        self._follow_configuration()
        waiting = self._waiting[key]
        group = self._group_of(waiting)
        if isinstance(group.route, Barred):
            return (group.route,)
        head = group.line.head()
        if group.rank is None or head is None or head[1] is waiting:
            return group.verdict.reasons if group.verdict else ()
        blocking = head[0].verdict
        behind = Behind(group.line.name, group.line.ahead_of(group, waiting))
        # The head's reasons are its own too if they have one shape, unless the head has victims.
        shared = head[0] is group and blocking is not None and not blocking.nomination.victims
        return (behind, *blocking.reasons) if shared and blocking else (behind,)

    def pending_in_queue(self, name: str) -> int:
        self._follow_configuration()
        return self._lines[name].size if name in self._lines else 0

    def pending_in_local_queue(self, key: Key) -> int:
        self._follow_configuration()
        groups = self._groups.get(key, {}).values()
        return sum(len(group.members) for group in groups if group.line.name != _NO_QUEUE)

    def parked_in_queue(self, name: str) -> int:
        """Those of the pending that were tried, and wait for a change."""
        self._follow_configuration()
        return _parked(self._lines[name].groups if name in self._lines else ())

    def parked_in_local_queue(self, key: Key) -> int:
        self._follow_configuration()
        return _parked(g for g in self._groups.get(key, {}).values() if g.line.name != _NO_QUEUE)

    def wake_queue(self, name: str, *, hopeless: bool = True) -> None:
        """Try its parked shapes again. When only room was freed, leave the `hopeless` ones out."""
        self._follow_configuration()
        if name in self._lines and name in self.graph.queues:
            self._wake(self._lines[name], self.graph.queues[name].root, hopeless)

    def wake_tree(self, queue: str, *, hopeless: bool = True) -> None:
        self._follow_configuration()
        if queue in self.graph.queues:
            self._wake_root(self.graph.queues[queue].root, hopeless)

    def wake_all(self, *, hopeless: bool = True) -> None:
        self._follow_configuration()
        for root in self._trees:
            self._wake_root(root, hopeless)

    def has_work(self) -> bool:
        self.catch_up()
        return bool(self._restless or self._newly_barred)

    # The rest of the public methods are for the scheduler.

    def catch_up(self) -> None:
        self._follow_configuration()
        roots: dict[Node, bool] = {}
        for node, reconfigured in self.graph.take_wakes().items():
            roots[node.root] = roots.get(node.root, False) or reconfigured
        for root, reconfigured in roots.items():
            self._wake_root(root, reconfigured)

    def take_barred(self) -> list[Group]:
        """The groups that cannot reach a queue, and have not been told so."""
        barred, self._newly_barred = self._newly_barred, {}
        return list(barred)

    def take_heads(self) -> dict[Node, list[tuple[Group, Waiting]]]:
        """The heads of each restless tree, which then rests unless it is stirred again."""
        trees = {}
        for root in self._restless:
            heads = [head for line in self._awake.pop(root, ()) if (head := line.head())]
            self._awake[root] = {group.line: None for group, _ in heads}
            trees[root] = heads
        self._restless = {}
        return trees

    def stir(self, root: Node) -> None:
        self._restless[root] = None

    def readmit(self, group: Group) -> None:
        """Put a parked group back in contention, without making its tree restless."""
        if group.members and isinstance(group.route, Queue):
            group.line.offer(group)
            self._awake.setdefault(group.route.root, {})[group.line] = None

    def rescore(self, local_queue: Key) -> None:
        """Move a LocalQueue's workloads to where its usage now puts them."""
        for group in self._groups.get(local_queue, {}).values():
            self._rescore(group)

    def _rescore(self, group: Group) -> None:
        if isinstance(group.route, Queue):
            score = self.graph.usage_score(group.shape.local_queue, group.route)
            moved, group.score = score != group.score, score
            if moved and group.rank is not None:
                self._offer(group)

    def _group_of(self, waiting: Waiting) -> Group:
        return self._groups[waiting.shape.local_queue][waiting.shape]

    def _line_for(self, local_queue: Key) -> Line:
        local = self.graph.catalog.local_queues.get(local_queue)
        name = local.cluster_queue if local and local.stop_policy == "None" else _NO_QUEUE
        if name not in self._lines:
            self._lines[name] = Line(name)
        return self._lines[name]

    def _new_group(self, shape: Shape) -> Group:
        group = Group(shape, self._line_for(shape.local_queue), self.graph.route(shape.local_queue))
        self._groups.setdefault(shape.local_queue, {})[shape] = group
        group.line.groups[group] = None
        self._rescore(group)
        return group

    def _drop_group(self, group: Group) -> None:
        self._leave_line(group)
        siblings = self._groups[group.shape.local_queue]
        del siblings[group.shape]
        if not siblings:
            del self._groups[group.shape.local_queue]

    def _leave_line(self, group: Group) -> None:
        line = group.line
        line.withdraw(group)
        self._newly_barred.pop(group, None)
        del line.groups[group]
        if not line.groups:
            del self._lines[line.name]
            if queue := self.graph.queues.get(line.name):
                self._trees.get(queue.root, {}).pop(line, None)

    def _resize(self, group: Group, change: int) -> None:
        group.line.size += change
        if group.line.name != _NO_QUEUE:
            self.graph.stale_statuses[CLUSTER_QUEUE, ("", group.line.name)] = None
            self.graph.stale_statuses[LOCAL_QUEUE, group.shape.local_queue] = None

    def _offer(self, group: Group) -> None:
        if isinstance(group.route, Barred):
            self._newly_barred[group] = None
            return
        self._trees.setdefault(group.route.root, {})[group.line] = None
        self.readmit(group)
        self._stir(group)

    def _stir(self, group: Group) -> None:
        if isinstance(group.route, Queue):
            self.stir(group.route.root)

    def _wake_root(self, root: Node, hopeless: bool) -> None:
        for line in self._trees.get(root, ()):
            self._wake(line, root, hopeless)

    def _wake(self, line: Line, root: Node, hopeless: bool) -> None:
        if line.wake(hopeless=hopeless):
            self._awake.setdefault(root, {})[line] = None
            self.stir(root)

    def _follow_configuration(self) -> None:
        if self._revision == self.graph.revision:
            return
        self._revision = self.graph.revision
        for local_queue, groups in self._groups.items():
            route = self.graph.route(local_queue)
            for group in groups.values():
                self._reroute(group, route)
        queues = self.graph.queues
        self._trees = {}
        for name, line in self._lines.items():
            if name in queues:
                self._trees.setdefault(queues[name].root, {})[line] = None
        self._awake = {root: dict(lines) for root, lines in self._trees.items()}

    def _reroute(self, group: Group, route: Queue | Barred) -> None:
        if route == group.route and group.line is self._line_for(group.shape.local_queue):
            self._rescore(group)
            return
        self._stir(group)  # it may have blocked others, or held quota back
        self._resize(group, -len(group.members))
        self._leave_line(group)
        group.line, group.route = self._line_for(group.shape.local_queue), route
        group.line.groups[group] = None
        group.verdict = None
        self._resize(group, len(group.members))
        self._rescore(group)
        self._offer(group)


def _parked(groups: Iterable[Group]) -> int:
    return sum(len(group.members) for group in groups if group.rank is None)
