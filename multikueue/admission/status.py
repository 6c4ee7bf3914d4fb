"""The `status` of ClusterQueues, LocalQueues and Cohorts, from running totals."""

import math

from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.quota.holders import Tally
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Node, Usage
from multikueue.admission.reasons import Barred
from multikueue.model.conditions import condition, conditions_of, with_condition
from multikueue.model.objects import Key, Object, dig, key_of
from multikueue.model.quantity import format_amount
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, Resource

_WEIGHTLESS_SHARE = 2**63 - 1


def take_changed(backlog: Backlog) -> list[tuple[Resource, Key]]:
    """The objects whose status may have changed since the last call. Some may not exist."""
    backlog.catch_up()
    changed = list(backlog.graph.stale_statuses)
    backlog.graph.stale_statuses.clear()
    return changed


def status_of(backlog: Backlog, resource: Resource, obj: Object, now: float) -> Object:
    """The whole status for an object that the graph has been given.

    It equals the one that the object has unless something changed, so compare before writing.
    """
    if resource is COHORT:
        return _share(backlog, backlog.graph.cohorts.get(key_of(obj)[1]))
    if resource is CLUSTER_QUEUE:
        return _of_cluster_queue(backlog, obj, now)
    return _of_local_queue(backlog, obj, now)


def _of_cluster_queue(backlog: Backlog, obj: Object, now: float) -> Object:
    graph, name = backlog.graph, key_of(obj)[1]
    queue = graph.queues.get(name) or Queue(name)
    inactive = queue.inactive if queue.declared else graph.catalog.why_inactive(queue)
    return {
        "conditions": _with_active(obj, inactive, "Can admit new workloads", now),
        "pendingWorkloads": backlog.pending_in_queue(name),
        **_totals(queue, queue.tally, borrowing=queue.parent_name is not None),
        **_share(backlog, queue),
    }


def _of_local_queue(backlog: Backlog, obj: Object, now: float) -> Object:
    graph, key = backlog.graph, key_of(obj)
    followed = graph.follow(key)
    inactive = followed if isinstance(followed, Barred) else None
    queue = graph.queues.get(dig(obj, "spec", "clusterQueue")) or Queue("")
    status = {
        "conditions": _with_active(obj, inactive, "Can submit new workloads", now),
        "pendingWorkloads": backlog.pending_in_local_queue(key),
        **_totals(queue, graph.local_tallies.get(key) or Tally(), borrowing=False),
    }
    if graph.consumption is not None and (record := graph.consumption.records.get(key)):
        history = record.as_status()
        status["fairSharing"] = {"weightedShare": 0, "admissionFairSharingStatus": history}
    return status


def _with_active(obj: Object, inactive: Barred | None, ready: str, now: float) -> list[Object]:
    reason, message = (inactive.code, inactive.message) if inactive else ("Ready", ready)
    active = condition("Active", inactive is None, reason, message, now)
    if generation := obj["metadata"].get("generation"):
        active["observedGeneration"] = generation
    return with_condition(conditions_of(obj), active)


def _totals(queue: Queue, tally: Tally, *, borrowing: bool) -> Object:
    return {
        "reservingWorkloads": tally.reserving,
        "admittedWorkloads": tally.admitted,
        "flavorsReservation": _by_flavor(queue, tally.reserved_usage, borrowing),
        "flavorsUsage": _by_flavor(queue, tally.admitted_usage, borrowing),
    }


def _by_flavor(queue: Queue, usage: Usage, borrowing: bool) -> list[Object]:
    flavors: dict[str, list[Object]] = {name: [] for name in queue.flavors}
    for (flavor, resource), quota in sorted(queue.quotas.items()):
        total = usage.get((flavor, resource), 0)
        entry = {"name": resource, "total": format_amount(resource, total)}
        if borrowing:
            entry["borrowed"] = format_amount(resource, max(0, total - quota.nominal))
        flavors[flavor].append(entry)
    return [{"name": name, "resources": entries} for name, entries in flavors.items()]


def _share(backlog: Backlog, node: Node | None) -> Object:
    if node is None or not backlog.graph.fair_sharing:
        return {}
    share = node.share()
    value = _WEIGHTLESS_SHARE if share.weightless else math.ceil(share.value)
    return {"fairSharing": {"weightedShare": min(value, _WEIGHTLESS_SHARE)}}
