"""What a StrictFIFO head would keep back from its cohort, and how scarce that must be first."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.needs import needs_of
from multikueue.admission.fitting.supplies import Headroom, Lack, Room, Source
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Pair, Usage
from multikueue.admission.reasons import Reason
from multikueue.model.pods.pod_sets import PodSet

_MOST_WAYS = 16
_ANY_PAIR: Pair = "", ""


class Scarcity(NamedTuple):
    """A supply that grows as a root's quota runs out: a stake in it is met while it is short."""

    root: Node
    pair: Pair
    flavors: tuple[str, ...]
    """Those in which its heads would then keep quota."""

    @property
    def sources(self) -> Sequence[Source]:
        return (self.root,)

    def rooms(self) -> Sequence[Room]:
        left = 0 if self.pair == _ANY_PAIR else Headroom(self.root, self.pair).rooms()[0].total
        return [Room(_inverse(left + 1), _inverse(left + 1))]


def ways_of(
    graph: QuotaGraph, queue: Queue, pod_sets: Sequence[PodSet]
) -> dict[tuple[str, ...], Usage]:
    """The charge for each choice of flavors that it could be given. Empty if there are too many."""
    needs, known = needs_of(queue, pod_sets), graph.catalog.flavors
    if isinstance(needs, Reason):
        return {}
    choices = [[x for x in need.flavors if not need.why_not(known[x], None)] for need in needs]
    ways: dict[tuple[str, ...], Usage] = {}
    for flavors in product(*choices) if math.prod(map(len, choices)) <= _MOST_WAYS else ():
        usage = Counter[Pair]()
        for need, flavor in zip(needs, flavors, strict=True):
            usage.update({(flavor, name): x for name, x in need.amounts.items() if x})
        ways[flavors] = usage
    return ways


def stakes_of(graph: QuotaGraph, queue: Queue, shape: Shape) -> list[Lack]:
    """While none is met, it keeps nothing. No stake's usage gives it a later turn than it has."""

    def stake(flavors: tuple[str, ...], pair: Pair, amount: int, usage: Usage) -> Lack:
        return Lack(Scarcity(queue.root, pair, flavors), pair, _inverse(amount), usage)

    if not (ways := ways_of(graph, queue, shape.pod_sets)):
        return [stake(tuple(queue.flavors), _ANY_PAIR, 1, {})]
    stakes, may_go_sooner = [], has_own_victims(queue, shape.priority)
    for flavors, usage in ways.items():
        for pair, amount in usage.items():
            if not queue.seeks_victims_for(pair, amount, fair_sharing=graph.fair_sharing):
                continue
            its = stake(flavors, pair, amount, {} if may_go_sooner else usage)
            is_limited = queue.account(pair).borrowing_limit is not None
            if is_limited and amount > Headroom(queue, pair).rooms()[0].total:
                its = stake(flavors, _ANY_PAIR, 1, its.usage)._replace(follows_queue=True)
            stakes.append(its)
    return stakes


def has_own_victims(queue: Queue, priority: int) -> bool:
    return queue.can_preempt and any(queue.may_displace(priority, x) for x in queue.holders)


def _inverse(amount: int) -> int:
    """It reverses the order of amounts, and keeps their magnitudes apart for the waitlist."""
    return (1 << 128) // amount
