"""All waiting workloads, and which of them are worth trying now.

Costs follow the number of families of shapes that a change may help: never the number of workloads,
nor that of idle queues. A tree is tried only while it is *restless*, which a change makes it.
"""

from collections.abc import Callable

from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.fitting.supplies import OUTSIDE
from multikueue.admission.queueing.families import Families
from multikueue.admission.queueing.groups import Group, Verdict, Waiting
from multikueue.admission.queueing.roster import Roster
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import WorkloadId
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred, Behind, Reason, Yielded

Nominator = Callable[[Waiting], Nomination]
"""Called for workloads that can reach an active queue. It must change nothing."""


class Backlog(Roster):
    """It follows the graph by itself: released quota and edits wake the trees that they affect."""

    def __init__(self, graph: QuotaGraph, nominator: Nominator, families: Families):
        super().__init__(graph, families)
        self.wakes = 0
        """It grows whenever quota has been freed, or everyone is woken."""
        self._nominate = nominator
        self._asked: tuple[Group | None, Verdict | None] = None, None  # since the last change
        self._owed_wakes: set[bool] = set()
        self._has_outside_news = False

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
            self._asked = group, None
            if not found.succeeds:
                self._asked = group, Verdict(group.first, found.assignment.reasons, found)
            elif is_resting and held_up and self.parking.is_yielding(held_up):
                self._asked = group, Verdict(group.first, (Yielded(),), found)
        return self._asked[1]

    def is_foremost(self, key: WorkloadId) -> bool:
        """False for one that is parked behind many of nearly its shape."""
        waiting = self._waiting.get(key)
        shelf = self._group_of(waiting).shelf if waiting else None
        return not (shelf and shelf.is_crowded) or shelf.firsts[0] is waiting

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

    def catch_up(self) -> None:
        """Wakes those whom the changes since the last call may help."""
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
            self.parking.offer_victims(queue)
