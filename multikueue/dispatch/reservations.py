"""Keeps one cluster for a job that smaller ones have passed for too long, so that it drains."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import partial

from multikueue.admission.assignment import Shape
from multikueue.admission.backlog import Backlog
from multikueue.admission.flavors import assign_flavors
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Reason, Remark
from multikueue.admission.tree import Pair, Trial, Usage
from multikueue.dispatch.books import holders_on
from multikueue.dispatch.jobs import Job, in_order, wishes_of
from multikueue.dispatch.making_way import makes_way
from multikueue.dispatch.plans import Placement
from multikueue.dispatch.ranking import accelerators_left
from multikueue.dispatch.records import Milestone, usage_of
from multikueue.dispatch.search import Search
from multikueue.dispatch.survey import Surveys
from multikueue.dispatch.world import World

_SHORTEST_RETRY_SECONDS = 1.0


@dataclass
class _Reservation:
    placement: Placement
    shape: Shape
    entitled: bool
    """It needs no more than its queue's own quota, or than the cohort had free."""
    ready_by: float | None = None


class Reservations:
    def __init__(self, world: World, backlog: Backlog, surveys: Surveys) -> None:
        self._world = world
        self._backlog = backlog
        self._surveys = surveys
        self._held: dict[Job, _Reservation] = {}  # the oldest first
        self._passed: set[Job] = set()

    @property
    def holders(self) -> list[Job]:
        return list(self._held)

    def passed_over(self, job: Job) -> None:
        """It is the first of its shape, and has found no place."""
        if job not in self._passed and self._backlog.is_foremost(job):
            self._passed.add(job)
            self._try_at(job, self._world.policy.reserve_after)

    def release(self, job: Job) -> None:
        if job in self._passed:
            self._passed.remove(job)
            self._world.timers.cancel((job, Reservations))
        if self._held.pop(job, None):
            self._backlog.wake_all(hopeless=False)

    def reconsider(self) -> None:
        """After a change of configuration or of a worker's health."""
        for job in list(self._held):
            del self._held[job]
            self._try_at(job, 0)

    def room_changed(self) -> None:
        for job, reservation in list(self._held.items()):
            reservation.ready_by = None
            if job.shape != reservation.shape:
                del self._held[job]
                self._try_at(job, 0)

    def keep_from(self, job: Job, shape: Shape, queue: Queue, trial: Trial) -> list[Reason]:
        """Charges to the trial what is kept for the jobs that this one must not delay."""
        remarks: list[Reason] = []
        within_own_quota = None
        for holder, reservation in self._held.items():
            if holder is job:
                break
            if in_order([holder, job])[0] is job:
                continue  # it was there first, and may be what the holder waits behind
            if shape.priority > reservation.shape.priority or self._ends_in_time(
                shape, reservation
            ):
                continue
            if makes_way(self._world.policy, job, queue, reservation.shape):
                continue
            placement = reservation.placement
            if within_own_quota is None:
                own = assign_flavors(self._world.graph, shape, preempt=False)
                within_own_quota = own.fits and not own.height
            exempt = within_own_quota and queue.name != placement.queue
            if not exempt:
                its_queue = self._world.graph.queues[placement.queue]
                trial.charge(its_queue, usage_of(placement.charges))
                trial.charge(its_queue.root, _yet_to_drain(placement), -1)
            if reservation.entitled or not exempt:
                trial.charge(placement.offer.outlook.queue, placement.offer.assignment.usage)
                name, cluster = holder.as_known_to(job), placement.mirror.name
                remarks.append(Remark(f"room on {cluster} is kept for {name}, long waiting"))
        return remarks

    def _try_at(self, job: Job, delay: float) -> None:
        at = self._world.now() + delay
        self._world.timers.set((job, Reservations), at, partial(self._reserve, job))

    def _reserve(self, job: Job) -> None:
        graph, shape = self._world.graph, job.shape
        queue = graph.route(job.ask.local_queue)
        if job not in self._backlog or shape is None or not isinstance(queue, Queue):
            self.release(job)
            return
        if placement := self._once_drained(job, shape, queue):
            usage = usage_of(placement.charges)
            nominal = all(amount <= queue.account(pair).nominal for pair, amount in usage.items())
            self._held[job] = _Reservation(placement, shape, nominal or queue.has_room(usage))
            self._backlog.wake_all(hopeless=False)
        else:
            self._try_at(job, max(self._world.policy.reserve_after, _SHORTEST_RETRY_SECONDS))

    def _once_drained(self, job: Job, shape: Shape, queue: Queue) -> Placement | None:
        """The cluster nearest to having room, of those where only hub jobs are in the way."""
        graph, workers = self._world.graph, self._surveys.of(queue, shape)
        taken = {reservation.placement.mirror.name for reservation in self._held.values()}
        names = (name for name in workers.names if name not in taken)
        if not (outlooks := list(filter(None, map(workers.outlook, names)))):
            return None
        search = Search(self._world, job, shape, queue, workers, outlooks)
        with Trial() as trial:
            for each in graph.queues.values():
                trial.charge(each, each.tally.reserved_usage, -1)
            options = list(search.options(preempt=False))
        ours = list(graph.holders.values())
        offers = [offer for option in options for offer in search.offers_without(ours, option)]
        return search.placement(max(offers, key=accelerators_left)) if offers else None

    def _ends_in_time(self, shape: Shape, reservation: _Reservation) -> bool:
        if (limit := wishes_of(shape).run_limit) is None:
            return False
        if reservation.ready_by is None:
            reservation.ready_by = self._ready_by(reservation.placement)
        return self._world.now() + limit <= reservation.ready_by

    def _ready_by(self, placement: Placement) -> float:
        """When the limits that running jobs declare will have made room. Zero if they never do."""
        graph, mirror, usage = self._world.graph, placement.mirror, usage_of(placement.charges)
        ends = ((_deadline(job), holder) for job, holder in graph.holders.items())
        with Trial() as trial:
            for end, holder in sorted((e for e in ends if e[0] < math.inf), key=lambda e: e[0]):
                trial.charge(graph.queues[holder.queue], holder.usage, -1)
                for there in holders_on(mirror, [holder.key], leaving=False):
                    trial.charge(mirror.graph.queues[there.queue], there.usage, -1)
                if graph.queues[placement.queue].has_room(usage) and (
                    placement.offer.outlook.queue.has_room(placement.offer.assignment.usage)
                ):
                    return end
        return 0.0


def _yet_to_drain(placement: Placement) -> Usage:
    """The global quota of the jobs that must still leave its cluster.

    It will be the holder's, so to keep as much again would leave other clusters idle.
    """
    theirs, short = placement.offer.outlook.queue, Counter[Pair]()
    for (flavor, resource), amount in placement.offer.assignment.usage.items():
        lacking = amount - max(0, theirs.account((flavor, resource)).available())
        for charge in placement.charges:
            if charge.worker_flavors.get(resource) == flavor and resource in charge.flavors:
                part = max(0, min(lacking, charge.amounts.get(resource, 0)))
                short[charge.flavors[resource], resource] += part
                lacking -= part
    return short


def _deadline(job: Job) -> float:
    attempt, limit = job.record.open, job.ask.wishes.run_limit
    admitted = attempt.times.get(Milestone.ADMITTED) if attempt else None
    return admitted + limit if admitted and limit else math.inf
