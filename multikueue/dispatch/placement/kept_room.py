"""What reservations keep, and from whom: in a job's try, and while it waits for another."""

import math
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import attrgetter, ne
from typing import NamedTuple

from multikueue.admission.assignment import Fit, Shape
from multikueue.admission.fitting.flavors import assign_flavors
from multikueue.admission.fitting.supplies import Headroom, Lack, Precedence, Room, Source, Supply
from multikueue.admission.preemption.search import Victim
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Trial
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import usage_of
from multikueue.dispatch.placement.keeping import Keeping, keep_quota
from multikueue.dispatch.placement.ladders import Demand
from multikueue.dispatch.placement.making_way import is_large, makes_way, size_of
from multikueue.dispatch.placement.patience import Patience, has_own_quota, own_spare
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.placement.vacancies import Vacancy
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World


class _Grounds(NamedTuple):
    """Those, beside precedence, on which a job might pass a reservation. Many jobs share them."""

    has_own_quota: bool
    is_impatient: bool
    """It has its own quota, and gives way to no borrower."""
    is_small: bool
    size: int
    run_limit: float


class KeptRoom:
    def __init__(self, world: World, backlog: Backlog) -> None:
        self._world = world
        self._backlog = backlog
        self.held: dict[Job, Reservation] = {}
        """In order of precedence."""
        self.on: dict[str, Reservation] = {}
        """The same, by cluster."""
        self.patience = Patience(world, backlog)
        self._basis: list[Node] = []
        self._based: list[Reservation] = []  # on each of those
        self._charges: list[int] = []
        self._vacant: dict[object, Sequence[Room]] = {}
        """Jobs of most sizes are bound by the same reservations, and so have the same room."""
        self._vacant_at = -1  # that count of changes on the workers

    def add(self, reservation: Reservation) -> None:
        everyone = sorted([*self.held.values(), reservation], key=attrgetter("precedence"))
        self.held = {each.holder: each for each in everyone}
        self.on[reservation.mirror.name] = reservation
        self._basis += reservation.basis
        self._based += [reservation] * len(reservation.basis)
        self._charges += (node.charges for node in reservation.basis)

    def remove(self, job: Job) -> Reservation | None:
        if gone := self.held.pop(job, None):
            del self.on[gone.mirror.name]
            first = self._based.index(gone)
            its = slice(first, first + len(gone.basis))
            del self._basis[its], self._based[its], self._charges[its]
        return gone

    def keep_from(
        self,
        job: Job,
        shape: Shape,
        queue: Queue,
        claim: Placement | None,
        trial: Trial,
        waived: Collection[Job],
    ) -> Keeping:
        """Charges to the trial the quota that is kept for jobs that this one must not delay.

        What it has a `claim` to is not kept from it, since others were stopped for that.
        The holders that are `waived` keep only their room.
        """
        if not (binding := self.held and self._binding(job, shape, queue)):
            return Keeping((), trial)
        self._catch_up()
        own = assign_flavors(self._world.graph, shape, preempt=False)
        is_exempt = own.fit is not Fit.IMPOSSIBLE and not own.height  # from other queues' quota
        guarded = [x for x in binding if x.queue is queue] if is_exempt else binding
        guarded = [x for x in guarded if x.holder not in waived] if waived else guarded
        keep_quota(guarded, queue, usage_of(claim.charges) if claim else {}, trial)
        if claim:
            binding = [each for each in binding if each.mirror is not claim.mirror]
        if not is_exempt:
            return Keeping(binding, trial, waived)
        owed = [each for each in binding if each.entitled or each.queue is queue]
        if len(owed) < len(binding) and self.patience.lasts(job, shape, queue):
            return Keeping(binding, trial, waived, self._world.policy.own_quota_delay)
        return Keeping(owed, trial, waived)

    def passed_by(self, victims: Iterable[Victim]) -> set[Job]:
        """The holders of those that would not bind one of these, once it was in line again."""
        passed = set[Job]()
        for holder, queue, _ in victims if self.held else ():
            if shape := holder.key.shape:
                binding = self._binding(holder.key, shape, queue)
                passed |= self.held.keys() - {each.holder for each in binding}
        return passed

    def narrowing(
        self, job: Job, shape: Shape, queue: Queue, demand: Demand | None
    ) -> Callable[[Lack], Lack]:
        """Keeps a job that has failed from being woken by room that it may not have."""
        precedence, limit = self._precedence(job, shape), constraints_of(shape).run_limit
        is_own = has_own_quota(queue, demand)
        grounds = _Grounds(
            has_own_quota=is_own,
            is_impatient=is_own and not self.patience.lasts(job, shape, queue),
            is_small=not is_large(self._world.policy, shape),
            size=size_of(shape.pod_sets),
            run_limit=limit or math.inf,
        )
        may_gain_own = not is_own and any(most >= 0 for most, _ in own_spare(queue, demand))
        if not self.held and (limit or may_gain_own):
            return lambda lack: lack  # to be ready for the first would cost it lists or wakes

        def narrow(lack: Lack) -> Lack:
            if lack.is_open_ended or not isinstance(lack.supply, Headroom | Vacancy):
                return lack
            return lack._replace(
                supply=_Unkept(lack.supply, self, grounds),
                precedence=precedence,
                follows_queue=lack.follows_queue or may_gain_own,
            )

        return narrow

    def rooms(self, supply: Supply, grounds: _Grounds) -> Sequence[Room]:
        """Only the reservations that surely bind a job on those grounds count."""
        if not self.held:
            return (
                self._vacant_beside(supply, []) if isinstance(supply, Vacancy) else supply.rooms()
            )
        self._catch_up()
        policy = self._world.policy
        binding = self._delayed(self.held.values(), grounds.size, grounds.run_limit)
        if grounds.is_small and policy.make_way_for is not None:
            binding = [each for each in binding if not is_large(policy, each.shape)]
        if isinstance(supply, Vacancy):
            owed = [x for x in binding if x.entitled] if grounds.is_impatient else binding
            return self._vacant_beside(supply, owed)
        assert isinstance(supply, Headroom)
        (node, pair), rooms = supply, [*supply.rooms()]
        left = rooms[0].total
        for each in [x for x in binding if x.queue is node] if grounds.has_own_quota else binding:
            if not left:
                break
            is_root = node is each.branch.root
            if kept := each.keeps.quota.get(pair) if is_root else each.quota_at(node, pair):
                left = max(0, left - kept)
                rooms.append(Room(left, left, each.precedence))
        return rooms

    def take_news(self, mirrors: Collection[Mirror]) -> None:
        self._vacant.clear()  # as one of them may no longer be busy
        for reservation in self.held.values():
            if reservation.take_news(mirrors):
                self._world.graph.note_freed(reservation.queue)

    def room_taken(self, mirror: Mirror) -> None:
        """With more to drain there, less quota is kept, even if the newcomer took none of that."""
        if reservation := self.on.get(mirror.name):
            self._world.graph.note_freed(reservation.queue)

    def _vacant_beside(self, vacancy: Vacancy, kept: list[Reservation]) -> Sequence[Room]:
        if self._vacant_at != (count := vacancy.ladder.turnover.count):
            self._vacant_at, self._vacant = count, {}
        if (rooms := self._vacant.get(key := (vacancy, *kept))) is None:
            rooms = self._vacant[key] = vacancy.rooms(kept)
        return rooms

    def _catch_up(self) -> None:
        """With what each keeps, of which little changes from one try to the next."""
        if (charges := list(map(attrgetter("charges"), self._basis))) == self._charges:
            return
        for each in compress(self._based, map(ne, charges, self._charges)):
            if each.review():
                self._vacant.clear()
        self._charges = charges

    def _binding(self, job: Job, shape: Shape, queue: Queue) -> list[Reservation]:
        """Not those after it: it was there first, and may be what their holders wait behind."""
        policy, everyone = self._world.policy, list(self.held.values())
        end = bisect_right(everyone, self._precedence(job, shape), key=attrgetter("precedence"))
        if job in self.held:
            end = min(end, everyone.index(self.held[job]))
        limit = constraints_of(shape).run_limit or math.inf
        binding = self._delayed(everyone[:end], size_of(shape.pod_sets), limit)
        if policy.make_way_for is None:
            return binding
        return [each for each in binding if not makes_way(policy, job, queue, each.shape)]

    def _delayed(
        self, reservations: Iterable[Reservation], size: int, run_limit: float
    ) -> list[Reservation]:
        """Those that a job of this size and limit could delay, and must not."""
        found = [x for x in reservations if x.drains or size < x.size] if size else [*reservations]
        if run_limit == math.inf:
            return found
        ends_at = self._world.now() + run_limit
        return [each for each in found if not each.is_ready_after(ends_at)]

    def _precedence(self, job: Job, shape: Shape) -> Precedence:
        waiting = self._backlog.get(job)
        return waiting.seniority if waiting else (-shape.priority, job.record.received_at, math.inf)


@dataclass(frozen=True, slots=True)
class _Unkept:
    supply: Supply
    kept: KeptRoom
    grounds: _Grounds

    @property
    def sources(self) -> Sequence[Source]:
        return self.supply.sources

    def rooms(self) -> Sequence[Room]:
        return self.kept.rooms(self.supply, self.grounds)
