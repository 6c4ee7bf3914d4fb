"""What a workload that cannot go is waiting for, so that nothing else need wake it."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.needs import Need, needs_of
from multikueue.admission.fitting.supplies import Headroom, Lack
from multikueue.admission.fitting.victim_bounds import is_only_for_free, with_victims
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Usage
from multikueue.admission.reasons import Reason

BesideQuota = Callable[[Need, str, Usage], Sequence[Lack]]
"""What a need lacks in a flavor of which enough quota is free: any one of these would do."""
Narrow = Callable[[Lack], Lack]
"""Leaves out of a lack's supply what is kept from the workload."""


def lacks_of(
    graph: QuotaGraph,
    shape: Shape,
    beside_quota: BesideQuota = lambda *_: (),
    narrow: Narrow = lambda lack: lack,
) -> tuple[Lack, ...]:
    """For each flavor of one need, a thing of which too little is free. Empty if none is so."""
    queue = graph.route(shape.local_queue)
    if not isinstance(queue, Queue):
        return ()
    if graph.terrain and queue.levels and queue.can_preempt:
        return ()  # a change in the nodes alone may give it victims
    needs = needs_of(queue, [replace(p, count=p.min_count or p.count) for p in shape.pod_sets])
    for need in () if isinstance(needs, Reason) else needs:
        lacks: list[Lack] = []
        for flavor in need.flavors:
            usage = {(flavor, resource): x for resource, x in need.amounts.items() if x}
            is_too_large = any(x > queue.account(pair).potential() for pair, x in usage.items())
            if is_too_large or need.why_not(graph.catalog.flavors[flavor], None):
                continue
            short = next((each for each in _limits(queue, usage) if not narrow(each).is_met), None)
            if not (its := [short] if short else beside_quota(need, flavor, usage)):
                break
            lacks += *with_victims(graph, queue, shape.priority, its[0]), *its[1:]
        else:
            return tuple(map(narrow, lacks))
    return ()


def may_rest(graph: QuotaGraph, queue: Queue, lacks: Sequence[Lack]) -> bool:
    """Whether a StrictFIFO head, while it lacks these, keeps nothing from other queues' heads."""
    if not lacks or queue.levels:
        return False
    is_harmless = queue.parent is None or queue.takes_back
    return is_harmless or all(is_only_for_free(graph, queue, each) for each in lacks)


def _limits(queue: Queue, usage: Usage) -> Iterator[Lack]:
    """What it needs under each limit on the way to the root, the scarcest resource first."""
    for pair in sorted(usage, key=lambda pair: queue.account(pair).available() / usage[pair]):
        own, *above = (node.account(pair) for node in queue.path())
        if any(account.private for account in above):
            continue  # what a cohort keeps to itself is freed with no sign further up
        for account in (own, *above):
            amount = usage[pair] - (0 if account is own else own.private_free())
            if amount > 0 and (account.borrowing_limit is not None or not account.parent):
                yield Lack(Headroom(account.node, pair), pair, amount, usage)
