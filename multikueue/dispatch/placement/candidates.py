"""The filter: which workers a job could go to at all, whatever is running there now."""

import math
from collections.abc import Hashable
from functools import cached_property, partial

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.preemption.search import Eligible
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Reason, Remark, Vetoed, describe
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.placement.displacement import Displacement, Displacements
from multikueue.dispatch.placement.ladders import Ladder, Ladders, demand_of
from multikueue.dispatch.placement.prediction import Predictor
from multikueue.dispatch.placement.suitability import Alike, likeness
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.federation import CONNECTING, Federation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World

_REMEMBERED = 20_000  # sets of candidates and predictors together


class OnCluster(Reason, frozen=True):
    cluster: str
    reasons: tuple[Reason, ...]

    def __str__(self) -> str:
        return f"cluster {self.cluster}: {self.detail}"

    @property
    def detail(self) -> str:
        return describe([r for r in self.reasons if not isinstance(r, Vetoed)] or self.reasons)


class Candidates:
    """It looks at a worker only when it is asked about that one, or about them all."""

    def __init__(self, world: World, cache: "CandidateCache", queue: Queue, shape: Shape) -> None:
        self.places = cache.places_for(queue)
        """The queue's clusters, each with its place in the order of preference."""
        self.names = constraints_of(shape).clusters or self.places
        self.demand = demand_of(shape.pod_sets)
        self.is_reachable = cache.is_reachable
        self._world = world
        self._cache = cache
        self._queue = queue
        self._shape = shape
        self._alike = cache.alike.setdefault(likeness(queue, shape), {})
        self._predictors: dict[str, Predictor] = {}
        self._unavailable: dict[str, OnCluster] = {}
        self._never: dict[str, OnCluster] = {}
        self._delays: dict[str, float] = {}
        self._ladders: dict[str, Ladder] = {}
        self._displacements: dict[str, Displacement] = {}

    def predictor(self, name: str) -> Predictor | None:
        """None if the job cannot go there."""
        if name not in self._delays and name not in self._never and name in self.names:
            self._look_at(name)
        return self._predictors.get(name)

    @cached_property
    def usable(self) -> list[Predictor]:
        return list(filter(None, map(self.predictor, dict.fromkeys(self.names))))

    @property
    def is_any_usable(self) -> bool:
        return bool(self._predictors) or any(map(self.predictor, self.names))

    @property
    def unavailable(self) -> list[OnCluster]:
        return self._of_all(self._unavailable)

    @property
    def never(self) -> list[OnCluster]:
        return self._of_all(self._never)

    @cached_property
    def waited(self) -> float:
        """The longest delay that the job is past. It skips any that nothing cheaper could end."""
        waited, least = constraints_of(self._shape).waited, math.inf
        for name in self.names if self._world.delays else ():
            worker = self._world.federation.workers.get(name)
            if worker and waited < least and worker.settings.spill_over_delay < least:
                self.predictor(name)
                least = min(least, self._delays.get(name, math.inf))
        return waited if least == math.inf else max(waited, least)

    @property
    def is_complete(self) -> bool:
        """False for the moment after a takeover in which some worker is yet to be heard from."""
        return all(each.reasons != (Remark(CONNECTING),) for each in self.unavailable)

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """Of the workers that are out of action or avoided, and the others that were looked at."""
        if not self.names:
            return (Remark("the hub has no workers; add one with `multikueue cluster add`"),)
        for name in (*self._world.federation.ailing, *dict(constraints_of(self._shape).avoided)):
            self.predictor(name)
        return *self._unavailable.values(), *self._never.values()

    def ladder(self, flavor: str) -> Ladder:
        """For its `demand`, charged to that global flavor."""
        if flavor not in self._ladders:
            assert self.demand
            constraints = replace(constraints_of(self._shape), waited=self.waited)
            self._ladders[flavor] = self._cache.ladders.ladder(
                self._queue, flavor, self.demand, constraints, self.places
            )
        return self._ladders[flavor]

    def displacement(self, flavor: str) -> Displacement:
        if flavor not in self._displacements:
            ladder, local_queue = self.ladder(flavor), self._shape.local_queue
            self._displacements[flavor] = self._cache.displacements.of(ladder, local_queue)
        return self._displacements[flavor]

    def _of_all(self, found: dict[str, OnCluster]) -> list[OnCluster]:
        names = dict.fromkeys(self.names)
        return [found[name] for name in names if not self.predictor(name) and name in found]

    def _look_at(self, name: str) -> None:
        worker = self._world.federation.workers.get(name)
        self._cache.size += 1
        if worker is None:
            self._never[name] = _remark(name, "there is no MultiKueueCluster of that name")
        elif name not in self.places:
            self._never[name] = _remark(name, f"ClusterQueue {self._queue.name} does not use it")
        elif worker.live is None or worker.mode is not Mode.OPEN:
            closed = worker.mode is not Mode.OPEN and f"it is marked {worker.mode}"
            self._unavailable[name] = _remark(name, closed or worker.public_trouble)
            self._delays[name] = worker.settings.spill_over_delay
        elif (predictor := self._new_predictor(worker.live)).never:
            self._never[name] = OnCluster(name, predictor.never)
        else:
            self._delays[name] = predictor.least_delay
            if (refusal := dict(constraints_of(self._shape).avoided).get(name)) is None:
                self._predictors[name] = predictor
            else:
                self._unavailable[name] = _remark(name, refusal)

    def _new_predictor(self, mirror: Mirror) -> Predictor:
        stock = self._cache.ladders.stock(mirror)
        return Predictor(self._world, stock, self._queue, self._shape, self._alike)


class CandidateCache:
    """Keeps each verdict until configuration or a worker's health changes."""

    def __init__(self, world: World) -> None:
        self.ladders = Ladders(world)
        self.displacements = Displacements()
        self.alike: dict[Hashable, Alike] = {}
        self.size = 0
        self.is_reachable: Eligible = partial(_is_reachable, world.federation)
        """Whether a job can be stopped now. What was worked out with one lapses with the next."""
        self._world = world
        self._known: dict[Shape, Candidates] = {}
        self._places: dict[int, dict[str, int]] = {}

    def forget(self, worker: str | None = None) -> None:
        self._known, self.alike, self._places, self.size = {}, {}, {}, 0
        self.is_reachable = partial(_is_reachable, self._world.federation)
        self.ladders.forget(worker)

    def of(self, queue: Queue, shape: Shape) -> Candidates:
        if self.size >= _REMEMBERED:
            self._known, self.alike, self.size = {}, {}, 0
        if (known := self._known.get(shape)) is None:
            known = self._known[shape] = Candidates(self._world, self, queue, shape)
            self.size += 1
        return known

    def places_for(self, queue: Queue) -> dict[str, int]:
        federation = self._world.federation
        if (key := id(federation.config_of(queue))) not in self._places:
            self._places[key] = federation.clusters_of(queue)
        return self._places[key]


def _is_reachable(federation: Federation, holder: Holder) -> bool:
    run = holder.key.run
    return run is None or federation.mirror_of(run.cluster_id) is not None


def _remark(cluster: str, text: str | None) -> OnCluster:
    return OnCluster(cluster, (Remark(text),))
