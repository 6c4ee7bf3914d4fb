"""Runs the admission engine's scheduler over the global graph, with the placer as its judge."""

from collections.abc import Callable
from functools import partial

from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.fitting.supplies import OUTSIDE
from multikueue.admission.queueing.decisions import Failed, Preempting, Reserved
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.queueing.scheduler import Scheduler
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Trial
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Cause
from multikueue.dispatch.launch.launcher import Launcher
from multikueue.dispatch.placement.books import Books, discount
from multikueue.dispatch.placement.displacement import news_from
from multikueue.dispatch.placement.placer import Placer, placements_of
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.placement.reservations import Reservations
from multikueue.dispatch.placement.room_left import (
    has_room,
    has_room_without,
    still_stopping,
    stopping_under,
)
from multikueue.dispatch.world import World


class Turns:
    def __init__(
        self,
        world: World,
        scheduler: Scheduler,
        placer: Placer,
        books: Books,
        launcher: Launcher,
        reservations: Reservations,
    ) -> None:
        self._world = world
        self._scheduler = scheduler
        self._placer = placer
        self._books = books
        self._launcher = launcher
        self._reservations = reservations
        self._tries = 0
        self._has_taken_room = False  # since the nominations that are now confirmed were made
        self._last_tried: int | None = None  # by its arrival, if no room was taken since

    def take(self, tries: int, now: float) -> bool:
        """Cycles until about that many jobs were tried. Returns whether no more are needed."""
        self._tries = 0
        while self._scheduler.has_work() or self._drop_idle_claims():
            if self._tries >= tries:
                return False
            before, self._has_taken_room = self._tries, False
            for decision in self._scheduler.cycle(now):
                self._carry_out(decision)
            self._tries = max(self._tries, before + 1)
            self.notice_room()
        return True

    def _drop_idle_claims(self) -> bool:
        """At rest, one that awaits no victim has had its turn. Returns whether that makes work."""
        idle = [job for job in self._books.claimants if self._waits_in_vain(job)]
        for job in idle:
            self._books.drop_claim(job)
        if idle:
            self.notice_room()
        return bool(idle) and self._scheduler.has_work()

    def _waits_in_vain(self, claimant: Job) -> bool:
        backlog, claim = self._scheduler.backlog, self._books.claim_of(claimant)
        if claim is None or claimant.is_placed or claimant not in backlog:
            return False
        verdict = backlog.verdict(claimant)
        preempts = verdict and verdict.waiting.key is claimant and verdict.nomination.victims
        victims = claim.mirror.making_room[claimant]
        return not (preempts or any(still_stopping(self._world, victims)))

    def notice_room(self) -> None:
        """Wakes the jobs that what has happened on the workers may help."""
        backlog, placer = self._scheduler.backlog, self._placer
        for job in self._books.claimants:
            if job.run is None and job not in backlog:
                self._books.drop_claim(job)
        if not (changed := [each for each in self._world.federation.mirrors if each.has_news]):
            return
        queues = placer.awaiting_news.pop(None, {}) | placer.awaiting_tickets
        placer.awaiting_tickets.clear()
        for mirror in changed:
            mirror.has_news = False
            queues |= placer.awaiting_news.pop(mirror.name, {})
        for queue in queues:
            backlog.wake_queue(queue, hopeless=False)
        for source in (OUTSIDE, *(source for each in changed for source in news_from(each))):
            backlog.parking.waitlist.stir(source)
        self._world.stir()
        self._reservations.room_changed(changed)

    def nominate(self, waiting: Waiting) -> Nomination:
        self._tries, self._last_tried = self._tries + 1, waiting.arrival
        return self._placer.nominate(waiting.key, waiting.shape)

    def confirm(self, waiting: Waiting, nomination: Nomination) -> bool:
        placements = placements_of(nomination)
        claim = self._books.claim_of(waiting.key)
        fits = partial(has_room, self._world, self._books, waiting.key, placements)
        if not fits() or self._is_kept_from(waiting, nomination, claim, fits):
            return False
        self._launcher.launch(waiting.key, placements)
        self._has_taken_room, self._last_tried = True, None
        return True

    def claim(self, waiting: Waiting, nomination: Nomination) -> bool:
        """A preemptor counts on free room too, which no other head of its cycle may have."""
        placement = placements_of(nomination)[0]
        victims = [each.holder.key for each in nomination.victims]
        claim = self._books.claim_of(waiting.key)
        fits = partial(has_room_without, self._world, waiting.key, placement, victims)
        if not fits() or self._is_kept_from(waiting, nomination, claim, fits):
            return False
        self._books.claim(waiting.key, placement, victims)
        self._has_taken_room, self._last_tried = True, None
        return True

    def _is_kept_from(
        self,
        waiting: Waiting,
        nomination: Nomination,
        claim: Placement | None,
        fits_on_worker: Callable[[], bool],
    ) -> bool:
        """Heads that each leave a reservation its room may not do so together.

        A nomination sees neither the heads before it, nor the quota that is kept back for
        preemptors. That is charged by now, so their victims count as gone.
        """
        graph, kept, job = self._world.graph, self._reservations.kept, waiting.key
        if not (kept.held and isinstance(queue := graph.route(waiting.shape.local_queue), Queue)):
            return False
        is_stale = self._has_taken_room and waiting.arrival != self._last_tried
        stopping = stopping_under(self._world, self._books, queue.root, job)
        if not (is_stale or stopping):
            return False
        placement = placements_of(nomination)[0]
        victims = {each.holder.key for each in nomination.victims}
        with Trial() as trial:
            discount(trial, graph, stopping - victims)
            keeping = kept.keep_from(job, waiting.shape, queue, claim, trial, placement.waived)
            keeping.charge(placement.mirror)
            discount(trial, graph, victims)
            return not (queue.has_room(nomination.assignment.usage) and fits_on_worker())

    def _carry_out(self, decision: Reserved | Preempting | Failed) -> None:
        job: Job = decision.waiting.key
        if isinstance(decision, Reserved):
            self._reservations.release(job)
            self._reservations.kept.room_taken(placements_of(decision.nomination)[0].mirror)
        elif isinstance(decision, Preempting):
            for victim in decision.evict:
                why = f"preempted by {job.as_known_to(victim.holder.key)} ({victim.reason})"
                self._launcher.stop(victim.holder.key, Cause.PREEMPTED, why)
        else:
            if not decision.nomination.succeeds:  # or it has only yielded to another preemptor
                self._books.drop_claim(job)
            if not decision.nomination.hopeless:
                self._reservations.passed_over(job)
                self._unblock(job)

    def _unblock(self, head: Job) -> None:
        """Behind the head of a StrictFIFO queue, a preemptor would keep its claim for ever."""
        graph = self._world.graph
        queue = graph.route(head.ask.local_queue)
        for job in self._books.claimants if isinstance(queue, Queue) and queue.is_strict else ():
            if job is not head and not job.is_placed and graph.route(job.ask.local_queue) is queue:
                self._books.drop_claim(job)
