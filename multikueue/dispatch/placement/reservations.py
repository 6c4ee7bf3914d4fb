"""Keeps one cluster for a job that smaller ones have passed for too long, so that it drains.

A cluster idles in part while it drains, so after each reservation it has a rest from them.
"""

from collections.abc import Collection
from itertools import islice

from sortedcontainers import SortedDict

from multikueue.admission.fitting.supplies import Precedence
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Trial
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.books import holders_among
from multikueue.dispatch.placement.candidates import CandidateCache
from multikueue.dispatch.placement.inquiry import Inquiry
from multikueue.dispatch.placement.kept_room import KeptRoom
from multikueue.dispatch.placement.ranking import accelerators_left
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.placement.vacated import Vacated
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World

_SHORTEST_RETRY_SECONDS = 1.0
_LONGEST_REST_SECONDS = 7 * 24 * 3600  # a job that never ends may have been in the way for months
_OFFERS_AT_A_TIME = 32


class Reservations:
    def __init__(self, world: World, backlog: Backlog, candidates: CandidateCache) -> None:
        self.kept = KeptRoom(world, backlog)
        self._world = world
        self._backlog = backlog
        self._candidates = candidates
        self._passed: dict[Job, Precedence] = {}
        self._overdue: SortedDict[Precedence, Job] = SortedDict()
        """Those that wait for a cluster that can be kept."""
        self._taken: set[str] = set()
        """The clusters that are kept, or have a rest."""

    @property
    def holders(self) -> list[Job]:
        return list(self.kept.held)

    def passed_over(self, job: Job) -> None:
        """It is the first of its shape, and has found no place."""
        waiting = self._backlog.get(job)
        if waiting and job not in self._passed and self._backlog.is_foremost(job):
            self._passed[job] = waiting.seniority
            self._try_in(self._world.policy.reserve_after, job)

    def release(self, job: Job) -> None:
        if job not in self._passed:
            return
        self._overdue.pop(self._passed.pop(job), None)
        self._world.timers.cancel((job, Reservations))
        if reservation := self._drop(job):
            now, cluster = self._world.now(), reservation.mirror.name
            rest = (now - reservation.began_at) * (1 / self._world.policy.reserve_share - 1)
            self._offer_at(now + min(rest, _LONGEST_REST_SECONDS), cluster, ())

    def reshaped(self, job: Job) -> None:
        """It still waits, but may have another shape or priority."""
        if job not in self._passed or (waiting := self._backlog.get(job)) is None:
            return
        reservation, was = self.kept.held.get(job), self._passed[job]
        self._passed[job] = waiting.seniority
        if self._overdue.pop(was, None) or (reservation and reservation.shape != waiting.shape):
            self._start_over(job)

    def reconsider(self) -> None:
        """After a change of configuration or of a worker's health."""
        overdue, self._overdue = self._overdue, SortedDict()
        for job in (*self.kept.held, *overdue.values()):
            self._start_over(job)

    def room_changed(self, mirrors: Collection[Mirror]) -> None:
        for reservation in self.kept.held.values():
            if reservation.take_news(mirrors):
                self._world.graph.note_freed(reservation.queue)

    def _start_over(self, job: Job) -> None:
        if reservation := self._drop(job):
            self._offer_at(self._world.now(), reservation.mirror.name, ())
        self._try_in(0, job)

    def _drop(self, job: Job) -> Reservation | None:
        if reservation := self.kept.remove(job):
            self._wake(reservation)
        return reservation

    def _wake(self, reservation: Reservation) -> None:
        self._world.graph.note_freed(reservation.queue)
        self._backlog.wake_for_room()

    def _try_in(self, delay: float, job: Job) -> None:
        self._world.timers.set((job, Reservations), self._world.now() + delay, self._try, job)

    def _try(self, job: Job) -> None:
        if job not in self._backlog:
            self.release(job)
            return
        self._overdue[self._passed[job]] = job
        self._reserve(job, self._world.federation.workers.keys() - self._taken)

    def _offer_at(self, at: float, cluster: str, after: Precedence) -> None:
        self._world.timers.set((cluster, Reservations), at, self._offer, cluster, after)

    def _offer(self, cluster: str, after: Precedence) -> None:
        """To the foremost of the overdue that can use it."""
        if any(each.mirror.name == cluster for each in self.kept.held.values()):
            return
        self._taken.discard(cluster)
        turns = list(
            islice(self._overdue.irange(after, inclusive=(False, True)), _OFFERS_AT_A_TIME)
        )
        if not any(self._reserve(self._overdue[turn], [cluster]) for turn in turns) and turns:
            self._offer_at(self._world.now(), cluster, turns[-1])

    def _reserve(self, job: Job, clusters: Collection[str]) -> bool:
        """The one nearest to having room, of those where only hub jobs are in the way."""
        world, waiting = self._world, self._backlog.get(job)
        queue = world.graph.route(job.ask.local_queue)
        if waiting is None or not isinstance(queue, Queue):
            self.release(job)
            return False
        workers = self._candidates.of(queue, waiting.shape)
        names = (name for name in workers.names if name in clusters) if clusters else ()
        if not (predictors := list(filter(None, map(workers.predictor, names)))):
            return False
        inquiry = Inquiry(world, job, waiting.shape, queue, workers, predictors)
        with Trial() as trial:
            trial.vacate(queue)
            options = list(inquiry.options(preempt=False))
        ours = holders_among(world.graph, inquiry.mirrors)
        offers = [offer for option in options for offer in Vacated(inquiry, option).offers(ours)]
        if not offers:  # a worker's natives give no sign when they have left
            self._try_in(max(world.policy.reserve_after, _SHORTEST_RETRY_SECONDS), job)
            return False
        placement = inquiry.placement(max(offers, key=accelerators_left))
        del self._overdue[self._passed[job]]
        world.timers.cancel((job, Reservations))
        self._taken.add(placement.mirror.name)
        self.kept.add(reservation := Reservation(world, waiting, queue, placement))
        self._wake(reservation)  # so that their reasons name it
        return True
