"""Races: tickets on a few workers at once. The first to be admitted wins, and the rest go.

A race is never stored. Tickets start nothing, so a new leader collects them and races again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from multikueue.dispatch.actions import Enter, Reply
from multikueue.dispatch.attempts.collector import Collector
from multikueue.dispatch.attempts.stuck import why_declined
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import usage_of
from multikueue.dispatch.observations import TicketEnded, TicketOutcome
from multikueue.dispatch.placement.books import Books, ticket_token
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.remote.tickets import TicketPlan
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.conditions import is_true
from multikueue.model.errors import Problem
from multikueue.model.objects import Key, Object
from multikueue.model.workload_states import checks_of, in_play

_SEEN_WITHIN_SECONDS = 60  # or it was made and deleted in a gap of the watch


@dataclass(frozen=True, slots=True)
class Ticket:
    key: Key
    placement: Placement
    sent_at: float


@dataclass(slots=True)
class Race:
    began_at: float
    tickets: dict[Mirror, Ticket] = field(default_factory=dict)
    is_won: bool = False
    """Only the winner's ticket is then left."""
    is_mixed: bool = False
    """Its tickets have had different global charges, so the job's is the most of each flavor."""

    @property
    def placements(self) -> list[Placement]:
        return [ticket.placement for ticket in self.tickets.values()]

    def admits(self, placement: Placement) -> bool:
        others = (each.offer for each in self.placements)
        return not self.is_won and placement.offer.may_race_with(others)

    def is_charged_for(self, placement: Placement) -> bool:
        usages = [usage_of(other.charges) for other in self.placements]
        return not usages or usage_of(placement.charges) in usages


class Races:
    def __init__(
        self,
        world: World,
        books: Books,
        collector: Collector,
        *,
        won: Callable[[Job], None],
        turned_down: Callable[[Job, Placement, Problem], None],
        lost: Callable[[Job], None],
    ) -> None:
        self.of: dict[Job, Race] = {}
        self._world = world
        self._books = books
        self._collector = collector
        self._won = won
        self._turned_down = turned_down
        self._lost = lost
        self._serials = count()

    def enter(self, job: Job, placements: Sequence[Placement], *, any_charge: bool = False) -> bool:
        """Starts a race, or adds to one as far as the limits allow. Returns whether it did."""
        race, limits = self.of.get(job) or Race(self._world.now()), self._world.policy.races
        before = len(race.tickets)
        for placement in placements:
            if len(race.tickets) < limits.clusters and race.admits(placement):
                is_charged = race.is_charged_for(placement)
                if is_charged or any_charge:
                    race.is_mixed |= not is_charged
                    self._send(job, race, placement)
                    self._recharge(job, race)
        if race.tickets and job not in self.of:
            self.of[job] = race
            self._world.timers.set((job, Race), race.began_at + limits.patience, self._world.stir)
        return len(race.tickets) > before

    def leave(self, job: Job) -> None:
        if race := self.of.get(job):
            self._close(job)
            for mirror in list(race.tickets):
                self._drop(job, race, mirror)

    def take_winner(self, job: Job) -> tuple[Ticket, float]:
        """With when the race began. The ticket stays the job's, for the attempt to adopt."""
        race = self._close(job)
        [ticket] = race.tickets.values()
        self._end(job, ticket, TicketOutcome.WON)
        ticket.placement.mirror.has_news = True  # another job of its queue may now have a ticket
        return ticket, race.began_at

    def ticket_changed(self, job: Job, mirror: Mirror, key: Key) -> None:
        race = self.of.get(job)
        if race is None or (ticket := race.tickets.get(mirror)) is None or ticket.key != key:
            return
        workload = mirror.tickets.get(key)
        if (reserved := mirror.graph.holders.get(key)) or why_declined(workload):
            mirror.release(ticket_token(job), replaced_by=reserved)
        failed = _why_a_check_failed(workload)
        if failed or workload is None or not in_play(workload) or is_true(workload, "Evicted"):
            # An evicted ticket keeps its quota until it is deleted.
            why = failed or why_declined(workload) or "its ticket was deleted or deactivated"
            self._lose(job, race, mirror, Problem(why))
        elif is_true(workload, "Admitted") and not race.is_won:
            race.is_won, now = True, self._world.now()
            for each, entry in list(race.tickets.items()):
                if entry.placement.offer.is_provisioned:
                    took = (now - entry.sent_at) * (1 if each is mirror else 2)
                    each.promptness.note(took, now, provisioned=True)
                if each is not mirror:
                    self._drop(job, race, each)
            self._recharge(job, race)
            self._won(job)

    def withdraw_from(self, mirror: Mirror) -> None:
        """The tickets on a worker that is away are collected when it returns."""
        for job, race in list(self.of.items()):
            if mirror in race.tickets:
                self._lose(job, race, mirror, None)

    def describe(self, job: Job) -> Iterator[str]:
        for mirror, ticket in self.of[job].tickets.items():
            workload = mirror.tickets.get(ticket.key)
            checks = checks_of(workload)
            said = [check["message"] for check in checks if check.get("message")]
            if is_true(workload or {}, "QuotaReserved"):
                why = ": ".join(["waiting for nodes to be provisioned", *said[:1]])
            else:
                why = why_declined(workload) or "in line"
            yield f"cluster {mirror.name}: {why}"

    def _send(self, job: Job, race: Race, placement: Placement) -> None:
        mirror, offer, now = placement.mirror, placement.offer, self._world.now()
        # No leader, earlier or later, makes the same name, so a late request cannot confuse it.
        serial = f"{int(now * 1000):x}-{next(self._serials) % 4096:x}"
        name = f"{job.key[1][:32].rstrip('.-')}-{job.uid[:8]}-{serial}"
        ticket = race.tickets[mirror] = Ticket((job.key[0], name), placement, now)
        job.tickets += (ticket.key,)
        if offer.predictor.queue.has_room(offer.assignment.usage):
            self._books.hold_room(ticket_token(job), job, mirror, offer.assignment.usage)
        if offer.is_provisioned:
            mirror.requests.add(ticket.key)
        else:
            self._world.among_natives[job] = placement.queue
        priority, queue = offer.predictor.priority, offer.predictor.shape.local_queue[1]
        is_taken = (job.kind, job.key) in mirror.copies
        plan = TicketPlan(name, placement.plan, queue, priority, offer.is_provisioned, is_taken)
        on_reply = partial(self._replied, job, race, ticket)
        self._world.send(Enter(mirror.name, job.key, job.kind, plan), on_reply)

    def _replied(self, job: Job, race: Race, ticket: Ticket, reply: Reply) -> None:
        mirror = ticket.placement.mirror
        is_wanted = self.of.get(job) is race and race.tickets.get(mirror) is ticket
        if not is_wanted or ticket.key in mirror.tickets:
            return
        if reply.error:
            self._lose(job, race, mirror, reply.error)
        else:
            look = partial(self.ticket_changed, job, mirror, ticket.key)
            self._world.timers.set(ticket.key, self._world.now() + _SEEN_WITHIN_SECONDS, look)

    def _lose(self, job: Job, race: Race, mirror: Mirror, why: Problem | None) -> None:
        outcome = TicketOutcome.REFUSED if why else TicketOutcome.WITHDRAWN
        ticket = self._drop(job, race, mirror, outcome)
        if why:
            self._turned_down(job, ticket.placement, why)
        if not race.tickets:
            self._close(job)
            self._lost(job)
        else:
            self._recharge(job, race)

    def _recharge(self, job: Job, race: Race) -> None:
        if race.is_mixed:
            self._books.take_quota(job, *race.placements)

    def _close(self, job: Job) -> Race:
        self._world.timers.cancel((job, Race))
        self._world.among_natives.pop(job, None)
        return self.of.pop(job)

    def _end(self, job: Job, ticket: Ticket, outcome: TicketOutcome) -> None:
        self._world.timers.cancel(ticket.key)
        cluster = ticket.placement.mirror.name
        self._world.observe(TicketEnded(job, cluster, ticket.key[1], ticket.sent_at, outcome))

    def _drop(
        self, job: Job, race: Race, mirror: Mirror, outcome: TicketOutcome = TicketOutcome.WITHDRAWN
    ) -> Ticket:
        ticket = race.tickets.pop(mirror)
        job.drop_ticket(ticket.key)
        self._end(job, ticket, outcome)
        if all(other.placement.offer.is_provisioned for other in race.tickets.values()):
            self._world.among_natives.pop(job, None)
        mirror.release(ticket_token(job))
        mirror.has_news = True
        if ticket.key not in mirror.tickets:
            mirror.end_request(ticket.key)
        self._collector.review_ticket(mirror, ticket.key)
        return ticket


def _why_a_check_failed(ticket: Object | None) -> str | None:
    """Kueue evicts for a `Retry` only after its backoff, which a race should not sit out."""
    checks = checks_of(ticket)
    failed = (check for check in checks if check["state"] in ("Retry", "Rejected"))
    return next((check.get("message") or f"check {check['name']} failed" for check in failed), None)
