"""The state of a quota graph and of its waiting workloads, under Kueue's names."""

import math
from functools import partial

from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.holders import Tally
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node
from multikueue.admission.reasons import Barred
from multikueue.model.objects import Key
from multikueue.model.quantity import in_base_units
from multikueue.telemetry.metrics import Gauges

_PENDING = "Workloads that wait. An inadmissible one was tried, and waits for a change."
_RESERVING = "Workloads that hold quota."
_ADMITTED = "Workloads that are admitted and not finished."
_RESERVED = "The quota that is held, in devices, cores or bytes."
_USED = "The quota that admitted workloads hold."
_SHARE = "Thousandths of its parent's quota that it borrows, over its weight."


def queue_gauges(backlog: Backlog) -> Gauges:
    gauges, graph = Gauges(), backlog.graph
    for queue in graph.queues.values():
        _of_cluster_queue(gauges, backlog, queue)
        _of_quota(gauges, queue)
    for key in graph.catalog.local_queues:
        _of_local_queue(gauges, backlog, key)
    for cohort in graph.cohorts.values() if graph.fair_sharing else ():
        gauges.set("kueue_cohort_weighted_share", _SHARE, _share(cohort), cohort=cohort.name)
    return gauges


def _of_cluster_queue(gauges: Gauges, backlog: Backlog, queue: Queue) -> None:
    gauge = partial(gauges.set, cluster_queue=queue.name)
    pending, parked = backlog.pending_in_queue(queue.name), backlog.parked_in_queue(queue.name)
    gauge("kueue_pending_workloads", _PENDING, pending - parked, status="active")
    gauge("kueue_pending_workloads", _PENDING, parked, status="inadmissible")
    gauge("kueue_reserving_active_workloads", _RESERVING, queue.tally.reserving)
    gauge("kueue_admitted_active_workloads", _ADMITTED, queue.tally.admitted)
    is_going = queue.terminating or not queue.declared
    state = "terminating" if is_going else "pending" if queue.inactive else "active"
    for each in ("pending", "active", "terminating"):
        gauge("kueue_cluster_queue_status", "1 for its state.", each == state, status=each)
    if backlog.graph.fair_sharing:
        cohort = queue.parent_name or ""
        gauge("kueue_cluster_queue_weighted_share", _SHARE, _share(queue), cohort=cohort)


def _of_quota(gauges: Gauges, queue: Queue) -> None:
    for pair, quota in queue.quotas.items():
        about = {"cohort": queue.parent_name or "", "cluster_queue": queue.name}
        about |= {"flavor": pair[0], "resource": pair[1]}
        for name, meaning, amount in (
            ("nominal_quota", "Its own quota.", quota.nominal),
            ("borrowing_limit", "The most that it may borrow.", quota.borrowing_limit),
            ("lending_limit", "The most that it lends.", quota.lending_limit),
            ("resource_reservation", _RESERVED, queue.tally.reserved_usage.get(pair, 0)),
            ("resource_usage", _USED, queue.tally.admitted_usage.get(pair, 0)),
        ):
            value = math.inf if amount is None else in_base_units(pair[1], amount)
            gauges.set(f"kueue_cluster_queue_{name}", meaning, value, **about)


def _of_local_queue(gauges: Gauges, backlog: Backlog, key: Key) -> None:
    graph, gauge = backlog.graph, partial(gauges.set, namespace=key[0], name=key[1])
    tally = graph.local_tallies.get(key) or Tally()
    pending, parked = backlog.pending_in_local_queue(key), backlog.parked_in_local_queue(key)
    gauge("kueue_local_queue_pending_workloads", _PENDING, pending - parked, status="active")
    gauge("kueue_local_queue_pending_workloads", _PENDING, parked, status="inadmissible")
    gauge("kueue_local_queue_reserving_active_workloads", _RESERVING, tally.reserving)
    gauge("kueue_local_queue_admitted_active_workloads", _ADMITTED, tally.admitted)
    state = str(not isinstance(graph.follow(key), Barred))
    for each in ("True", "False", "Unknown"):
        gauge("kueue_local_queue_status", "1 for its state.", each == state, active=each)
    queue = graph.queues.get(graph.catalog.local_queues[key].cluster_queue)
    for flavor, resource in queue.quotas if queue else ():
        for name, meaning, usage in (
            ("kueue_local_queue_resource_reservation", _RESERVED, tally.reserved_usage),
            ("kueue_local_queue_resource_usage", _USED, tally.admitted_usage),
        ):
            value = in_base_units(resource, usage.get((flavor, resource), 0))
            gauge(name, meaning, value, flavor=flavor, resource=resource)


def _share(node: Node) -> float:
    share = node.share()
    return math.nan if share.weightless else share.value
