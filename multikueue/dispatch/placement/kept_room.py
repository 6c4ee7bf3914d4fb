"""What reservations keep, and from whom: in a job's try, and while it waits for another."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.flavors import assign_flavors
from multikueue.admission.fitting.lacks import Narrow
from multikueue.admission.fitting.supplies import Headroom, Lack, Precedence, Room, Supply
from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Trial
from multikueue.admission.reasons import Reason, Remark
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.making_way import is_large, makes_way
from multikueue.dispatch.placement.reservation import Reservation
from multikueue.dispatch.placement.vacancies import Demand, Kept, Vacancy
from multikueue.dispatch.world import World


class _Grounds(NamedTuple):
    """Those, beside precedence, on which a job might pass a reservation. Many jobs share them."""

    has_own_quota: bool
    is_small: bool
    run_limit: float


class KeptRoom:
    def __init__(self, world: World, backlog: Backlog) -> None:
        self._world = world
        self._backlog = backlog
        self.held: dict[Job, Reservation] = {}
        """In order of precedence."""

    def add(self, reservation: Reservation) -> None:
        everyone = sorted([*self.held.values(), reservation], key=attrgetter("precedence"))
        self.held = {each.holder: each for each in everyone}

    def keep_from(self, job: Job, shape: Shape, queue: Queue, trial: Trial) -> list[Reason]:
        """Charges to the trial what is kept for the jobs that this one must not delay."""
        if not (binding := self.held and list(self._binding(job, shape, queue))):
            return []
        own = assign_flavors(self._world.graph, shape, preempt=False)
        remarks: list[Reason] = []
        rooms, quotas = [], dict[Node, Counter[Pair]]()
        path = set(queue.path())
        for each in binding:
            exempt = own.fits and not own.height and each.queue is not queue
            for node, usage in () if exempt else each.charges_along(path):
                quotas.setdefault(node, Counter()).update(usage)
            if each.entitled or not exempt:
                rooms.append(each.placement.offer)
                name, cluster = each.holder.as_known_to(job), each.placement.mirror.name
                remarks.append(Remark(f"room on {cluster} is kept for {name}, long waiting"))
        for node, usage in quotas.items():
            trial.charge(node, usage)
        for offer in rooms:
            trial.charge(offer.predictor.queue, offer.assignment.usage)
        return remarks

    def narrowing(self, job: Job, shape: Shape, queue: Queue, demand: Demand | None) -> Narrow:
        """Keeps a job that has failed from being woken by room that it may not have."""
        if not self.held:
            return lambda lack: lack
        precedence, limit = self._precedence(job, shape), constraints_of(shape).run_limit
        accounts = (
            (queue.account((flavor, demand.resource)), demand.amount)
            for flavor in (queue.flavors_for.get(demand.resource, ()) if demand else ())
            if demand
        )
        spare = [(each.subtree - amount, each.used) for each, amount in accounts]
        grounds = _Grounds(
            has_own_quota=not spare or any(used <= most for most, used in spare),
            is_small=not is_large(self._world.policy, shape),
            run_limit=limit or math.inf,
        )
        may_gain_own = not grounds.has_own_quota and any(most >= 0 for most, _ in spare)
        is_behind = next(iter(self.held.values())).precedence < precedence

        def narrow(lack: Lack) -> Lack:
            if lack.from_victims >= lack.amount:  # the end of a reservation alone may do
                return lack._replace(floor=0) if is_behind else lack
            return lack._replace(
                supply=_Unkept(lack.supply, self, grounds),
                precedence=precedence,
                follows_queue=lack.follows_queue or may_gain_own,
            )

        return narrow

    def rooms(self, supply: Supply, grounds: _Grounds) -> Sequence[Room]:
        """Only the reservations that surely bind a job on those grounds count."""
        policy, now = self._world.policy, self._world.now
        binding = (
            each
            for each in self.held.values()
            if not (grounds.is_small and is_large(policy, each.shape))
            and not each.is_ready_after(now() + grounds.run_limit)
        )
        if isinstance(supply, Vacancy):
            sure = (each for each in binding if each.entitled or not grounds.has_own_quota)
            return supply.rooms([Kept(r.placement.mirror, r.room(), r.precedence) for r in sure])
        assert isinstance(supply, Headroom)
        rooms = [*supply.rooms()]
        for each in binding:
            if not rooms[-1].total:
                break
            if each.queue is supply.node or not grounds.has_own_quota:
                left = max(0, rooms[-1].total - each.quota_at(supply.node, supply.pair))
                rooms.append(Room(left, left, each.precedence))
        return rooms

    def _binding(self, job: Job, shape: Shape, queue: Queue) -> Iterator[Reservation]:
        precedence, limit = self._precedence(job, shape), constraints_of(shape).run_limit
        ends_at = self._world.now() + (limit or math.inf)
        for each in self.held.values():
            if each.holder is job or precedence < each.precedence:
                return  # it was there first, and may be what the holder waits behind
            if not (
                each.is_ready_after(ends_at)
                or makes_way(self._world.policy, job, queue, each.shape)
            ):
                yield each

    def _precedence(self, job: Job, shape: Shape) -> Precedence:
        waiting = self._backlog.get(job)
        return waiting.seniority if waiting else (-shape.priority, job.record.received_at, math.inf)


@dataclass(frozen=True, slots=True)
class _Unkept:
    supply: Supply
    kept: KeptRoom
    grounds: _Grounds

    @property
    def quota(self) -> Headroom | None:
        return self.supply.quota

    def rooms(self) -> Sequence[Room]:
        return self.kept.rooms(self.supply, self.grounds)
