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
    """A supply that grows as a cohort's room runs out: a stake in it is met while it is short."""

    cohort: Node
    pair: Pair
    flavors: tuple[str, ...]
    """Those in which its heads would then keep quota."""

    @property
    def sources(self) -> Sequence[Source]:
        return (self.cohort.root,)

    def rooms(self) -> Sequence[Room]:
        left = 0 if self.pair == _ANY_PAIR else Headroom(self.cohort, self.pair).rooms()[0].total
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
    if not (ways := ways_of(graph, queue, shape.pod_sets)):
        return [Lack(Scarcity(queue.root, _ANY_PAIR, tuple(queue.flavors)), _ANY_PAIR, 1, {})]
    stakes, may_go_sooner = list[Lack](), has_own_victims(queue, shape.priority)
    for flavors, usage in ways.items():
        for pair, amount in usage.items():
            is_sought = queue.seeks_victims_for(pair, amount, fair_sharing=graph.fair_sharing)
            if not is_sought and queue.parent is queue.root:
                continue
            for stake in _shortages(queue, flavors, pair, usage):
                if not may_go_sooner:
                    stakes.append(stake._replace(if_covered=not is_sought))
                elif is_sought or queue.root.height > 2:
                    stakes.append(stake._replace(usage={}))
                else:  # no victim could give it an earlier turn than its one cohort does
                    stakes.append(stake._replace(usage={pair: amount}, if_covered=True))
    return stakes


def _shortages(queue: Queue, flavors: tuple[str, ...], pair: Pair, usage: Usage) -> list[Lack]:
    """One for each limit that may leave it short of a pair."""
    account, amount = queue.account(pair), usage[pair]
    if account.borrowing_limit is not None and amount > Headroom(queue, pair).rooms()[0].total:
        return [Lack(Scarcity(queue.root, _ANY_PAIR, flavors), pair, 1, usage, follows_queue=True)]
    return [
        Lack(Scarcity(above.node, pair, flavors), pair, _inverse(amount), usage)
        for above, _ in account.reaching(amount)
        if above.is_limit
    ]


def has_own_victims(queue: Queue, priority: int) -> bool:
    return queue.can_preempt and any(queue.may_displace(priority, x) for x in queue.holders)


def _inverse(amount: int) -> int:
    """It reverses the order of amounts, and keeps their magnitudes apart for the waitlist."""
    return (1 << 128) // amount
