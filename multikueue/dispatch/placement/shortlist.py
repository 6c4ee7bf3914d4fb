"""In a large fleet, the few workers that are worth asking about a job.

Each test here is far cheaper than a prediction, and errs only on the side of asking.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import itemgetter

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Barred, Remark
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.placement.candidates import Candidates
from multikueue.dispatch.placement.flavors import LENT_COST
from multikueue.dispatch.placement.ranking import Rank, delay_step
from multikueue.dispatch.placement.vacancies import Demand, Ladder, Rung
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.quantity import format_amount

Prospect = tuple[Rank, Assignment, Rung]
"""The best rank that an offer there could have, with these global flavors."""
Ask = Callable[[Assignment, Mirror], list[Rank]]
"""Gives the ranks of that worker's offers to start the job at once."""


class Shortlist:
    def __init__(self, workers: Candidates, shape: Shape, demand: Demand) -> None:
        self._workers = workers
        self._shape = shape
        self._demand = demand

    def go_through(
        self, options: Sequence[Assignment], ask: Ask, now: float, *, patient: bool
    ) -> None:
        """Asks the most promising workers first, and stops when no other could do better."""
        best: Rank | None = None
        busy = []
        for promise, option, rung in self._best_first(options):
            if best and promise >= best:
                break
            if rung.mirror.promptness.is_busy:
                busy.append((option, rung.mirror))
            elif (closer := self._on_closer_look(promise, rung, now)) and not (
                best and closer >= best
            ):
                best = min(filter(None, (best, *ask(option, rung.mirror))), default=None)
        if best is None:
            for option, mirror in busy:
                ask(option, mirror)
        elif patient:
            for promise, option, rung in self._best_first(options):
                if promise.price[0] < best.price[0]:  # its nodes may be worth a wait
                    ask(option, rung.mirror)

    def with_room(self, option: Assignment) -> set[Mirror]:
        return {rung.mirror for rung in self._ladder(option).with_room(self._demand)}

    def displacers(self, options: Sequence[Assignment]) -> list[Mirror]:
        """Those that might preempt for it."""
        mirrors = dict.fromkeys(m for option in options for m in self._ladder(option).displacers())
        return list(filter(self._has_victims, mirrors))

    def about_the_rest(self, *, any_named: bool) -> Remark:
        _, resource, amounts = self._demand
        needed = f"{format_amount(resource, amounts[resource])} {resource}"
        return Remark(f"no {'other ' * any_named}cluster has room for it: it needs {needed}")

    def _best_first(self, options: Sequence[Assignment]) -> Iterable[Prospect]:
        each = (self._prospects(place, option) for place, option in enumerate(options))
        return heapq.merge(*each, key=itemgetter(0))

    def _prospects(self, flavor_place: int, option: Assignment) -> Iterator[Prospect]:
        demand, size = self._demand, sum(each.count for each in option.pod_sets)
        packs = wants_accelerator(demand.amounts)
        for rung in self._ladder(option).with_room(demand):
            height, price, wanted, place = rung.tier
            left = rung.spare[rung.pair] - demand.amount if packs else 0
            promise = Rank(  # each term is the least that it could turn out to be
                minus_size=-size,
                provisioned=False,
                victims=0,
                delay=0,
                height=height,
                price=price,
                wanted_place=wanted,
                flavor_place=flavor_place,
                cluster_place=place,
                accelerators_left=left,
            )
            yield promise, option, rung

    def _on_closer_look(self, promise: Rank, rung: Rung, now: float) -> Rank | None:
        """By the job's own queue there. None if that has no room."""
        mirror, amount = rung.mirror, self._demand.amount
        queue = mirror.graph.route(mirror.queue_for(self._shape.local_queue))
        if isinstance(queue, Barred):
            return promise  # asking gives the reason
        if rung.pair not in queue.quotas or queue.account(rung.pair).available() < amount:
            return None
        provisioned = bool(queue.checks and queue.checks_for([rung.pair[0]]))
        is_lent = promise.price == LENT_COST
        return promise._replace(
            provisioned=provisioned,
            delay=delay_step(mirror, now, provisioned=provisioned),
            height=0 if is_lent else queue.account(rung.pair).borrowing_height(amount),
        )

    def _ladder(self, option: Assignment) -> Ladder:
        pod_set, resource, _ = self._demand
        assigned = next(each for each in option.pod_sets if each.name == pod_set.name)
        return self._workers.ladder(assigned.flavors[resource])

    def _has_victims(self, mirror: Mirror) -> bool:
        queue = mirror.graph.route(mirror.queue_for(self._shape.local_queue))
        if not isinstance(queue, Queue):
            return False
        policy, constraints = queue.spec.preemption, constraints_of(self._shape)
        if policy.reclaim_within_cohort != "Never" and queue.parent:
            return True
        if policy.within_cluster_queue == "Never":
            return False
        own = mirror.priority_for(constraints.workload_class, constraints.pod_classes)
        return not isinstance(own, Barred) and any(each < own.value for each in queue.holders)
