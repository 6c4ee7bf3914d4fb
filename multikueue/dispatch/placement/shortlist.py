"""In a large fleet, the few workers that are worth asking about a job.

Each test here is far cheaper than a prediction, and errs only on the side of asking.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.quota.holders import Holder
from multikueue.admission.reasons import Barred, Remark
from multikueue.dispatch.placement.candidates import Candidates
from multikueue.dispatch.placement.flavors import LENT_COST
from multikueue.dispatch.placement.keeping import Keeping
from multikueue.dispatch.placement.ladders import Demand, Rung
from multikueue.dispatch.placement.ranking import Rank, delay_step
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.quantity import format_amount

Prospect = tuple[Rank, Assignment, Rung]
"""The best rank that an offer there could have, with these global flavors."""
Ask = Callable[[Assignment, Mirror], list[Rank]]
"""Gives the ranks of that worker's offers to start the job at once."""


class Shortlist:
    def __init__(
        self,
        workers: Candidates,
        shape: Shape,
        demand: Demand,
        claimed: Mirror | None,
        keeping: Keeping,
    ) -> None:
        """Where the job has `claimed` room, there is more for it than is unused."""
        self._claimed = [claimed] if claimed else []
        self._keeping = keeping
        self._workers = workers
        self._shape = shape
        self._demand = demand
        self._packs = wants_accelerator(demand.amounts)

    def go_through(
        self, options: Sequence[Assignment], ask: Ask, now: float, *, patient: bool
    ) -> None:
        """Asks the most promising workers first, and stops when no other could do better."""
        own = (
            each for option in options for mirror in self._claimed for each in ask(option, mirror)
        )
        best = min(own, default=None)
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
        return {*self._claimed, *(rung.mirror for rung, _ in self._with_room(option))}

    def might_hold(self, mirror: Mirror, gone: Sequence[Holder]) -> bool:
        """Were these holders of its own gone."""
        resource = self._demand.resource
        freed = sum([x for each in gone for pair, x in each.usage.items() if pair[1] == resource])
        room = mirror.graph.spare.get(("", resource), 0) + freed
        return room >= self._demand.amount or mirror in self._claimed

    def go_through_displacers(self, options: Sequence[Assignment], ask: Ask, now: float) -> None:
        """As `go_through`, for the room that a worker would make by its own preemption."""
        each = (self._displacing(place, option) for place, option in enumerate(options))
        best: Rank | None = None
        for promise, option, rung in heapq.merge(*each, key=itemgetter(0)):
            if best and promise >= best:
                break
            closer = promise._replace(delay=delay_step(rung.mirror, now, provisioned=False))
            if not (best and closer >= best):
                best = min(filter(None, (best, *ask(option, rung.mirror))), default=None)

    def about_the_rest(self, *, any_named: bool) -> Remark:
        _, resource, amounts = self._demand
        needed = f"{format_amount(resource, amounts[resource])} {resource}"
        return Remark(f"no {'other ' * any_named}cluster has room for it: it needs {needed}")

    def _best_first(self, options: Sequence[Assignment]) -> Iterable[Prospect]:
        each = (self._prospects(place, option) for place, option in enumerate(options))
        return heapq.merge(*each, key=itemgetter(0))

    def _prospects(self, flavor_place: int, option: Assignment) -> Iterator[Prospect]:
        for rung, free in self._with_room(option):
            yield self._promise(flavor_place, option, rung, free), option, rung

    def _displacing(self, flavor_place: int, option: Assignment) -> Iterator[Prospect]:
        """The best first. Few are looked at, so they are sorted before they are given ranks."""
        amount = self._demand.amount
        footholds = self._workers.displacement(self._flavor(option)).footholds(amount)
        for each in sorted(footholds, key=lambda foothold: foothold.outlook(amount)):
            victims, height, *_ = each.outlook(amount)
            promise = self._promise(flavor_place, option, each.rung, each.available)
            yield promise._replace(victims=victims, height=height), option, each.rung

    def _with_room(self, option: Assignment) -> Iterator[tuple[Rung, int]]:
        """In each tier the fullest come first, which packs accelerators tightly."""
        (_, _, amounts), amount, keeping = self._demand, self._demand.amount, self._keeping
        ladder = self._workers.ladder(self._flavor(option))
        unused = sorted(ladder.unused().items())
        roomy = [(ladder.rungs[number], free) for number, free in unused if free >= amount]
        if keeping:
            unkept = ((r, free - keeping.of_spare(r.mirror, r.pair)) for r, free in roomy)
            roomy = [(rung, free) for rung, free in unkept if free >= amount]
        for _, tier in groupby(roomy, lambda each: each[0].tier):
            for rung, free in sorted(tier, key=itemgetter(1)) if self._packs else tier:
                if all(rung.spare.get(("", r), 0) >= x for r, x in amounts.items()):
                    yield rung, free

    def _promise(self, flavor_place: int, option: Assignment, rung: Rung, free: int) -> Rank:
        """Each term is the least that it could turn out to be."""
        height, price, wanted, place = rung.tier
        return Rank(
            minus_size=-sum(each.count for each in option.pod_sets),
            provisioned=False,
            victims=0,
            delay=0,
            height=height,
            price=price,
            wanted_place=wanted,
            flavor_place=flavor_place,
            cluster_place=place,
            accelerators_left=free - self._demand.amount if self._packs else 0,
        )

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

    def _flavor(self, option: Assignment) -> str:
        pod_set, resource, _ = self._demand
        return next(each for each in option.pod_sets if each.name == pod_set.name).flavors[resource]
