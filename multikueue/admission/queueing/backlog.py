"""All waiting workloads, and which of them are worth trying now.

Costs follow the number of families of shapes that a change may help: never the number of workloads,
nor that of idle queues. A tree is tried only while it is *restless*, which a change makes it.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import count
from operator import neg

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.fitting.supplies import OUTSIDE
from multikueue.admission.queueing.families import Families
from multikueue.admission.queueing.lines import Group, Lane, Line, Verdict, Waiting
from multikueue.admission.queueing.parking import Parking
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import WorkloadId
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred, Behind, Reason
from multikueue.model.objects import Key
from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE

Nominator = Callable[[Waiting], Nomination]
"""Called for workloads that can reach an active queue. It must change nothing."""

_NO_QUEUE = ""  # the line of those whose LocalQueue is missing or stopped
_minus: Callable[[int], int] = lru_cache(neg)  # one int for all of a priority


class Backlog:
    """It follows the graph by itself: released quota and edits wake the trees that they affect."""

    def __init__(self, graph: QuotaGraph, nominator: Nominator, families: Families):
        self.graph = graph
        self.parking = Parking(graph)
        self.wakes = 0
        """It grows whenever quota has been freed, or everyone is woken."""
        self._nominate = nominator
        self._families = families
        self._waiting: dict[WorkloadId, Waiting] = {}
        self._lanes: dict[Key, Lane] = {}
        self._lines: dict[str, Line] = {}
        self._newly_barred: dict[Group, None] = {}
        self._arrivals = count()
        self._revision = graph.revision
        self._asked: tuple[Group | None, Verdict | None] = None, None  # since the last change
        self._owed_wakes: set[bool] = set()
        self._has_outside_news = False

    def __len__(self) -> int:
        return len(self._waiting)

    def __contains__(self, key: WorkloadId) -> bool:
        return key in self._waiting

    def get(self, key: WorkloadId) -> Waiting | None:
        return self._waiting.get(key)

    def add(self, key: WorkloadId, shape: Shape, queued_at: float) -> Shape:
        """Queue a workload, or update it. Equal times go in the order of their first `add`.

        One that joins a shape that is parked gets no decision of its own: ask `why_waiting`.
        Returns the one copy of its shape that all its like share.
        """
        old = self._waiting.get(key)
        if old is not None and (old.shape, old.queued_at) == (shape, queued_at):
            return old.shape
        if old is not None:
            self._withdraw(old)  # its key stays, or a change for all would double the dict
        self._follow_configuration()
        lane = self._lanes.get(shape.local_queue) or self._new_lane(shape.local_queue)
        if group := lane.groups.get(shape):
            shape = group.first.shape
        arrival = next(self._arrivals) if old is None else old.arrival
        waiting = self._waiting[key] = Waiting(
            _minus(shape.priority), queued_at, arrival, key, shape
        )
        group = lane.add(waiting, group)
        self._resize(lane, 1)
        if group.first is waiting:
            self.parking.enter(group)
            if isinstance(lane.route, Barred):
                self._newly_barred[group] = None
        return shape

    def remove(self, key: WorkloadId) -> Waiting | None:
        waiting = self._waiting.pop(key, None)
        if waiting is not None:
            self._withdraw(waiting)
        return waiting

    def _withdraw(self, waiting: Waiting) -> None:
        group = self._group_of(waiting)
        lane, line, shelf = group.lane, group.lane.line, group.shelf
        was_sticky = line.sticky is not None and line.sticky[1] is waiting
        was_first = group.first is waiting
        if was_sticky:
            line.sticky = None
        lane.remove(waiting, group)
        self._resize(lane, -1)
        if shelf is None and (was_first or was_sticky):
            self.parking.rouse(lane)
        elif shelf and not shelf.firsts:
            self.parking.forget(shelf)
        if not group.size:
            self._newly_barred.pop(group, None)
        if not lane.members:
            self._leave_line(lane)
            del self._lanes[lane.key]

    def verdict(self, key: WorkloadId) -> Verdict | None:
        """The latest for this workload's shape, if one of that shape was tried and did not go."""
        self._follow_configuration()
        group = self._group_of(self._waiting[key])
        shelf = group.shelf if isinstance(group.lane.route, Queue) else None
        held_up = group.lane.line.held_up
        is_resting = held_up and group.first in held_up.firsts
        if not (is_resting or (shelf and (shelf.is_crowded or shelf in self.parking.waitlist))):
            return group.verdict
        # It is not tried after each change, so its last verdict may be out of date.
        if self._asked[0] is not group:
            found = self._nominate(group.first)
            verdict = Verdict(group.first, found.assignment.reasons, found)
            self._asked = group, None if found.succeeds else verdict
        return self._asked[1]

    def is_foremost(self, key: WorkloadId) -> bool:
        """False for one that is parked behind many of nearly its shape."""
        waiting = self._waiting.get(key)
        shelf = self._group_of(waiting).shelf if waiting else None
        return not (shelf and shelf.is_crowded) or shelf.firsts[0] is waiting

    def place(self, key: WorkloadId) -> int | None:
        """Its place in its ClusterQueue's line, from 1. None if it is in no line."""
        self._follow_configuration()
        waiting = self._waiting[key]
        group = self._group_of(waiting)
        line = group.lane.line
        return None if line.name == _NO_QUEUE else line.ahead_of(group, waiting) + 1

    def why_waiting(self, key: WorkloadId) -> tuple[Reason, ...]:
        """Empty only for a head that has not been tried yet."""
        self._follow_configuration()
        waiting = self._waiting[key]
        group = self._group_of(waiting)
        if isinstance(group.lane.route, Barred):
            return (group.lane.route,)
        line, verdict = group.lane.line, self.verdict(key)
        head = line.head()
        if (group.shelf and verdict) or head is None or head[1] is waiting:
            return verdict.reasons if verdict else ()
        blocking = verdict if head[0] is group else None
        behind = Behind(line.name, line.ahead_of(group, waiting))
        # The head's reasons are its own too if they have one shape, unless the head has victims.
        shared = blocking is not None and not blocking.nomination.victims
        return (behind, *blocking.reasons) if shared and blocking else (behind,)

    def pending_in_queue(self, name: str) -> int:
        self._follow_configuration()
        return self._lines[name].size if name in self._lines else 0

    def pending_in_local_queue(self, key: Key) -> int:
        lane = self._lane_in_line(key)
        return len(lane.members) if lane else 0

    def parked_in_queue(self, name: str) -> int:
        """Those of the pending that were tried, and wait for a change."""
        self._follow_configuration()
        return sum(map(_parked, self._lines[name].lanes if name in self._lines else ()))

    def parked_in_local_queue(self, key: Key) -> int:
        lane = self._lane_in_line(key)
        return _parked(lane) if lane else 0

    def wake_queue(self, name: str, *, hopeless: bool = True) -> None:
        """Try its parked shapes again. When only room was freed, leave the `hopeless` ones out."""
        self._follow_configuration()
        if name in self._lines:
            self.parking.wake_line(self._lines[name], hopeless=hopeless)

    def wake_tree(self, queue: str, *, hopeless: bool = True) -> None:
        self._follow_configuration()
        if queue in self.graph.queues:
            self.parking.wake_tree(self.graph.queues[queue].root, hopeless=hopeless)

    def wake_all(self, *, hopeless: bool = True) -> None:
        """Many calls in a row cost as much as one."""
        self._owed_wakes.add(hopeless)

    def wake_for_room(self) -> None:
        """Something outside the graph may have more."""
        self._has_outside_news = True

    def has_work(self) -> bool:
        self.catch_up()
        return self.parking.has_work or bool(self._newly_barred)

    # The rest of the public methods are for the scheduler.

    def catch_up(self) -> None:
        self._follow_configuration()
        self._asked = None, None
        self.wakes += len(self._owed_wakes)
        while self._owed_wakes:
            self.parking.wake_all(hopeless=self._owed_wakes.pop())
        if self._has_outside_news:
            self._has_outside_news = False
            self.parking.wake_unlisted()
            self.parking.waitlist.stir(OUTSIDE)
        wakes = self.graph.take_wakes()
        self.wakes += len(wakes)
        for root in dict.fromkeys(
            node.root for node, reconfigured in wakes.items() if reconfigured
        ):
            self.parking.wake_tree(root, hopeless=True)
        for node, reconfigured in wakes.items():
            if not reconfigured:
                self.parking.released(node, self._lines.get(node.name))
        for queue, priority in self.graph.take_newcomers().items():
            if queue.name in self._lines:
                self.parking.charged(queue, self._lines[queue.name], priority)

    def take_barred(self, most: int) -> list[Group]:
        """Groups that cannot reach a queue, and have not been told so."""
        taken = [self._newly_barred.popitem()[0] for _ in range(min(most, len(self._newly_barred)))]
        return [group for group in reversed(taken) if isinstance(group.lane.route, Barred)]

    def rescore(self, local_queue: Key) -> None:
        """Move a LocalQueue's workloads to where its usage now puts them."""
        if (lane := self._lanes.get(local_queue)) and isinstance(lane.route, Queue):
            score = self.graph.usage_score(local_queue, lane.route)
            if score != lane.score:
                lane.score, lane.line.changed[lane] = score, None
                if lane.contending:
                    self.parking.rouse(lane)

    def _group_of(self, waiting: Waiting) -> Group:
        return self._lanes[waiting.shape.local_queue].groups[waiting.shape]

    def _lane_in_line(self, key: Key) -> Lane | None:
        self._follow_configuration()
        lane = self._lanes.get(key)
        return lane if lane and lane.line.name != _NO_QUEUE else None

    def _line_for(self, local_queue: Key) -> Line:
        local = self.graph.catalog.local_queues.get(local_queue)
        name = local.cluster_queue if local and local.stop_policy == "None" else _NO_QUEUE
        if name not in self._lines:
            self._lines[name] = Line(name)
        return self._lines[name]

    def _new_lane(self, key: Key) -> Lane:
        line, route = self._line_for(key), self.graph.route(key)
        lane = self._lanes[key] = Lane(key, line, route, self._families)
        line.lanes[lane] = None
        self.rescore(key)
        return lane

    def _leave_line(self, lane: Lane) -> None:
        line = lane.line
        del line.lanes[lane]
        line.changed[lane] = None
        if line.sticky is not None and line.sticky[0].lane is lane:
            line.sticky = None
        if not line.lanes:
            del self._lines[line.name]
            self.parking.drop_line(line)

    def _resize(self, lane: Lane, change: int) -> None:
        lane.line.size += change
        if lane.line.name != _NO_QUEUE:
            self.graph.stale_statuses[CLUSTER_QUEUE, ("", lane.line.name)] = None
            self.graph.stale_statuses[LOCAL_QUEUE, lane.key] = None

    def _follow_configuration(self) -> None:
        if self._revision == self.graph.revision:
            return
        self._revision = self.graph.revision
        for key, lane in self._lanes.items():
            route = self.graph.route(key)
            if route != lane.route or lane.line is not self._line_for(key):
                self._reroute(lane, route)
            self.rescore(key)
        self.parking.rebuild(self._lines.values())

    def _reroute(self, lane: Lane, route: Queue | Barred) -> None:
        self.parking.rouse(lane)  # it may have blocked others, or held quota back
        self._resize(lane, -len(lane.members))
        self._leave_line(lane)
        lane.line, lane.route = self._line_for(lane.key), route
        lane.line.lanes[lane] = lane.line.changed[lane] = None
        self._resize(lane, len(lane.members))
        for group in lane.groups.values():
            group.verdict = None
        if isinstance(route, Barred):
            self._newly_barred.update(dict.fromkeys(lane.groups.values()))
        for shelf in list(lane.shelves.values()):
            self.parking.wake(shelf)
        self.parking.rouse(lane)


def _parked(lane: Lane) -> int:
    return len(lane.members) if isinstance(lane.route, Barred) else lane.parked
