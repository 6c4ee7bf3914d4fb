"""Every waiting workload, in the line of the queue that its LocalQueue now leads to."""

from collections.abc import Callable
from functools import lru_cache
from itertools import count
from operator import neg

from multikueue.admission.assignment import Shape
from multikueue.admission.queueing.families import Families
from multikueue.admission.queueing.groups import Group, Waiting
from multikueue.admission.queueing.lanes import Lane
from multikueue.admission.queueing.lines import Line
from multikueue.admission.queueing.parking import Parking
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import WorkloadId
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.model.objects import Key
from multikueue.model.resources import CLUSTER_QUEUE, LOCAL_QUEUE

_NO_QUEUE = ""  # the line of those whose LocalQueue is missing or stopped
_minus: Callable[[int], int] = lru_cache(neg)  # one int for all of a priority


class Roster:
    """The half of a Backlog that changes with its workloads, and follows the configuration."""

    def __init__(self, graph: QuotaGraph, families: Families):
        self.graph = graph
        self.parking = Parking(graph)
        self._families = families
        self._waiting: dict[WorkloadId, Waiting] = {}
        self._lanes: dict[Key, Lane] = {}
        self._lines: dict[str, Line] = {}
        self._newly_barred: dict[Group, None] = {}
        self._arrivals = count()
        self._revision = graph.revision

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
        self._follow_configuration()
        preemption = self._group_of(old).preemption if old else None
        if old is not None:
            self._withdraw(old)  # its key stays, or a change for all would double the dict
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
            if preemption and preemption.has_claim and preemption.preemptor is old:
                group.preemption = preemption._replace(preemptor=waiting)
            self.parking.enter(group)
            if isinstance(lane.route, Barred):
                self._newly_barred[group] = None
        return shape

    def remove(self, key: WorkloadId) -> Waiting | None:
        waiting = self._waiting.pop(key, None)
        if waiting is not None:
            self._follow_configuration()  # the waitlist is filed by a tree that may have changed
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

    def place(self, key: WorkloadId) -> int | None:
        """Its place in its ClusterQueue's line, from 1. None if it is in no line."""
        self._follow_configuration()
        waiting = self._waiting[key]
        group = self._group_of(waiting)
        line = group.lane.line
        return None if line.name == _NO_QUEUE else line.ahead_of(group, waiting) + 1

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
