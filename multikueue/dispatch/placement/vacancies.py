"""Where in the fleet there is unused quota for one kind of pod, whichever queue it comes from."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec.structs import replace

from multikueue.admission.fitting.lacks import Narrow
from multikueue.admission.fitting.supplies import CLOSED, Lack, Precedence, Room
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Pair, Usage
from multikueue.admission.reasons import Barred
from multikueue.dispatch.jobs.ask import Constraints
from multikueue.dispatch.placement import flavors
from multikueue.dispatch.placement.ranking import wanted_place
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.hardware.accelerators import is_accelerator, wants_accelerator
from multikueue.model.pods.pod_sets import PodSet

_LADDERS_REMEMBERED = 256
_ENDLESS = 2**62


class Kept(NamedTuple):
    """Free room on a worker that is not for the jobs after some precedence."""

    mirror: Mirror
    amounts: Usage
    """As in `QuotaGraph.spare`."""
    after: Precedence


class Tier(NamedTuple):
    """The best that an offer on a rung could be, in the parts of a rank that never change."""

    height: int
    price: tuple[int, float]
    wanted_place: int
    cluster_place: int


class Rung(NamedTuple):
    """One flavor of one worker."""

    tier: Tier
    mirror: Mirror
    pair: Pair
    spare: Mapping[Pair, int]
    """The worker's own, so it is always up to date."""


class Demand(NamedTuple):
    """The pod set and the resource that matter most to a job, and the least that it could take."""

    pod_set: PodSet
    resource: str
    amounts: dict[str, int]

    @property
    def amount(self) -> int:
        return self.amounts[self.resource]


def demand_of(pod_sets: Sequence[PodSet]) -> Demand | None:
    demands: list[Demand] = []
    for pod_set in pod_sets:
        pods = pod_set.min_count or pod_set.count
        amounts = {name: each * pods for name, each in pod_set.requests if each * pods}
        demands += (Demand(pod_set, name, amounts) for name in amounts)
    scarce = (each for each in demands if is_accelerator(each.resource))
    return next(scarce, None) or next(iter(demands), None)


class Ladder:
    """The rungs that could stand for one global flavor, the most promising first."""

    def __init__(self, rungs: list[Rung], ceilings: dict[Mirror, float]) -> None:
        self.rungs = rungs
        self._ceilings = ceilings
        """For each worker that preempts, the priority below which it may do so for such a pod."""

    def displacers(self) -> list[Mirror]:
        """The workers that might have victims now."""
        return [each for each, top in self._ceilings.items() if each.graph.lowest_priority < top]

    def with_room(self, demand: Demand) -> Iterator[Rung]:
        """In each tier the fullest come first, which packs accelerators tightly."""
        amount, packs = demand.amount, wants_accelerator(demand.amounts)
        roomy = [rung for rung in self.rungs if rung.spare[rung.pair] >= amount]
        for _, tier in groupby(roomy, attrgetter("tier")):
            for rung in sorted(tier, key=lambda each: each.spare[each.pair]) if packs else tier:
                if all(rung.spare.get(("", r), 0) >= x for r, x in demand.amounts.items()):
                    yield rung

    def lacks(
        self, flavor: str, demand: Demand, usage: Usage, narrow: Narrow, *, may_preempt: bool
    ) -> list[Lack]:
        """Empty if some worker has room for it."""
        if (may_preempt or self._ceilings) and [
            r for r in self.rungs if r.mirror.promptness.is_busy
        ]:
            return []  # it may be kept from preempting only until that worker has caught up
        for resource, amount in ({demand.resource: demand.amount} | demand.amounts).items():
            vacancy = Vacancy(self, resource)
            lack = Lack(vacancy, (flavor, resource), amount, usage)
            if not narrow(lack).is_met:
                # With no floor: freed room may go to a job that the worker would preempt for it.
                supply = _Displacement(vacancy)
                displacing = lack._replace(supply=supply, from_victims=amount, floor=0)
                return [lack, displacing] if self._ceilings else [lack]
        return []


class Vacancy(NamedTuple):
    """A ladder's supply of one resource."""

    ladder: Ladder
    resource: str

    @property
    def quota(self) -> None:
        return None

    def rooms(self, kept: Sequence[Kept] = ()) -> Sequence[Room]:
        """`kept` is in order of precedence, and names no worker twice."""
        rungs = self.ladder.rungs
        if [rung for rung in rungs if rung.mirror.natives]:
            return [Room(_ENDLESS, _ENDLESS)]  # a job may get in line among them, with no room
        is_own, anywhere = rungs and rungs[0].pair[1] == self.resource, ("", self.resource)
        pieces = [
            (mirror, key, room)
            for _, mirror, pair, spare in rungs
            if (room := spare.get(key := pair if is_own else anywhere))
            and not mirror.promptness.is_busy
        ]
        withheld = {each.mirror: each.amounts for each in kept}
        left = [
            room - withheld[m].get(key, 0) if m in withheld else room for m, key, room in pieces
        ]
        largest, total, rooms = max(left, default=0), sum(left), []
        restored = defaultdict(list)
        for (mirror, _, room), rest in zip(pieces, left, strict=True) if kept else ():
            restored[mirror].append((room, rest))
        for each in reversed(kept):
            rooms.append(Room(largest, total, each.after))
            for room, rest in restored.get(each.mirror, ()):
                largest, total = max(largest, room), total + room - rest
        return [Room(largest, total), *reversed(rooms)]


class _Displacement(NamedTuple):
    """The room on workers that might make up the rest by their own preemption."""

    vacancy: Vacancy

    @property
    def quota(self) -> None:
        return None

    def rooms(self) -> Sequence[Room]:
        return self.vacancy.rooms() if self.vacancy.ladder.displacers() else [CLOSED]


class _Stock:
    """What one worker's configuration offers."""

    def __init__(self, world: World, mirror: Mirror) -> None:
        graph = mirror.graph
        known = graph.catalog.flavors.values()
        self.hardware = [flavors.hardware_of(each, mirror.settings, world.policy) for each in known]
        policies = [(queue.parent, queue.spec.preemption) for queue in graph.queues.values()]
        self.preempts = any(queue.can_preempt for queue in graph.queues.values())
        self.reclaims = any(
            parent and its.reclaim_within_cohort != "Never" for parent, its in policies
        )
        quotas = (each for queue in graph.queues.values() for each in queue.quotas.items())
        self.owned = {pair for pair, quota in quotas if quota.nominal}
        """In all other pairs, every queue has to borrow."""


class Vacancies:
    def __init__(self, world: World) -> None:
        self._world = world
        self._stocks: dict[str, _Stock] = {}
        self._ladders: dict[object, Ladder] = {}
        self._alike: WeakValueDictionary[object, Ladder] = WeakValueDictionary()

    def forget(self, worker: str | None) -> None:
        """After a change of configuration, at the hub or of that worker."""
        self._ladders.clear()
        self._alike.clear()
        self._stocks.pop(worker or "", None)

    def ladder(
        self,
        queue: Queue,
        flavor: str,
        demand: Demand,
        constraints: Constraints,
        places: Mapping[str, int],
    ) -> Ladder:
        """`places` must be the same object for all queues with the same clusters."""
        # With all that does not bear on a flavor's suitability left out, many shapes share one.
        constraints = replace(
            constraints, run_limit=None, node_lifetime=None, avoided=(), doubted=()
        )
        constraints = replace(constraints, references=())
        pod_set = replace(demand.pod_set, count=1, min_count=None, requests=())
        group = queue.flavors_for[demand.resource]
        key = id(places), constraints, pod_set, demand.resource, group, flavor
        if (ladder := self._ladders.get(key)) is None:
            if len(self._ladders) >= _LADDERS_REMEMBERED:
                del self._ladders[next(iter(self._ladders))]
            found = self._rungs(group, flavor, demand, constraints, places)
            rungs = sorted(found, key=attrgetter("tier"))
            preempting = (rung.mirror for rung in rungs if self._stock(rung.mirror).preempts)
            ceilings = {mirror: self._ceiling(mirror, constraints) for mirror in preempting}
            # Jobs that differ only in what no worker minds then wait in one list for its room.
            likeness = *(rung[:3] for rung in rungs), *ceilings.items()
            ladder = self._ladders[key] = self._alike.setdefault(likeness, Ladder(rungs, ceilings))
        return ladder

    def _ceiling(self, mirror: Mirror, constraints: Constraints) -> float:
        if self._stock(mirror).reclaims:
            return math.inf
        priority = mirror.priority_for(constraints.workload_class, constraints.pod_classes)
        return -math.inf if isinstance(priority, Barred) else priority.value

    def _rungs(
        self,
        group: Collection[str],
        flavor: str,
        demand: Demand,
        constraints: Constraints,
        places: Mapping[str, int],
    ) -> Iterator[Rung]:
        world, amounts = self._world, {demand.resource: 1}
        ours = [world.graph.catalog.flavors[name] for name in group]
        for name in constraints.clusters or places:
            worker = world.federation.workers.get(name)
            if not (worker and worker.live and worker.mode is Mode.OPEN and name in places):
                continue
            stock, spare = self._stock(worker.live), worker.live.graph.spare
            for theirs in stock.hardware:
                pair = theirs.flavor.name, demand.resource
                if (
                    pair in spare
                    and theirs.cost
                    and theirs.delay <= constraints.waited
                    and not flavors.why_unwanted(constraints, demand.pod_set, amounts, theirs)
                    and flavor in flavors.counterparts(ours, theirs, amounts, world.policy)
                ):
                    wanted = wanted_place(constraints.accelerators, [theirs.model])
                    borrows = pair not in stock.owned and theirs.cost != flavors.LENT_COST
                    tier = Tier(borrows, theirs.cost, wanted, places[name])
                    yield Rung(tier, worker.live, pair, spare)

    def _stock(self, mirror: Mirror) -> _Stock:
        if mirror.name not in self._stocks:
            self._stocks[mirror.name] = _Stock(self._world, mirror)
        return self._stocks[mirror.name]
