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
from multikueue.dispatch.placement.nearest_room import nearest_room
from multikueue.dispatch.placement.overdue import Overdue
from multikueue.dispatch.placement.reservation import NEARLY, Reservation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.timers import backoff

_SHORTEST_RETRY_SECONDS = 1.0
_LONGEST_REST_SECONDS = 7 * 24 * 3600  # a job that never ends may have been in the way for months
_OFFERS_AT_A_TIME = 32
_HEIRS_AT_A_TIME = 8
_LARGE_SHARE = 1 / 3  # of a cluster. Room for less comes free often enough by itself
_LAPSE_SECONDS = 12 * 3600  # what still runs there by then may never end
_TRY, _OFFER, _LAPSE = "try to reserve", "offer to drain", "lapse"  # names of timers


class Reservations:
    def __init__(self, world: World, backlog: Backlog, candidates: CandidateCache) -> None:
        self.kept = KeptRoom(world, backlog)
        self._world = world
        self._backlog = backlog
        self._candidates = candidates
        self._passed: dict[Job, Precedence] = {}
        self._overdue = Overdue()
        """With those that have a reservation."""
        self._resting: set[str] = set()
        self._handed_on: dict[Reservation, None] = {}
        """Those that are no drains."""
        self._lapses: dict[str, tuple[int, float]] = {}
        """By cluster: how many in a row, and until when it is not handed on."""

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
        if job.is_placed and (reservation := self.kept.held.get(job)):
            self._lapses.pop(reservation.mirror.name, None)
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
        for gone in self._lapses.keys() - self._world.federation.workers.keys():
            del self._lapses[gone]
        overdue, self._overdue = self._overdue, Overdue()
        for job in dict.fromkeys((*self.kept.held, *overdue.jobs)):
            had = self.kept.held.get(job)
            self._start_over(job, had if had in self._handed_on else None)

    def room_changed(self, mirrors: Collection[Mirror]) -> None:
        for reservation in self.kept.held.values():
            if reservation.take_news(mirrors):
                self._world.graph.note_freed(reservation.queue)
        self._follow_usage()
        for mirror in mirrors:
            self._find_heir(mirror)

    def _start_over(self, job: Job, handed: Reservation | None = None) -> None:
        self._drop(job, with_rest=False)
        self._world.timers.set((job, _TRY), self._world.now(), self._try, job, handed)

    def _drop(self, job: Job, *, with_rest: bool = True) -> None:
        if not (reservation := self.kept.remove(job)):
            return
        self._wake(reservation)
        now, cluster = self._world.now(), reservation.mirror.name
        self._handed_on.pop(reservation, None)
        self._world.timers.cancel((cluster, _LAPSE))
        if reservation.drains and with_rest:
            rest = (now - reservation.began_at) * (1 / self._world.policy.reserve_share - 1)
            self._resting.add(cluster)
            self._offer_at(now + min(rest, _LONGEST_REST_SECONDS), cluster, ())
        elif cluster not in self._resting:
            self._offer_at(now, cluster, ())

    def _follow_usage(self) -> None:
        for each in filter(Reservation.loses_entitlement, self.kept.held.values()):
            self._wake(each)
        # A job that was not bound has taken the room, and to go on would be a drain.
        for each in list(filterfalse(Reservation.is_nearly_ready, self._handed_on)):
            self._start_over(each.holder)

    def _lapse(self, reservation: Reservation) -> None:
        """Each pause is longer, or a job that never ends would idle the cluster half the time."""
        cluster = reservation.mirror.name
        count = self._lapses.get(cluster, (0, 0))[0] + 1
        pause = backoff(count, first=_LAPSE_SECONDS, longest=_LONGEST_REST_SECONDS)
        self._lapses[cluster] = count, self._world.now() + pause
        self._start_over(reservation.holder)

    def _wake(self, reservation: Reservation) -> None:
        self._world.graph.note_freed(reservation.queue)
        self._backlog.wake_for_room()

    def _in_line(self, job: Job) -> tuple[Waiting, Queue] | None:
        waiting, queue = self._backlog.get(job), self._world.graph.route(job.ask.local_queue)
        return (waiting, queue) if waiting and isinstance(queue, Queue) else None

    def _try_in(self, delay: float, job: Job) -> None:
        self._world.timers.set((job, _TRY), self._world.now() + delay, self._try, job, None)

    def _try(self, job: Job, handed: Reservation | None) -> None:
        """A cluster that it was `handed` stays its own if that still suits, but for no longer."""
        if not (found := self._in_line(job)):
            self.release(job)
            return
        demand = self._candidates.of(found[1], found[0].shape).demand
        self._overdue.add(self._passed[job], job, demand)
        if not (handed and self._hand_on(handed.mirror.name, job, since=handed.began_at)):
            taken = self._resting.union(self.kept.on)
            self._drain(job, self._world.federation.workers.keys() - taken)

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

    def _find_heir(self, mirror: Mirror) -> None:
        """The foremost large job that it nearly has room for, before small ones take that."""
        if not self._may_hand_on(mirror.name):
            return
        largest, spare = self._candidates.ladders.stock(mirror).largest, mirror.graph.spare

        def suits(resource: str, amount: int) -> bool:
            is_large = amount >= _LARGE_SHARE * largest[resource]
            return is_large and spare.get(("", resource), 0) >= NEARLY * amount

        for job in list(islice(self._overdue.sized(suits), _HEIRS_AT_A_TIME)):
            if self._hand_on(mirror.name, job, since=self._world.now()):
                return

    def _may_hand_on(self, cluster: str) -> bool:
        """With fair sharing, room that comes free is for the lowest share, whatever its size."""
        is_paused = cluster in self._lapses and self._world.now() < self._lapses[cluster][1]
        return not (is_paused or cluster in self.kept.on or self._world.policy.fair_sharing)

    def _hand_on(self, cluster: str, job: Job, *, since: float) -> bool:
        """Not in place of a drain, whose progress would be lost if this came to nothing."""
        if job in self.kept.held or not self._may_hand_on(cluster) or self._is_behind(job):
            return False
        if not ((new := self._best(job, [cluster], drains=False)) and new.is_nearly_ready()):
            return False
        new.began_at = since
        self._keep(new)
        self._handed_on[new] = None
        self._world.timers.set((cluster, _LAPSE), since + _LAPSE_SECONDS, self._lapse, new)
        return True

    def _is_behind(self, job: Job) -> bool:
        """In a StrictFIFO queue, so that it could not take the room."""
        found = self._in_line(job)
        reasons = self._backlog.why_waiting(job) if found and found[1].is_strict else ()
        return any(isinstance(each, Behind) for each in reasons)

    def _keep(self, reservation: Reservation) -> None:
        self._world.timers.cancel((reservation.holder, _TRY))
        self.kept.add(reservation)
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
        placement = nearest_room(Inquiry(world, job, waiting.shape, queue, workers, predictors))
        if not placement:  # a worker's natives give no sign when they have left
            self._try_in(max(world.policy.reserve_after, _SHORTEST_RETRY_SECONDS), job)
            return None
        return Reservation(world, waiting, queue, placement, drains=drains)
