"""One head's turn: it reserves quota, preempts, is skipped or fails."""

from collections.abc import Callable

from msgspec.structs import replace

from multikueue.admission.assignment import Fit
from multikueue.admission.fitting.lacks import may_rest
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.fitting.sites import has_domains
from multikueue.admission.queueing.backlog import Backlog, Nominator
from multikueue.admission.queueing.barrier import Barrier
from multikueue.admission.queueing.decisions import Decision, Failed, Preempting, Reserved
from multikueue.admission.queueing.groups import Group, Preemption, Verdict, Waiting
from multikueue.admission.queueing.keepers import yielding
from multikueue.admission.queueing.lanes import Shelf
from multikueue.admission.queueing.ordering import Head
from multikueue.admission.queueing.rounds import KeptBack, Round, to_keep_back
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Trial
from multikueue.admission.reasons import AwaitingVictims, Reason, Remark, Truce, Yielded
from multikueue.model.objects import Key
from multikueue.model.resources import LOCAL_QUEUE

Confirm = Callable[[Waiting, Nomination], bool]
"""Called just before a nomination is acted on. If it refuses, the head is nominated again."""

_ROOM_TAKEN = Remark("the room that it was to have has just been taken")


class Umpire:
    def __init__(
        self, backlog: Backlog, nominator: Nominator, confirm: Confirm | None, claim: Confirm | None
    ) -> None:
        self.graph = backlog.graph
        self.backlog = backlog
        self.tries = 0
        self._parking = backlog.parking
        self._nominate = nominator
        self._confirm = confirm
        self._claim = claim
        self._standing_aside: dict[Node, list[Group]] = {}
        self._shelves: list[Shelf] = []
        self._decisions: list[Decision] = []

    def head(self, group: Group, waiting: Waiting) -> Head:
        queue = group.lane.route
        assert isinstance(queue, Queue)
        self.tries += 1
        nomination = self._nominate(waiting)
        loops = self.graph.loops[queue.root]
        holders = (victim.holder for victim in nomination.victims)
        if any(loops.forbids(waiting.key, each.key) for each in holders if not each.evicted):
            reasons = (Truce(), *nomination.assignment.reasons)
            blocked = replace(nomination.assignment, fit=Fit.NEEDS_PREEMPTION, reasons=reasons)
            nomination = replace(nomination, assignment=blocked, victims=())
        rests = queue.is_strict and may_rest(self.graph, queue, nomination.lacks)
        keeps_back = _keeps_back(queue, nomination, rests=rests)
        return Head(group, waiting, queue, nomination, rests, keeps_back)

    def take_turn(self, head: Head, round_: Round, kept_back: KeptBack, now: float) -> None:
        nomination = head.nomination
        if nomination.hopeless or not nomination.succeeds:
            self._fail(head, round_, kept_back)
        elif (going := self._as_things_stand(head, round_)) is None:
            round_.skipped.append(head)
            if round_.moved and head.preemption and head.preemption.has_claim:
                kept_back.charge(head.queue, nomination.assignment.usage)  # till the next cycle
        elif going.nomination.victims:
            if not self._preempt(going, round_, kept_back):
                self._look_elsewhere(head, round_, now)
        elif not self._reserve(going, round_, now):
            self._look_elsewhere(head, round_, now)

    def _look_elsewhere(self, head: Head, round_: Round, now: float) -> None:
        """One whose room another has just taken must not lose its quota to later heads too."""
        if any(isinstance(each, Reserved | Preempting) for each in self._decisions):
            again = self._as_things_stand(self.head(head.group, head.waiting), round_)
            if again and again.nomination.assignment.fits:
                self._reserve(again, round_, now)
                return
        round_.refused = True

    def _as_things_stand(self, head: Head, round_: Round) -> Head | None:
        """One that has lost only its domains to the heads before it looks for others at once."""
        if not _still_fits(head, round_):
            return None
        if self._has_domains(head, round_):
            return head
        again = self.head(head.group, head.waiting)
        goes = again.nomination.succeeds and _still_fits(again, round_)
        return again if goes and self._has_domains(again, round_) else None

    def _has_domains(self, head: Head, round_: Round) -> bool:
        assignment, victims = head.nomination.assignment, head.nomination.victims
        if not assignment.footprint:
            return True
        # Only one that waits for victims anyway can count on the nodes of another's.
        gone = (*round_.victims.values(), *victims) if victims else ()
        return has_domains(self.graph, assignment, (victim.holder for victim in gone))

    def _keep_domains(self, head: Head, kept_back: KeptBack) -> None:
        if self.graph.terrain and (footprint := head.nomination.assignment.footprint):
            kept_back.charge(self.graph.terrain.booked, footprint)

    def _fail(self, head: Head, round_: Round, kept_back: KeptBack) -> None:
        group, waiting, queue, nomination, *_ = head
        assignment, group.preemption = nomination.assignment, None
        self.report(group, waiting, nomination, assignment.reasons)
        self._parking.waitlist.end_claims(group.lane.line)
        if _is_parked(head):
            hopeless = nomination.hopeless or assignment.never
            shelf = self._parking.park(group, hopeless=hopeless, lacks=nomination.lacks)
            self._shelves.append(shelf)
            round_.moved = True
        else:
            group.lane.line.blocker = group
            if head.may_rest:
                self._parking.hold_up(group, nomination.lacks)
        if head.keeps_back:
            kept_back.charge(queue, to_keep_back(head))
            self._keep_domains(head, kept_back)

    def _look_down(self, shelf: Shelf) -> None:
        """One of a crowded shelf has failed. The rest need no try if the least of them would."""
        if shelf.scout and isinstance(queue := shelf.lane.route, Queue):
            self.tries += 1
            least = self._nominate(shelf.lane.least_of(shelf))
            is_hopeless = least.hopeless or least.assignment.never
            is_alike = is_hopeless or not shelf.hopeless  # or they may belong on another shelf
            if not least.succeeds and is_alike and (least.hopeless or not queue.is_strict):
                self._parking.give_up_on(shelf, least.lacks)

    def _preempt(self, head: Head, round_: Round, kept_back: KeptBack) -> bool:
        """False if the caller refuses."""
        group, waiting, queue, nomination, *_ = head
        evict = tuple(victim for victim in nomination.victims if not victim.holder.evicted)
        if evict and _is_refused(head, self._claim):
            return False
        kept_back.charge(queue, nomination.assignment.usage)
        self._keep_domains(head, kept_back)
        round_.promised.append((queue, nomination.assignment.usage))
        round_.victims |= {victim.holder.key: victim for victim in nomination.victims}
        reasons = (AwaitingVictims(len(nomination.victims)), *nomination.assignment.reasons)
        group.verdict = Verdict(waiting, reasons, nomination)
        if not queue.is_strict:
            group.lane.line.sticky = group, waiting
        group.preemption = head.preemption or Preemption(waiting, set())
        group.preemption.victims.update(victim.holder.key for victim in nomination.victims)
        if evict:
            group.preemption = group.preemption._replace(has_claim=self._claim is not None)
            for victim in evict:
                self.graph.mark_evicted(victim.holder.key)
                self.graph.loops[queue.root].note_eviction(waiting.key, victim.holder.key)
            self._decisions.append(Preempting(waiting, nomination, evict))
            round_.moved = round_.evicted = True
        return True

    def _reserve(self, head: Head, round_: Round, now: float) -> bool:
        """False if the caller refuses."""
        if _is_refused(head, self._confirm):
            return False
        group, waiting, queue, nomination, *_ = head
        shape, usage = waiting.shape, nomination.assignment.usage
        holder = Holder(
            waiting.key,
            queue.name,
            shape.local_queue,
            usage,
            shape.priority,
            waiting.queued_at,
            now,
            footprint=nomination.assignment.footprint,
        )
        group.verdict = group.preemption = None
        self.backlog.remove(waiting.key)
        self.graph.hold(holder)
        self.graph.loops[queue.root].note_reservation(waiting.key)
        self.sample(shape.local_queue, queue, holder, now)
        self._decisions.append(Reserved(waiting, nomination, holder))
        round_.moved = round_.reserved = True
        return True

    def settle_skipped(self, head: Head, round_: Round, barrier: Barrier, now: float) -> None:
        """If nothing moved, the next cycle would skip the same head, so find it another way."""
        group, waiting, queue, nomination, *_ = head
        again = self.head(group, waiting)  # it now sees what is kept back
        assignment = again.nomination.assignment
        if assignment.fits and not again.nomination.victims and queue.has_room(assignment.usage):
            round_.refused |= not self._reserve(again, round_, now)
            return
        self.report(group, waiting, nomination, (Yielded(),))
        if barrier.shuts_out(again):
            self._parking.hold_up(group, [yielding(queue, x) for x in again.nomination.lacks])
        elif not (queue.is_strict or round_.victims):
            # That can last, so let those behind it try, until the tree comes to rest.
            self._parking.park(group, hopeless=False)
            self._standing_aside.setdefault(queue.root, []).append(group)
            round_.moved = True

    def come_to_rest(self, root: Node) -> None:
        for group in self._standing_aside.pop(root, ()):
            self._parking.readmit(group)

    def take_decisions(self) -> list[Decision]:
        """Call it when nothing is kept back."""
        while self._shelves:
            self._look_down(self._shelves.pop(0))
        decisions, self._decisions = self._decisions, []
        return decisions

    def report(
        self, group: Group, waiting: Waiting, nomination: Nomination, reasons: tuple[Reason, ...]
    ) -> None:
        last, group.verdict = group.verdict, Verdict(waiting, reasons, nomination)
        if last is None or last.waiting is not waiting or last.reasons != reasons:
            self._decisions.append(Failed(waiting, nomination, reasons))

    def sample(self, key: Key, queue: Queue, reserved: Holder | None, now: float) -> None:
        consumption = self.graph.consumption
        if consumption is None or not queue.orders_by_usage:
            return
        tally = self.graph.local_tallies.get(key)
        consumption.sample(key, tally.admitted_usage if tally else {}, now)
        if reserved is not None:
            consumption.penalize(key, reserved.usage)
        self.graph.stale_statuses[LOCAL_QUEUE, key] = None
        self.backlog.rescore(key)


def _is_refused(head: Head, confirm: Confirm | None) -> bool:
    if confirm is None or confirm(head.waiting, head.nomination):
        return False
    head.group.verdict = Verdict(head.waiting, (_ROOM_TAKEN,), head.nomination)
    return True


def _keeps_back(queue: Queue, nomination: Nomination, *, rests: bool) -> bool:
    assignment = nomination.assignment
    is_blocked = assignment.fit is Fit.NEEDS_PREEMPTION and not nomination.victims
    if not is_blocked or queue.takes_back or nomination.hopeless:
        return False
    # One that rests answers only to the graph: what its caller withholds, the caller must guard.
    return not (rests and queue.has_room(assignment.usage))


def _is_parked(head: Head) -> bool:
    """In a StrictFIFO queue, a head that has hope holds up its line instead."""
    return head.nomination.hopeless or not (head.nomination.succeeds or head.queue.is_strict)


def _still_fits(head: Head, round_: Round) -> bool:
    """After the heads before it, with its own victims and theirs counted as gone."""
    victims, usage = head.nomination.victims, head.nomination.assignment.usage
    if any(victim.holder.key in round_.victims for victim in victims):
        return False
    with Trial() as trial:
        for victim in (*round_.victims.values(), *victims):
            trial.charge(victim.queue, victim.holder.usage, -1)
        if not head.queue.has_room(usage):
            return False
    if victims or not round_.promised:
        return True
    # It would start while those victims still run, and they may hold more than was promised.
    with Trial() as trial:
        for queue, promised in round_.promised:
            trial.charge(queue, promised, -1)
        return head.queue.has_room(usage)
