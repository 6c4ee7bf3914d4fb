"""The global cohort graph and the workers' capacity, from running totals: no job is visited."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter

from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Cohort, Queue
from multikueue.admission.quota.tree import Node, Pair, Quota
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.placement.flavors import is_filler
from multikueue.dispatch.reports.fleet_reports import (
    Capacity,
    ClusterUse,
    QuotaUse,
    Tenant,
    Top,
    Tree,
)
from multikueue.model.hardware.accelerators import Custom, accelerator_of
from multikueue.model.quantity import in_base_units
from multikueue.model.resources import CLUSTER_QUEUE, COHORT


@dataclass
class _Totals:
    quota: Counter[Pair] = field(default_factory=Counter)
    used: Counter[Pair] = field(default_factory=Counter)
    running: int = 0
    waiting: int = 0


def tree_of(dispatcher: Dispatcher, only: Container[str] | None = None) -> Tree:
    """With `only`, those ClusterQueues and the cohorts above them, which count only their jobs."""
    graph = dispatcher.world.graph
    nodes = list(_depth_first(node for node in _nodes(graph) if node.parent is None))
    counted = {queue for name, queue in graph.queues.items() if only is None or name in only}
    totals = _totals(nodes, counted, dispatcher.backlog)
    if only is not None:
        shown = {above for queue in counted for above in queue.path()}
        nodes = [node for node in nodes if node in shown]
    return Tree(
        fair_sharing=graph.fair_sharing, tenants=tuple(_tenant(n, totals[n]) for n in nodes)
    )


def top_of(dispatcher: Dispatcher, *, for_admin: bool = False) -> Top:
    custom = dispatcher.world.policy.accelerators
    clusters = (
        ClusterUse(
            name=name,
            cluster_id=worker.cluster_id,
            trouble=worker.trouble if for_admin else worker.public_trouble,
            mode=worker.mode,
            jobs=len(dispatcher.jobs_on(name)),
            objects=worker.live.count_ours() if worker.live else None,
            resources=tuple(_capacities(worker.live.graph, custom)) if worker.live else (),
        )
        for name, worker in sorted(dispatcher.world.federation.workers.items())
    )
    return Top(paused=dispatcher.world.paused, clusters=tuple(clusters))


def _nodes(graph: QuotaGraph) -> list[Node]:
    return [*graph.cohorts.values(), *graph.queues.values()]


def _depth_first(siblings: Iterable[Node]) -> Iterator[Node]:
    for node in sorted(siblings, key=attrgetter("name")):
        yield node
        yield from _depth_first(node.children)


def _totals(nodes: list[Node], counted: set[Queue], backlog: Backlog) -> dict[Node, _Totals]:
    totals = {node: _Totals() for node in nodes}
    for node in nodes:
        for total in (totals[above] for above in node.path()):
            total.quota.update(_nominal(node))
            if isinstance(node, Queue):
                total.used.update(node.tally.reserved_usage)
            if node in counted:
                total.running += node.tally.reserving
                total.waiting += backlog.pending_in_queue(node.name)
    return totals


def _nominal(node: Node) -> dict[Pair, int]:
    return {pair: quota.nominal for pair, quota in node.quotas.items()}


def _tenant(node: Node, totals: _Totals) -> Tenant:
    assert isinstance(node, Queue | Cohort)
    barred, share = node.inactive if isinstance(node, Queue) else node.broken, node.share()
    return Tenant(
        kind=(CLUSTER_QUEUE if isinstance(node, Queue) else COHORT).kind,
        name=node.name,
        parent=node.parent.name if node.parent else None,
        trouble=barred.message if barred else None,
        weight=node.weight,
        share=None if share.weightless else share.value,
        running=totals.running,
        waiting=totals.waiting,
        quotas=tuple(_use(node, pair, totals) for pair in sorted({*totals.quota, *totals.used})),
    )


def _use(node: Node, pair: Pair, totals: _Totals) -> QuotaUse:
    account, own = node.account(pair), node.quotas.get(pair, Quota(0))
    units = partial(in_base_units, pair[1])
    # A cohort's account leaves out the quota that its members never lend.
    kept, kept_in_use = totals.quota[pair] - account.subtree, totals.used[pair] - account.used
    return QuotaUse(
        flavor=pair[0],
        resource=pair[1],
        nominal=units(own.nominal),
        quota=units(totals.quota[pair]),
        borrowing_limit=None if own.borrowing_limit is None else units(own.borrowing_limit),
        lending_limit=None if own.lending_limit is None else units(own.lending_limit),
        used=units(totals.used[pair]),
        borrowed=units(max(0, account.used - account.subtree) if node.parent else 0),
        available=units(max(0, account.available()) + kept - kept_in_use),
        most=units(account.potential() + kept),
    )


def _capacities(worker: QuotaGraph, custom: Custom) -> Iterator[Capacity]:
    quota: Counter[Pair] = Counter()
    used: Counter[Pair] = Counter()
    for node in _nodes(worker):
        quota.update(_nominal(node))
    for queue in worker.queues.values():
        used.update(queue.tally.reserved_usage)
    for pair in sorted({*quota, *used}):
        if not (quota[pair] or used[pair]) and is_filler(worker, pair):
            continue
        flavor, units = worker.catalog.flavors.get(pair[0]), partial(in_base_units, pair[1])
        yield Capacity(
            flavor=pair[0],
            accelerator=accelerator_of(flavor.labels, custom) if flavor else None,
            resource=pair[1],
            capacity=units(quota[pair]),
            used=units(used[pair]),
            free=units(max(0, quota[pair] - used[pair])),
        )
