"""What a workload that cannot go is waiting for, so that nothing else need wake it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.graph import QuotaGraph
from multikueue.admission.needs import Need, needs_of
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Reason
from multikueue.admission.tree import Node, Pair, Usage


class Supply(Protocol):
    def rooms(self) -> Sequence[int]:
        """What is free of it now, in the pieces of which a workload must fit into one."""


class Lack(NamedTuple):
    supply: Supply
    amount: int
    usage: Usage
    """What its queue would be charged, which sets its turn among other queues."""
    may_preempt: bool

    @property
    def least(self) -> int:
        """The room with which it is worth another try. Victims may make up the rest."""
        return 1 if self.may_preempt else self.amount


class Headroom(NamedTuple):
    """What is left below a node's borrowing limit, or of a root's quota."""

    node: Node
    pair: Pair

    def rooms(self) -> Sequence[int]:
        account = self.node.account(self.pair)
        limit = account.borrowing_limit if account.parent else 0
        return [max(0, account.subtree + (limit or 0) - account.used)]


BesideQuota = Callable[[Need, str, Usage], Lack | None]
"""What a need lacks in a flavor of which enough quota is free."""


def lacks_of(
    graph: QuotaGraph, shape: Shape, beside_quota: BesideQuota = lambda *_: None
) -> tuple[Lack, ...]:
    """For each flavor of one need, a thing of which too little is free. Empty if none is so."""
    queue = graph.route(shape.local_queue)
    if not isinstance(queue, Queue):
        return ()
    if graph.terrain and queue.levels and queue.can_preempt:
        return ()  # a change in the nodes alone may give it victims
    needs = needs_of(queue, [replace(p, count=p.min_count or p.count) for p in shape.pod_sets])
    for need in () if isinstance(needs, Reason) else needs:
        lacks = []
        for flavor in need.flavors:
            usage = {(flavor, resource): x for resource, x in need.amounts.items() if x}
            is_too_large = any(x > queue.account(pair).potential() for pair, x in usage.items())
            if is_too_large or need.why_not(graph.catalog.flavors[flavor], None):
                continue
            short = [pair for pair, x in usage.items() if x > queue.account(pair).available()]
            lack = _of_quota(queue, short[0], usage) if short else beside_quota(need, flavor, usage)
            if lack is None:
                break
            lacks.append(lack)
        else:
            return tuple(lacks)
    return ()


def _of_quota(queue: Queue, pair: Pair, usage: Usage) -> Lack | None:
    if any(node.account(pair).private for node in queue.path() if node is not queue):
        return None  # what a cohort keeps to itself is freed with no sign further up
    account = queue.account(pair)
    binding = account.binding(idle=False)
    own = 0 if binding is account else account.private_free()
    return Lack(Headroom(binding.node, pair), usage[pair] - own, usage, queue.can_preempt)
