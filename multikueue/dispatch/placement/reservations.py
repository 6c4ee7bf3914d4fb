"""Keeps one cluster for a job that smaller ones have passed for too long.

A cluster that nearly has room for a large job is kept for it at once, which costs little. Any other
idles in part while it drains, so after each drain it has a rest from them.
"""

from collections.abc import Collection
from itertools import filterfalse, islice

from multikueue.admission.fitting.supplies import Precedence
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Behind
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.candidates import CandidateCache
from multikueue.dispatch.placement.inquiry import Inquiry
from multikueue.dispatch.placement.kept_room import KeptRoom
from multikueue.dispatch.placement.nearest_room import JobsOn, nearest_room
from multikueue.dispatch.placement.overdue import Overdue
from multikueue.dispatch.placement.reservation import NEARLY, Reservation
from multikueue.dispatch.placement.respites import Respites
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World

_SHORTEST_RETRY_SECONDS = 1.0
_OFFERS_AT_A_TIME = 32
_HEIRS_AT_A_TIME = 8
_LARGE_SHARE = 1 / 3  # of a cluster. Room for less comes free often enough by itself
_TRY, _OFFER, _LAPSE, _RENEW = "try to reserve", "offer to drain", "lapse", "renew"  # timers


class Reservations:
    def __init__(
        self, world: World, backlog: Backlog, candidates: CandidateCache, jobs_on: JobsOn
    ) -> None:
        self.kept = KeptRoom(world, backlog)
        self._world = world
        self._backlog = backlog
        self._candidates = candidates
        self._jobs_on = jobs_on
        self._passed: dict[Job, Precedence] = {}
        self._overdue = Overdue()
        """With those that have a reservation."""
        self._resting: set[str] = set()
        self._handed_on: dict[Reservation, None] = {}
        """Those that are no drains."""
        self._respites = Respites(world)
        self._outdated: list[Reservation] = []

    @property
    def holders(self) -> list[Job]:
        return list(self.kept.held)

    def passed_over(self, job: Job) -> None:
        """It is the first of its shape, and has found no place."""
        if not (found := self._in_line(job)):
            return
        waiting, queue = found
        demand = self._candidates.of(queue, waiting.shape).demand
        self.kept.patience.failed(job, waiting.shape, queue, demand)
        if job not in self._passed and self._backlog.is_foremost(job):
            self._passed[job] = waiting.seniority
            self._try_in(self._world.policy.reserve_after, job)

    def release(self, job: Job) -> None:
        """It has a place, or no longer waits for one."""
        if job in self._passed:
            self._overdue.discard(self._passed.pop(job))
            self._world.timers.cancel((job, _TRY))
            self._drop(job)
        if job.is_placed:
            self._follow_usage()

    def reshaped(self, job: Job) -> None:
        """It still waits, but may have another shape or priority."""
        if job not in self._passed or (waiting := self._backlog.get(job)) is None:
            return
        reservation, was = self.kept.held.get(job), self._passed[job]
        if reservation and reservation.shape == waiting.shape:
            return
        self._passed[job] = waiting.seniority
        if self._overdue.discard(was):
            self._start_over(job)

    def reconsider(self) -> None:
        """After a change of configuration or of a worker's health."""
        self._respites.forget_removed()
        overdue, self._overdue = self._overdue, Overdue()
        for job in dict.fromkeys((*self.kept.held, *overdue.jobs)):
            self._start_over(job)

    def room_changed(self, mirrors: Collection[Mirror]) -> None:
        self.kept.take_news(mirrors)
        self._follow_usage()
        for each in filter(None, [self.kept.on.get(mirror.name) for mirror in mirrors]):
            if self._is_behind(each.holder):
                self._start_over(each.holder)
        # With fair sharing, room that comes free is for the lowest share, whatever its job's size.
        for mirror in () if self._world.policy.fair_sharing else mirrors:
            self._hand_on(mirror)

    def _start_over(self, job: Job) -> None:
        """What it holds is renewed before all else, so that no other job gets in between."""
        if reservation := self._take_back(job):
            self._outdated.append(reservation)
            self._world.timers.set(_RENEW, 0, self._renew)
        else:
            self._try_in(0, job)

    def _renew(self) -> None:
        outdated, self._outdated = self._outdated, []
        for old in outdated:
            job, cluster = old.holder, old.mirror.name
            still_waits = job in self._passed and self._fall_due(job)
            is_free = still_waits and cluster not in self.kept.on
            if is_free and (new := self._best(job, [cluster], drains=old.drains)):
                new.began_at = old.began_at
                self._keep(new)
                continue
            self._close(old, with_rest=False)
            if still_waits:
                self._try_in(0, job)

    def _take_back(self, job: Job) -> Reservation | None:
        if reservation := self.kept.remove(job):
            self._wake(reservation)
            self._handed_on.pop(reservation, None)
            self._world.timers.cancel((job, _LAPSE))
        return reservation

    def _drop(self, job: Job) -> None:
        if reservation := self._take_back(job):
            self._close(reservation, with_rest=reservation.drains)

    def _close(self, reservation: Reservation, *, with_rest: bool) -> None:
        now, cluster = self._world.now(), reservation.mirror.name
        self._respites.ended(reservation)
        if with_rest:
            self._resting.add(cluster)
            self._offer_at(now + self._respites.rest_after(reservation), cluster, ())
        elif cluster not in self._resting:
            self._offer_at(now, cluster, ())

    def _give_up(self, job: Job) -> None:
        self._drop(job)
        self._try_in(0, job)

    def _follow_usage(self) -> None:
        for each in filter(Reservation.loses_entitlement, self.kept.held.values()):
            self._wake(each)
        # A job that was not bound has taken the room, and to go on would be a drain.
        for each in list(filterfalse(Reservation.is_nearly_ready, self._handed_on)):
            self._give_up(each.holder)

    def _wake(self, reservation: Reservation) -> None:
        self._world.graph.note_freed(reservation.queue)
        self._backlog.wake_for_room()

    def _in_line(self, job: Job) -> tuple[Waiting, Queue] | None:
        waiting, queue = self._backlog.get(job), self._world.graph.route(job.ask.local_queue)
        return (waiting, queue) if waiting and isinstance(queue, Queue) else None

    def _try_in(self, delay: float, job: Job) -> None:
        self._world.timers.set((job, _TRY), self._world.now() + delay, self._try, job)

    def _try(self, job: Job) -> None:
        if self._fall_due(job):
            taken = self._resting.union(self.kept.on)
            self._drain(job, self._world.federation.workers.keys() - taken)

    def _fall_due(self, job: Job) -> bool:
        """False if it no longer waits."""
        if not (found := self._in_line(job)):
            self.release(job)
            return False
        demand = self._candidates.of(found[1], found[0].shape).demand
        self._overdue.add(self._passed[job], job, demand)
        return True

    def _offer_at(self, at: float, cluster: str, after: Precedence) -> None:
        self._world.timers.set((cluster, _OFFER), at, self._offer, cluster, after)

    def _offer(self, cluster: str, after: Precedence) -> None:
        """To the foremost of the overdue that can use it."""
        self._resting.discard(cluster)
        if cluster in self.kept.on:
            return
        without = filterfalse(self.kept.held.__contains__, self._overdue.after(after))
        jobs = list(islice(without, _OFFERS_AT_A_TIME))
        last = self._passed[jobs[-1]] if jobs else None
        if last and not any(self._drain(job, [cluster]) for job in jobs):
            self._offer_at(self._world.now(), cluster, last)

    def _drain(self, job: Job, clusters: Collection[str]) -> bool:
        if job in self.kept.held or not (reservation := self._best(job, clusters, drains=True)):
            return False
        self._keep(reservation)
        return True

    def _hand_on(self, mirror: Mirror) -> None:
        """To the foremost large job that it nearly has room for, before small ones take that."""
        if mirror.name in self.kept.on or not self._respites.may_hand_on(mirror.name):
            return
        largest, spare = self._candidates.ladders.stock(mirror).largest, mirror.graph.spare

        def suits(resource: str, amount: int) -> bool:
            is_large = amount >= _LARGE_SHARE * largest[resource]
            return is_large and spare.get(("", resource), 0) >= NEARLY * amount

        heirs = filter(self._has_little_to_lose, self._overdue.sized(suits))
        for job in list(islice(heirs, _HEIRS_AT_A_TIME)):
            if new := self._best(job, [mirror.name], drains=False):
                self._drop(job)
                self._keep(new)
                return

    def _has_little_to_lose(self, job: Job) -> bool:
        """A drain's progress is lost if the cluster that is taken for it comes to nothing."""
        had = self.kept.held.get(job)
        return had is None or (had.drains and self._respites.is_in_doubt(had))

    def _is_behind(self, job: Job) -> bool:
        """In a StrictFIFO queue, so that it could not take the room."""
        found = self._in_line(job)
        reasons = self._backlog.why_waiting(job) if found and found[1].is_strict else ()
        return any(isinstance(each, Behind) for each in reasons)

    def _keep(self, reservation: Reservation) -> None:
        job, timers = reservation.holder, self._world.timers
        timers.cancel((job, _TRY))
        timers.set((job, _LAPSE), self._respites.deadline(reservation), self._give_up, job)
        self.kept.add(reservation)
        if not reservation.drains:
            self._handed_on[reservation] = None
        self._wake(reservation)  # so that their reasons name it

    def _best(self, job: Job, clusters: Collection[str], *, drains: bool) -> Reservation | None:
        if not (found := self._in_line(job)):
            self.release(job)
            return None
        world, (waiting, queue) = self._world, found
        workers = self._candidates.of(queue, waiting.shape)
        names = (name for name in workers.names if name in clusters) if clusters else ()
        if not (predictors := list(filter(None, map(workers.predictor, names)))):
            return None
        inquiry = Inquiry(world, job, waiting.shape, queue, workers, predictors)
        if self._is_behind(job) or not (placement := nearest_room(inquiry, self._jobs_on)):
            # No sign comes when a worker's natives have left, or when it is next in turn.
            self._try_in(max(world.policy.reserve_after, _SHORTEST_RETRY_SECONDS), job)
            return None
        reservation = Reservation(world, waiting, queue, placement, drains=drains)
        return reservation if drains or reservation.is_nearly_ready() else None
