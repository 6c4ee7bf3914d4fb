"""Which lines have a head to try, and which news wakes each shelf of parked workloads."""

from collections.abc import Callable, Iterable, Sequence

from multikueue.admission.fitting.lacks import keeps_nothing
from multikueue.admission.fitting.stakes import stakes_of
from multikueue.admission.fitting.supplies import OUTSIDE, Lack, news_of
from multikueue.admission.queueing.groups import Group, Waiting
from multikueue.admission.queueing.keepers import Keepers, Yielding
from multikueue.admission.queueing.lanes import Lane, Shelf
from multikueue.admission.queueing.lines import Line
from multikueue.admission.queueing.ordering import Head
from multikueue.admission.queueing.roll_call import RollCall
from multikueue.admission.queueing.waitlist import Waitlist
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node

MOST_CONTENDERS = 64


class Parking:
    def __init__(self, graph: QuotaGraph) -> None:
        self.waitlist = Waitlist(graph)
        self._graph = graph
        self._stakes = Waitlist(graph)  # of the resting heads that may keep quota back
        self._trees: dict[Node, dict[Line, None]] = {}  # the lines under each root
        self._awake: dict[Node, dict[Line, None]] = {}  # those of them that may have a head
        self._restless: dict[Node, None] = {}
        self._unlisted: dict[Node, dict[Shelf, None]] = {}
        """By root, the shelves for which nobody said what they lack, so any release wakes them."""

    @property
    def has_work(self) -> bool:
        return bool(self._restless) or self.waitlist.is_stirred

    def park(self, group: Group, *, hopeless: bool, lacks: tuple[Lack, ...] = ()) -> Shelf:
        self.waitlist.end_claims(group.lane.line)
        shelf = group.lane.park(group, hopeless=hopeless)
        self._note(shelf, lacks)
        return shelf

    def hold_up(self, head: Group, lacks: Sequence[Lack]) -> None:
        """The head of a StrictFIFO line keeps its place, and the line rests until it may go."""
        line, queue = head.lane.line, head.lane.route
        assert isinstance(queue, Queue)
        self._resume(line)
        self._awake.get(queue.root, {}).pop(line, None)
        line.held_up = Shelf(None, head.lane, hopeless=False)
        line.held_up.firsts.add(head.first)
        self.waitlist.add(line.held_up, lacks)
        if not keeps_nothing(self._graph, queue, lacks):
            self._stakes.add(line.held_up, stakes_of(self._graph, queue, head.first.shape))

    def is_yielding(self, shelf: Shelf) -> bool:
        return any(isinstance(lack.supply, Yielding) for lack in self.waitlist.lacks_of(shelf))

    def enter(self, group: Group) -> None:
        """It has a new first. In a flood of shapes, it gets its try only after its family's."""
        lane = group.lane
        is_flood = len(lane.contending) > MOST_CONTENDERS and not group.preemption
        if is_flood and isinstance(lane.route, Queue) and not lane.route.is_strict:
            self.wake(lane.park(group, hopeless=False, in_crowd=True))
        self.rouse(lane)

    def give_up_on(self, shelf: Shelf, lacks: tuple[Lack, ...]) -> None:
        """For those of its groups that are yet to be tried again."""
        shelf.lane.recall_scout(shelf)
        self._note(shelf, lacks)

    def readmit(self, group: Group) -> None:
        """Put a parked group back in contention, without making its tree restless."""
        if group.size and isinstance(route := group.lane.route, Queue):
            group.lane.offer(group)
            self._awake.setdefault(route.root, {})[group.lane.line] = None

    def rouse(self, lane: Lane) -> None:
        self._resume(lane.line)
        if isinstance(lane.route, Queue):
            root = lane.route.root
            self._trees.setdefault(root, {})[lane.line] = None
            self._awake.setdefault(root, {})[lane.line] = None
            self.stir(root)

    def stir(self, root: Node) -> None:
        self._restless[root] = None

    def wake(self, shelf: Shelf) -> None:
        self.forget(shelf)
        shelf.lane.wake(shelf)
        if shelf.lane.contending:
            self.rouse(shelf.lane)

    def wake_line(self, line: Line, *, hopeless: bool) -> None:
        for lane in line.lanes:
            for shelf in list(lane.shelves.values()):
                if hopeless or not shelf.hopeless:
                    self.wake(shelf)
            if lane.contending:
                self.rouse(lane)

    def wake_tree(self, root: Node, *, hopeless: bool) -> None:
        for line in list(self._trees.get(root, ())):
            self.wake_line(line, hopeless=hopeless)

    def wake_all(self, *, hopeless: bool) -> None:
        """Without the `hopeless`, it also leaves out those that still lack what they did."""
        if hopeless:
            for root in list(self._trees):
                self.wake_tree(root, hopeless=True)
        else:
            self.wake_unlisted()
        for source in self.waitlist.sources:
            self.waitlist.stir(source)

    def wake_unlisted(self) -> None:
        """In every tree, those that could not say what they lack."""
        for root in [*self._unlisted, *self._awake]:
            self._wake_unlisted(root)

    def released(self, queue: Node, line: Line | None) -> None:
        for shelf in _shelves_of(line) if line else ():
            if not (self.waitlist.move_up(shelf) and self._stakes.move_up(shelf)):
                self.wake(shelf)
        self._wake_unlisted(queue.root)
        self.waitlist.stir(queue.root)
        for source in news_of(queue) if self.waitlist else ():
            self.waitlist.stir(source)

    def charged(self, queue: Queue, line: Line, priority: int) -> None:
        """A new holder raises its queue's share, and is a victim for those that outrank it."""
        for shelf in _shelves_of(line):
            first = shelf.firsts[0] if shelf.firsts else None
            is_victim = first and queue.may_displace(first.shape.priority, priority)
            has_new_share = self._graph.fair_sharing and self.waitlist.counts_victims(shelf)
            if (is_victim and shelf in self.waitlist) or has_new_share or shelf in self._stakes:
                self.wake(shelf)

    def offer_victims(self, charged: Queue) -> None:
        """An admission may give others victims, which lose the least if they are taken at once."""
        if self._awake.get(charged.root):
            self.stir(charged.root)
        if self.waitlist and self._graph.has_preemption:
            for source in (OUTSIDE, *news_of(charged)):
                self.waitlist.stir(source)

    def call_up(self, nominate: Callable[[Group, Waiting], Head | None]) -> Keepers:
        """Wakes the next in turn for the room that there is. Keepers are called the same way."""

        def call(shelf: Shelf) -> Head | None:
            line, turn = shelf.lane.line, _turn_of(shelf)
            for each in _shelves_of(line):
                is_ahead = each.firsts and _turn_of(each) < turn
                if each is shelf or (is_ahead and self.waitlist.is_met(each)):
                    self.wake(each)
            head = line.head()
            return nominate(*head) if head else None

        for root in self._restless:
            self.waitlist.stir(root)  # a keeper may have gone
        keepers = Keepers(self._graph, self._stakes, call)
        if self.waitlist.is_stirred:
            RollCall(self._graph, self.waitlist, keepers).run(call)
        return keepers

    def take_heads(self) -> dict[Node, list[tuple[Group, Waiting]]]:
        """The heads of each restless tree, which then rests unless it is stirred again."""
        trees = {}
        for root in self._restless:
            heads = [head for line in self._awake.pop(root, ()) if (head := line.head())]
            if heads:
                self._awake[root] = {group.lane.line: None for group, _ in heads}
            trees[root] = heads
        self._restless = {}
        return trees

    def forget(self, shelf: Shelf) -> None:
        self.waitlist.drop(shelf)
        if isinstance(shelf.lane.route, Queue):
            self._unlisted.get(shelf.lane.route.root, {}).pop(shelf, None)

    def drop_line(self, line: Line) -> None:
        if queue := self._graph.queues.get(line.name):
            self._trees.get(queue.root, {}).pop(line, None)

    def rebuild(self, lines: Iterable[Line]) -> None:
        """After a change of configuration, which may have moved a queue to another tree."""
        queues = self._graph.queues
        self.waitlist, self._stakes = Waitlist(self._graph), Waitlist(self._graph)
        self._trees, self._unlisted = {}, {}
        for line in lines:
            line.held_up = None
            if line.name in queues:
                self._trees.setdefault(queues[line.name].root, {})[line] = None
                for shelf in _shelves_of(line):
                    self._note(shelf, ())
        self._awake = {root: dict(lines) for root, lines in self._trees.items()}

    def _resume(self, line: Line) -> None:
        self.waitlist.end_claims(line)
        if line.held_up:
            self.waitlist.drop(line.held_up)
            self._stakes.drop(line.held_up)
            line.held_up = None

    def _note(self, shelf: Shelf, lacks: tuple[Lack, ...]) -> None:
        if shelf.hopeless or not isinstance(shelf.lane.route, Queue):
            return
        if lacks:
            self.waitlist.add(shelf, lacks)
        else:
            self._unlisted.setdefault(shelf.lane.route.root, {})[shelf] = None

    def _wake_unlisted(self, root: Node) -> None:
        for shelf in self._unlisted.pop(root, ()):
            self.wake(shelf)
        if self._awake.get(root):
            self.stir(root)
        else:
            self._awake.pop(root, None)


def _shelves_of(line: Line) -> list[Shelf]:
    shelves = [shelf for lane in line.lanes for shelf in lane.shelves.values()]
    return [*shelves, line.held_up] if line.held_up else shelves


def _turn_of(shelf: Shelf) -> tuple[float, Waiting]:
    return shelf.lane.score, shelf.firsts[0]
