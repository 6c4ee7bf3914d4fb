"""A workload's requests, cut into the parts that each get one flavor."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from multikueue.admission.quota.queues import Flavor, Queue
from multikueue.admission.quota.tree import Pair
from multikueue.admission.reasons import (
    Limit,
    Mismatch,
    Reason,
    Remark,
    Shortage,
    Uncovered,
    Unsuited,
    Vetoed,
)
from multikueue.admission.topology.demand import involves_topology, why_unsuited
from multikueue.model.hardware.colocation import why_other_tier
from multikueue.model.labels import COLOCATION
from multikueue.model.pods.pod_sets import PodSet
from multikueue.model.selectors import untolerated

Veto = Callable[[PodSet, Mapping[str, int], Flavor], object]
"""Given a pod set and the totals that it requests from one resource group: why it must not have
this flavor, or None. The answer is anything that `str` makes readable."""


class Need(NamedTuple):
    """What a pod set, or a group of them, requests from one resource group."""

    pod_sets: tuple[PodSet, ...]
    amounts: dict[str, int]
    flavors: tuple[str, ...]
    queue: Queue | None = None
    """Given if topology has a say."""

    def why_not(self, flavor: Flavor, veto: Veto | None) -> Reason | None:
        for pod_set in self.pod_sets:
            if taint := untolerated(flavor.taints, pod_set.tolerations + flavor.tolerations):
                return Mismatch(pod_set.name, flavor.name, taint)
            if not pod_set.accepts_nodes(flavor.labels):
                return Mismatch(pod_set.name, flavor.name)
            if (pod_set.tier or COLOCATION in flavor.labels) and (
                unlent := why_other_tier(pod_set, flavor.labels, self.flavors)
            ):
                return Vetoed(pod_set.name, flavor.name, unlent)
            if self.queue and (
                fault := why_unsuited(self.queue, pod_set, self.amounts, flavor.name)
            ):
                return Unsuited(pod_set.name, flavor.name, fault)
            if veto is not None and (why := veto(pod_set, self.amounts, flavor)) is not None:
                return Vetoed(pod_set.name, flavor.name, why)
        return None

    def shortage(self, queue: Queue, pair: Pair, needed: int, *, idle: bool) -> Shortage:
        account = queue.account(pair)
        free = account.potential() if idle else max(0, account.available())
        node = account.binding(idle=idle).node
        kind = "ClusterQueue" if node is queue else "Cohort"
        limit = Limit(kind, node.name, node.parent is not None)
        return Shortage(self.pod_sets[0].name, *pair, needed, free, limit, idle)


def totals(queue: Queue, pod_set: PodSet) -> dict[str, int]:
    """What all its pods are charged, in the resources that the queue covers."""
    covered = queue.flavors_for
    amounts = {name: each * pod_set.count for name, each in pod_set.requests if name in covered}
    if "pods" in covered:
        amounts["pods"] = pod_set.count
    return amounts


def needs_of(queue: Queue, pod_sets: Sequence[PodSet]) -> list[Need] | Reason:
    """In the order in which they get flavors, or why the queue cannot take the pod sets at all."""
    groups: dict[str | int, list[PodSet]] = {}
    for index, pod_set in enumerate(pod_sets):
        if pod_set.unschedulable:
            return Remark(pod_set.unschedulable)
        for name, each in pod_set.requests:
            if each and pod_set.count and name not in queue.flavors_for:
                return Uncovered(pod_set.name, name, queue.name)
        groups.setdefault(pod_set.group or index, []).append(pod_set)
    needs, heeded = [], queue if involves_topology(queue, pod_sets) else None
    for members in map(tuple, groups.values()):
        parts: dict[tuple[str, ...], dict[str, int]] = {}
        for pod_set in members:
            for name, amount in totals(queue, pod_set).items():
                part = parts.setdefault(queue.flavors_for[name], {})
                part[name] = part.get(name, 0) + amount
        needs += [Need(members, amounts, flavors, heeded) for flavors, amounts in parts.items()]
    return needs
