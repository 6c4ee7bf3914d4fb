"""At the start of a term, keeps a job from a place that a worker yet to connect could better.

The hub waits only while workers keep arriving, so one that hangs costs a few seconds at most, and
one that has failed, or that the last leader could not use, costs nothing.
"""

from collections.abc import Callable

from msgspec.structs import replace

from multikueue.admission.assignment import Fit, Shape
from multikueue.admission.fitting.nomination import Nomination
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair
from multikueue.admission.reasons import Remark
from multikueue.dispatch.placement.candidates import Candidates
from multikueue.dispatch.placement.flavors import LENT_COST
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.workers.federation import CONNECTING, Worker
from multikueue.dispatch.world import World

LULL_SECONDS = 3.0
"""After the latest worker to connect."""
LONGEST_SECONDS = 20.0
"""After the first."""


class Arrivals:
    def __init__(self, world: World, gave_up: Callable[[], None]) -> None:
        self.awaited: dict[str, Worker] = {}
        self._world = world
        self._gave_up = gave_up
        self._first_at: float | None = None
        self._kept: dict[tuple[Node, Pair], int] = {}
        """The quota that waiting jobs would have taken, with the highest of their priorities."""

    def urgency(self, name: str) -> tuple[bool, tuple[int, float], int]:
        """Lower for a worker that is worth connecting to sooner."""
        federation = self._world.federation
        worker = federation.workers.get(name) or Worker(name)  # it may have just been removed
        return worker.was_down, self._least_cost(worker), federation.place_of(name)

    def worker_changed(self, name: str) -> None:
        """Every waiting job is about to be tried again."""
        workers, now = self._world.federation.workers, self._world.now()
        has_arrived = name in workers and workers[name].live is not None
        if is_first := has_arrived and self._first_at is None:
            self._first_at = now
            self.awaited = {each.name: each for each in workers.values() if not each.was_down}
        if self._first_at is None or not self.awaited:
            return
        if is_first or (has_arrived and name in self.awaited):
            at = min(now + LULL_SECONDS, self._first_at + LONGEST_SECONDS)
            self._world.timers.set(Arrivals, at, self._give_up)
        self._kept.clear()
        self.awaited = {
            key: each
            for key, each in self.awaited.items()
            if each.trouble == CONNECTING and key in workers
        }
        if not self.awaited:
            self._world.timers.cancel(Arrivals)

    def put_off(
        self, found: Nomination, shape: Shape, queue: Queue, workers: Candidates, *, in_turn: bool
    ) -> Nomination | None:
        """What stands for the nomination, if it succeeds and the job had better wait.

        Out of turn a job holds its quota already, so it neither keeps any nor is kept from it.
        """
        if not found.succeeds:
            return None
        wanted = [(queue.root, pair) for pair in found.assignment.usage if in_turn]
        if rival := self._rival(found, shape, workers):
            why = f"the hub is still connecting to {rival}, which may have a better place for it"
        elif any(self._kept.get(each, shape.priority - 1) >= shape.priority for each in wanted):
            why = "a job that is ahead of it waits for the hub to connect to a cluster"
        else:
            return None
        for each in wanted:
            self._kept[each] = max(self._kept.get(each, shape.priority), shape.priority)
        # As one that is blocked, it keeps its quota from the other heads of this cycle too.
        return Nomination(
            replace(found.assignment, fit=Fit.NEEDS_PREEMPTION, reasons=(Remark(why),))
        )

    def _rival(self, found: Nomination, shape: Shape, workers: Candidates) -> str | None:
        if found.victims:  # any worker may have fitter ones, even if the job cannot go there
            return next(iter(self.awaited))
        placement: Placement = found.payload[0]
        cost = placement.offer.cost.place, placement.offer.cost.price
        could_be_lent = cost != LENT_COST and any(each.tier for each in shape.pod_sets)
        any_may_do = could_be_lent or placement.offer.victims or not placement.starts_at_once
        for name, worker in self.awaited.items():
            if (any_may_do or self._least_cost(worker) < cost) and _is_open(worker, workers):
                return name
        return None

    def _least_cost(self, worker: Worker) -> tuple[int, float]:
        """Its flavors are not known yet, and their labels could make them of the first kind."""
        cluster, kinds = worker.settings, self._world.policy.capacity
        usual = (kinds[0].price if kinds else 0) if cluster.price is None else cluster.price
        own = (each.price for each in cluster.flavors.values() if each.price is not None)
        return 0, min([usual, *own])

    def _give_up(self) -> None:
        self.awaited = {}
        self._gave_up()


def _is_open(worker: Worker, workers: Candidates) -> bool:
    """To the job whose candidates these are."""
    is_listed = worker.name in workers.names and worker.name in workers.places
    is_due = worker.settings.spill_over_delay <= workers.waited
    return is_listed and is_due and worker.mode is Mode.OPEN
