"""What a workload that cannot go is waiting for, so that nothing else need wake it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.needs import Need, needs_of
from multikueue.admission.fitting.supplies import AnyChange, Headroom, Lack
from multikueue.admission.fitting.victim_bounds import (
    Want,
    is_only_for_free,
    is_within_reach,
    with_victims,
)
from multikueue.admission.fitting.victim_supplies import Ground
from multikueue.admission.preemption.search import Contender, Eligible
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Pair, Usage
from multikueue.admission.reasons import Reason


class Surroundings:
    """What bears on a workload beside the graph. Extend it where there is any such thing."""

    eligible: Eligible | None = None

    def lacks(self, need: Need, flavor: str, usage: Usage, only: Pair | None) -> Sequence[Lack]:
        """What a need lacks in a flavor beside quota, of any pair or `only` that. Any would do."""
        return ()

    def ground(self, need: Need, pair: Pair) -> Ground | None:
        return None

    def narrow(self, lack: Lack) -> Lack:
        """Leaves out of a lack's supply what is kept from the workload."""
        return lack


_NONE = Surroundings()


def lacks_of(graph: QuotaGraph, shape: Shape, around: Surroundings = _NONE) -> tuple[Lack, ...]:
    """For each flavor of one need, a thing of which too little is free. Empty if none is so."""
    queue = graph.route(shape.local_queue)
    if not isinstance(queue, Queue):
        return ()
    if graph.terrain and queue.levels and queue.can_preempt:
        return ()  # a change in the nodes alone may give it victims
    needs = needs_of(queue, [replace(p, count=p.min_count or p.count) for p in shape.pod_sets])
    if isinstance(needs, Reason):
        return ()
    contender = Contender(graph, queue, shape.priority, math.inf, around.eligible)
    for need in needs:
        lacks: list[Lack] = []
        for flavor in need.flavors:
            usage = _usage(need, flavor)
            is_too_large = any(x > queue.account(pair).potential() for pair, x in usage.items())
            if is_too_large or need.why_not(graph.catalog.flavors[flavor], None):
                continue
            want = Want(contender, _whole_usage(shape, needs, need, usage), None)
            if not (its := _in_flavor(want, need, flavor, around)):
                break
            lacks += its
        else:
            return _with_any_change(queue, tuple(map(around.narrow, lacks)))
    return ()


def may_rest(graph: QuotaGraph, queue: Queue, lacks: Sequence[Lack]) -> bool:
    """Whether other queues' heads can have their turns without a StrictFIFO head that lacks these.

    One that keeps quota back is called when that matters, if its turn can be foreseen.
    """
    if not lacks or queue.levels:
        return False
    has_tournament = graph.fair_sharing and queue.root.height > 1
    is_plain = not (has_tournament or queue.root in graph.roots_on_terrain)
    may_reclaim = queue.spec.preemption.reclaim_within_cohort != "Never"  # from any newcomer
    return (is_plain and not may_reclaim) or keeps_nothing(graph, queue, lacks)


def keeps_nothing(graph: QuotaGraph, queue: Queue, lacks: Sequence[Lack]) -> bool:
    is_harmless = queue.parent is None or queue.takes_back
    return is_harmless or all(is_only_for_free(graph, queue, each) for each in lacks)


def _in_flavor(want: Want, need: Need, flavor: str, around: Surroundings) -> list[Lack]:
    queue, usage = want.contender.queue, _usage(need, flavor)

    def with_its_victims(lack: Lack) -> list[Lack]:
        return with_victims(want._replace(ground=around.ground(need, lack.pair)), lack)

    short = next((x for x in _limits(queue, usage) if not around.narrow(x).is_met), None)
    beside = around.lacks(need, flavor, usage, short.pair if short else None)
    if not short:
        return [*with_its_victims(beside[0]), *beside[1:]] if beside else []
    # Of two things that it lacks, it waits for the scarcer, or it would be woken for nothing.
    if beside and _is_scarcer(beside, than=short):
        lacks = with_its_victims(beside[0])
        if not any(each.is_open_ended for each in lacks):
            return [*lacks, *beside[1:]]
    return with_its_victims(short)


def _with_any_change(queue: Queue, lacks: tuple[Lack, ...]) -> tuple[Lack, ...]:
    """If its victims might have done, they failed it in a way that nothing here foresees."""
    for lack in lacks if queue.can_preempt else ():
        if lack.needs_victims and is_within_reach(lack):
            return *lacks, Lack(AnyChange(queue.root), lack.pair, 0, lack.usage)
    return lacks


def _is_scarcer(ways: Sequence[Lack], *, than: Lack) -> bool:
    if any(each.is_met for each in ways[1:]):
        return False
    return ways[0].supply.rooms()[0].total <= than.supply.rooms()[0].total


def _usage(need: Need, flavor: str) -> dict[Pair, int]:
    return {(flavor, resource): x for resource, x in need.amounts.items() if x}


def _whole_usage(shape: Shape, needs: list[Need], need: Need, usage: Usage) -> Usage | None:
    """With that usage for one need. None if its size or the others' flavors are open."""
    others = [each for each in needs if each is not need]
    if any(p.min_count for p in shape.pod_sets) or any(len(x.flavors) > 1 for x in others):
        return None
    return (
        sum((Counter(_usage(x, *x.flavors)) for x in others), Counter(usage)) if others else usage
    )


def _limits(queue: Queue, usage: Usage) -> Iterator[Lack]:
    """What it needs under each limit on the way to the root, the scarcest resource first."""
    for pair in sorted(usage, key=lambda pair: queue.account(pair).available() / usage[pair]):
        own, *above = (node.account(pair) for node in queue.path())
        if any(account.private for account in above):
            continue  # what a cohort keeps to itself is freed with no sign further up
        for account in (own, *above):
            amount = usage[pair] - (0 if account is own else own.private_free())
            if amount > 0 and account.is_limit:
                yield Lack(Headroom(account.node, pair), pair, amount, usage)
