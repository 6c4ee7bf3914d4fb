"""Keeps each node's offer, and from the offers the quota and who must leave."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from multikueue.admission.nodes import Node
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.tree import Pair
from multikueue.agent.core.colocation import offers, victims
from multikueue.agent.core.colocation.lender import Lender
from multikueue.agent.core.colocation.settings import Colocation
from multikueue.agent.core.colocation.usage import readings
from multikueue.agent.core.requests import Request
from multikueue.agent.core.residents import Loan, Resident, Residents
from multikueue.agent.core.workloads.lifecycle import Cause
from multikueue.model.hardware.colocation import LENT_FLAVORS, LENT_NAMES, RECLAIMED, STRANDED, Tier
from multikueue.model.hardware.node_labels import devices_in
from multikueue.model.objects import Key, Object
from multikueue.model.selectors import untolerated


class Review(NamedTuple):
    quota: dict[Pair, int]
    evictions: dict[Key, Cause]
    outdated: list[Key]
    """The nodes whose status needs a write."""


class Colocator:
    def __init__(
        self,
        settings: Colocation,
        graph: QuotaGraph,
        objects: Mapping[Key, Object],
        nodes: Mapping[str, Node],
        residents: Residents,
    ) -> None:
        """`objects` are the nodes as they are stored."""
        self.settings = settings
        self.read_only: list[str] = []
        """The nodes on which Koordinator publishes. Those that it leaves out, it means to."""
        self._graph = graph
        self._objects = objects
        self._nodes = nodes
        self._residents = residents
        self._lenders: dict[str, Lender] = {}
        self._earlier_borrowers: dict[Key, Resident] = {}

    def pod_changed(self, key: Key) -> None:
        """One that begins and ends between two samples is in the second all the same."""
        if pod := self._residents.borrowers.get(key):
            self._earlier_borrowers[key] = pod

    def sampled(self, nodes: Iterable[Object], pods: Iterable[Object], now: float) -> None:
        borrowers = self._earlier_borrowers | self._residents.borrowers
        self._earlier_borrowers = dict(self._residents.borrowers)
        for reading in readings(nodes, pods, self._residents.pods, borrowers):
            if lender := self._lenders.get(reading.node):
                lender.note(reading, now)

    def review(self, now: float) -> Review:
        foreign = {
            name: offers.published(node)
            for (_, name), node in self._objects.items()
            if offers.is_foreign(node)
        }
        self.read_only = sorted(foreign)
        if all(lender.is_stale(now) for lender in self._lenders.values()):  # no samples clear them
            self._earlier_borrowers = dict(self._residents.borrowers)
        self._revise(foreign, now)
        offered = foreign | {name: lender.offer for name, lender in self._lenders.items()}
        quota = self._quota(offered)
        outdated = [key for key in self._objects if self.next_request(key)]
        return Review(quota, self._evictions(offered, quota, now), outdated)

    def next_request(self, key: Key) -> Request | None:
        node, lender = self._objects.get(key), self._lenders.get(key[1])
        return offers.publish(node, lender.offer) if node and lender else None

    def _revise(self, foreign: Mapping[str, Loan], now: float) -> None:
        """A node that is deleted is remembered until its metrics are stale, in case it returns."""
        lent = defaultdict[str, Counter[tuple[Tier, str]]](Counter)
        for pod in self._residents.borrowers.values():
            lent[pod.node].update(pod.loan)
        for name in self._nodes.keys() - self._lenders.keys() - foreign.keys():
            left = offers.published(self._objects["", name])
            self._lenders[name] = Lender(self.settings, left, now)
        for name, lender in list(self._lenders.items()):
            if node := self._nodes.get(name):
                lender.allocatable = node.allocatable
            if name in foreign or (node is None and lender.is_stale(now)):
                del self._lenders[name]
            else:
                lender.revise(lent[name], now, is_open=node is not None and _may_lend(node))

    def _quota(self, offered: Mapping[str, Loan]) -> dict[Pair, int]:
        """All that is offered, less what pods have taken that no queue has admitted."""
        reserved = self._residents.reserved
        return {
            (LENT_FLAVORS[tier], resource): sum(
                max(0, offer.get((tier, resource), 0) - reserved[node, name])
                for node, offer in offered.items()
            )
            for (tier, resource), name in LENT_NAMES.items()
        }

    def _evictions(
        self, offered: Mapping[str, Loan], quota: Mapping[Pair, int], now: float
    ) -> dict[Key, Cause]:
        holders, pods = self._graph.holders, self._residents.borrowers.values()
        found = {
            key: Cause(RECLAIMED, self._why_withdrawn(node, now))
            for key, node in victims.on_nodes(offered, pods, holders).items()
        }
        unbound = [pod for pod in pods if not (pod.node or pod.is_leaving)]
        for pod in unbound:  # quota is a sum, and may be in pieces too small for this pod
            holder = holders.get(pod.workload) if pod.workload else None
            if holder is None or holder.evicted:
                continue
            if now - max(pod.created_at, holder.reserved_at) > self.settings.stale_after:
                found.setdefault(holder.key, Cause(STRANDED, "No node can lend what a pod needs"))
        staying = [
            holder
            for key, holder in holders.items()
            if not (holder.evicted or key in found or quota.keys().isdisjoint(holder.usage))
        ]
        bound = {pod.workload for pod in pods if pod.node and pod.workload}
        for key in victims.over_quota(quota, staying, bound - {pod.workload for pod in unbound}):
            found[key] = Cause(RECLAIMED, "The capacity that it was to borrow has been withdrawn")
        return found

    def _why_withdrawn(self, node: str, now: float) -> str:
        if (lender := self._lenders.get(node)) and lender.is_stale(now):
            return f"The metrics of node {node} are stale, so it lends nothing"
        return f"Services need the capacity that it borrowed on node {node}"


def _may_lend(node: Node) -> bool:
    """The CPUs beside accelerators are left for the jobs that use those."""
    is_barred = node.is_cordoned or untolerated(node.taints, ()) or devices_in(node.allocatable)
    return node.is_ready and not is_barred
