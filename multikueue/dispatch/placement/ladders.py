"""The flavors of the whole fleet that could take one kind of pod, whichever queue it comes from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec.structs import replace

from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Pair
from multikueue.admission.reasons import Barred
from multikueue.dispatch.jobs.ask import Constraints
from multikueue.dispatch.placement import flavors
from multikueue.dispatch.placement.ranking import wanted_place
from multikueue.dispatch.placement.stock import Stock
from multikueue.dispatch.placement.turnover import Turnover
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.hardware.accelerators import is_accelerator
from multikueue.model.pods.pod_sets import PodSet

_LADDERS_REMEMBERED = 256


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

    def __init__(self, rungs: list[Rung], priorities: dict[Mirror, int], turnover: Turnover):
        self.rungs = rungs
        self.places = {(rung.mirror, rung.pair) for rung in rungs}
        self.priorities = priorities
        """Such a pod's, on each worker that preempts."""
        self._natives = [rung.mirror.natives for rung in rungs]
        self._promptness = [rung.mirror.promptness for rung in rungs]
        self.turnover = turnover
        self._seen = turnover.count
        self._on: dict[str, list[int]] = {}  # the numbers of each worker's rungs
        for number, rung in enumerate(rungs):
            self._on.setdefault(rung.mirror.name, []).append(number)
            turnover.follow(rung.mirror)
        self._unused = {n: x for n, rung in enumerate(rungs) if (x := rung.spare[rung.pair])}

    @property
    def has_natives(self) -> bool:
        return any(self._natives)

    @property
    def is_any_busy(self) -> bool:
        return any(map(attrgetter("is_busy"), self._promptness))

    def unused(self) -> Mapping[int, int]:
        """By the number of each rung that has any, in no order. A full fleet has few."""
        if self._seen != self.turnover.count:
            for worker in self.turnover.since(self._seen):
                for number in self._on.get(worker, ()):
                    rung = self.rungs[number]
                    self._unused[number] = rung.spare[rung.pair]
                    if not self._unused[number]:
                        del self._unused[number]
            self._seen = self.turnover.count
        return self._unused


class Ladders:
    def __init__(self, world: World) -> None:
        self._world = world
        self._turnover = Turnover()
        self._stocks: dict[str, Stock] = {}
        self._ladders: dict[object, Ladder] = {}
        self._alike: WeakValueDictionary[object, Ladder] = WeakValueDictionary()

    def forget(self, worker: str | None) -> None:
        """After a change of configuration, at the hub or of that worker."""
        self._ladders.clear()
        self._alike.clear()
        self._stocks.pop(worker or "", None)
        self._turnover.forget(worker or "")

    def stock(self, mirror: Mirror) -> Stock:
        if mirror.name not in self._stocks:
            self._stocks[mirror.name] = Stock(self._world, mirror)
        return self._stocks[mirror.name]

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
            preempting = (rung.mirror for rung in rungs if rung.mirror.graph.has_preemption)
            priorities = dict(_priorities(preempting, constraints))
            # Jobs that differ only in what no worker minds then wait in one list for its room.
            likeness = *(rung[:3] for rung in rungs), *priorities.items()
            ladder = self._ladders[key] = self._alike.setdefault(
                likeness, Ladder(rungs, priorities, self._turnover)
            )
        return ladder

    def _rungs(
        self,
        group: tuple[str, ...],
        flavor: str,
        demand: Demand,
        constraints: Constraints,
        places: Mapping[str, int],
    ) -> Iterator[Rung]:
        world, amounts = self._world, {demand.resource: 1}
        for name in constraints.clusters or places:
            worker = world.federation.workers.get(name)
            if not (worker and worker.live and worker.mode is Mode.OPEN and name in places):
                continue
            stock, spare = self.stock(worker.live), worker.live.graph.spare
            for theirs in stock.hardware.values():
                pair = theirs.flavor.name, demand.resource
                if (
                    pair in spare
                    and theirs.cost
                    and theirs.delay <= constraints.waited
                    and not flavors.why_unwanted(constraints, demand.pod_set, amounts, theirs)
                    and flavor in stock.counterparts(group, pair[0], amounts)
                ):
                    wanted = wanted_place(constraints.accelerators, [theirs.model])
                    borrows = pair not in stock.owned and theirs.cost != flavors.LENT_COST
                    tier = Tier(borrows, theirs.cost, wanted, places[name])
                    yield Rung(tier, worker.live, pair, spare)


def _priorities(
    mirrors: Iterable[Mirror], constraints: Constraints
) -> Iterator[tuple[Mirror, int]]:
    for mirror in mirrors:
        priority = mirror.priority_for(constraints.workload_class, constraints.pod_classes)
        if not isinstance(priority, Barred):
            yield mirror, priority.value
