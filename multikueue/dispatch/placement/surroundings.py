"""What a job that found no place lacks beside global quota: room on a worker that is not kept."""

from collections.abc import Callable, Sequence

from multikueue.admission.fitting.lacks import Surroundings
from multikueue.admission.fitting.needs import Need
from multikueue.admission.fitting.supplies import Lack
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Pair, Usage
from multikueue.dispatch.placement.candidates import Candidates
from multikueue.dispatch.placement.displacement import AnyVictim
from multikueue.dispatch.placement.ladders import Demand
from multikueue.dispatch.placement.vacancies import AfterPreemption, Vacancy
from multikueue.dispatch.world import World


class FleetSurroundings(Surroundings):
    def __init__(
        self, world: World, queue: Queue, workers: Candidates, narrow: Callable[[Lack], Lack]
    ) -> None:
        self.eligible = workers.is_reachable
        self._world = world
        self._queue = queue
        self._workers = workers
        self._narrow = narrow

    def lacks(self, need: Need, flavor: str, usage: Usage, only: Pair | None) -> Sequence[Lack]:
        """Empty if some worker has room for it."""
        if not (demand := self._demand_in(need)):
            return ()
        ladder = self._workers.ladder(flavor)
        for resource, amount in ({demand.resource: demand.amount} | demand.amounts).items():
            lack = Lack(Vacancy(ladder, resource), (flavor, resource), amount, usage)
            if only in (None, lack.pair) and not self.narrow(lack).is_met:
                if (self._queue.can_preempt or ladder.priorities) and ladder.is_any_busy:
                    break  # it may be kept from preempting only until that worker has caught up
                return lack, *self._to_displace(flavor, demand, usage)
        return ()

    def ground(self, need: Need, pair: Pair) -> AfterPreemption | None:
        world, demand = self._world, self._demand_in(need)
        if not (world.graph.fair_sharing and demand and demand.resource == pair[1]):
            return None
        return AfterPreemption(Vacancy(self._workers.ladder(pair[0]), pair[1]), world.federation)

    def narrow(self, lack: Lack) -> Lack:
        return self._narrow(lack)

    def _to_displace(self, flavor: str, demand: Demand, usage: Usage) -> Sequence[Lack]:
        if not (supply := self._workers.displacement(flavor)).sources:
            return ()
        lack = Lack(supply, (flavor, demand.resource), demand.amount, usage)
        return [lack._replace(supply=AnyVictim(supply)) if lack.is_met else lack]

    def _demand_in(self, need: Need) -> Demand | None:
        demand = self._workers.demand
        if not (demand and demand.resource in need.amounts):
            return None
        return demand if any(each.name == demand.pod_set.name for each in need.pod_sets) else None
