"""The cluster's queues, flavors and limits, as the engine is given them."""

from typing import NamedTuple

from multikueue.admission.assignment import Shape
from multikueue.admission.quota.catalog import LocalQueue
from multikueue.admission.quota.consumption import UsagePolicy
from multikueue.admission.quota.graph import BOTH_STRATEGIES, CONFIGURATION, QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.terrain import Terrain
from multikueue.admission.workloads import shape_of
from multikueue.agent.core.policy import AdmissionFairSharing, Policy
from multikueue.model import resources
from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.hardware.colocation import why_no_borrowers
from multikueue.model.kueue import quota_rules
from multikueue.model.kueue.schema import TYPES
from multikueue.model.objects import Key, Object, dig
from multikueue.model.resources import Resource

FOLLOWED = (*CONFIGURATION, resources.LIMIT_RANGE, resources.RUNTIME_CLASS)


class Queues(NamedTuple):
    """A Workload's LocalQueue and ClusterQueue, where they exist."""

    local: LocalQueue | None
    cluster: Queue | None

    @property
    def stop_policies(self) -> dict[str, str]:
        local, cluster = self.local, self.cluster
        return {
            "LocalQueue": local.stop_policy if local else "None",
            "ClusterQueue": cluster.spec.stop_policy if cluster else "None",
        }

    @property
    def closure(self) -> str | None:
        """Why a reservation that has not led to admission is cancelled, if it is."""
        if self.local is None:
            return "Its LocalQueue does not exist"
        if self.cluster is None or self.cluster.terminating:
            return "Its ClusterQueue was deleted"
        stopped = (kind for kind, policy in self.stop_policies.items() if policy != "None")
        return next((f"Its {kind} is stopped" for kind in stopped), None)


class Configuration:
    def __init__(self, policy: Policy) -> None:
        sharing, usage = policy.fair_sharing, policy.admission_fair_sharing
        self.lends = policy.colocation is not None
        self.terrain = Terrain()
        self.graph = QuotaGraph(
            fair_sharing=sharing is not None,
            strategies=sharing.preemption_strategies if sharing else BOTH_STRATEGIES,
            usage_policy=_usage_policy(usage) if usage else None,
            terrain=self.terrain,
        )
        self.faults: dict[tuple[Resource, Key], str] = {}
        self._in_force: dict[tuple[Resource, Key], Object] = {}
        self._limit_ranges: dict[str, dict[str, Object]] = {}
        self._overheads: dict[str, Object] = {}

    def apply(self, resource: Resource, key: Key, obj: Object | None) -> bool:
        """Returns whether anything changed that admission reads."""
        namespace, name = key
        if resource is resources.LIMIT_RANGE:
            ranges = self._limit_ranges.pop(namespace, {}) | {name: obj or {}}
            if kept := {each: ranges[each] for each in sorted(ranges) if ranges[each]}:
                self._limit_ranges[namespace] = kept
            return True
        if resource is resources.RUNTIME_CLASS:
            old = self._overheads.pop(name, None)
            if overhead := dig(obj, "overhead", "podFixed"):
                self._overheads[name] = overhead
            return bool(old != overhead)
        if resource in quota_rules.CHECKS:
            return self._apply_checked(resource, key, obj)
        return self.graph.apply(resource, key, obj)

    def shape_of(self, workload: Object) -> Shape:
        ranges = self._limit_ranges.get(workload["metadata"]["namespace"], {})
        return shape_of(workload, limit_ranges=list(ranges.values()), overheads=self._overheads)

    def why_no_loans(self, namespace: str) -> str | None:
        if not self.lends:
            return "colocation is off"
        ranges = self._limit_ranges.get(namespace, {}).values()
        return next(filter(None, map(why_no_borrowers, ranges)), None)

    def queues(self, local_queue: Key, holding: str | None) -> Queues:
        """`holding` is the ClusterQueue that has reserved quota, if one has."""
        local = self.graph.catalog.local_queues.get(local_queue)
        cluster = self.graph.queues.get(holding or (local.cluster_queue if local else ""))
        return Queues(local, cluster if cluster and cluster.declared else None)

    def _apply_checked(self, resource: Resource, key: Key, obj: Object | None) -> bool:
        """A bad edit leaves the last good spec in force, as it would if it had been refused."""
        old = self._in_force.pop((resource, key), None)
        self.faults.pop((resource, key), None)
        self.graph.catalog.unreadable.pop((resource, key), None)
        try:
            if obj is not None:
                quota_rules.CHECKS[resource](decode({"spec": obj.get("spec", {})}, TYPES[resource]))
        except FieldError as error:
            self.faults[resource, key] = str(error)
            obj = obj and old and obj | {"spec": old.get("spec", {})}
        changed = self.graph.apply(resource, key, obj)
        if obj is not None:
            self._in_force[resource, key] = obj
        elif fault := self.faults.get((resource, key)):
            self.graph.catalog.unreadable[resource, key] = fault
        return changed


def _usage_policy(usage: AdmissionFairSharing) -> UsagePolicy:
    half_life, interval = usage.usage_half_life_seconds, usage.usage_sampling_seconds
    return UsagePolicy(half_life, interval, usage.resource_weights)
