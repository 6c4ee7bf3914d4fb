"""ClusterQueues and Cohorts as nodes of the quota tree."""

from collections.abc import Collection
from typing import NamedTuple

from multikueue.admission.quota.holders import Holder, Tally, WorkloadId
from multikueue.admission.quota.tree import Node, Pair, Quota
from multikueue.admission.reasons import Barred
from multikueue.model.hardware.colocation import LENT_FLAVORS
from multikueue.model.kueue.queues import (
    ClusterQueueSpec,
    CohortSpec,
    FairSharing,
    ResourceGroup,
)
from multikueue.model.quantity import NANOS_PER_UNIT, round_up, to_non_negative_nanos
from multikueue.model.selectors import Selector, Taint, Toleration


class Flavor(NamedTuple):
    name: str
    labels: dict[str, str]
    taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str | None = None


class Cohort(Node):
    """It exists while it is declared, or named as a parent."""

    def __init__(self, name: str):
        super().__init__(name)
        self.declared = False
        self.broken: Barred | None = None  # set if it does not lead to a root

    def configure(self, spec: CohortSpec | None) -> None:
        self.declared, spec = spec is not None, spec or CohortSpec()
        self.quotas, self.weight = _quotas(spec.resource_groups), weight_of(spec.fair_sharing)
        self.parent_name = spec.parent_name


class Queue(Node):
    """A ClusterQueue. It outlives its object for as long as it has holders."""

    def __init__(self, name: str):
        super().__init__(name)
        self.inactive: Barred | None = None
        self.tally = Tally()
        # By priority, so that a search for victims passes over whole classes at once.
        self.holders: dict[int, dict[WorkloadId, Holder]] = {}
        self.heeds_topology = False
        self.levels: dict[str, tuple[str, ...]] = {}
        """Those of each of its flavors that has a Topology."""
        self.configure(None)

    def configure(self, spec: ClusterQueueSpec | None, *, terminating: bool = False) -> None:
        self.declared, self.terminating = spec is not None, terminating
        self.spec = spec = spec or ClusterQueueSpec()
        self.quotas, self.weight = _quotas(spec.resource_groups), weight_of(spec.fair_sharing)
        self.parent_name = spec.cohort_name
        self.namespaces: Selector | None = None
        if spec.namespace_selector is not None:
            self.namespaces = spec.namespace_selector.compile("spec.namespaceSelector")
        self.flavors_for = {
            resource: tuple(flavor.name for flavor in group.flavors)
            for group in spec.resource_groups
            for resource in group.covered_resources
        }
        self.flavors = [flavor.name for group in spec.resource_groups for flavor in group.flavors]
        rules = spec.admission_checks_strategy
        self.checks = {r.name: r.on_flavors for r in rules.admission_checks} if rules else {}

    @property
    def is_strict(self) -> bool:
        return self.spec.queueing_strategy == "StrictFIFO"

    @property
    def can_preempt(self) -> bool:
        policy = self.spec.preemption
        return not policy.within_cluster_queue == policy.reclaim_within_cohort == "Never"

    @property
    def takes_back(self) -> bool:
        """Whether it can have its own quota back from any borrower, and so need keep none."""
        return self.spec.preemption.reclaim_within_cohort == "Any"

    def seeks_victims_for(self, pair: Pair, amount: int, *, fair_sharing: bool) -> bool:
        """Whether it waits, or preempts, for that much when too little is free.

        It also does for what would fit in the quota of a cohort below the root.
        """
        policy = self.spec.preemption
        return (
            amount <= self.account(pair).nominal
            or policy.borrow_within_cohort.policy != "Never"
            or (fair_sharing and policy.reclaim_within_cohort != "Never")
        )

    def may_displace(self, priority: int, other: int) -> bool:
        """Whether one of its workloads could ever preempt another, by their priorities."""
        policy = self.spec.preemption.within_cluster_queue
        if other == priority:
            return policy == "LowerOrNewerEqualPriority"
        return other < priority and policy != "Never"

    @property
    def implies_topology(self) -> bool:
        """Whether pods that ask for no topology are placed all the same, as unconstrained."""
        return bool(self.levels) and {*self.flavors} <= {*self.levels, *LENT_FLAVORS.values()}

    @property
    def orders_by_usage(self) -> bool:
        scope = self.spec.admission_scope
        return scope is not None and scope.admission_mode == "UsageBasedAdmissionFairSharing"

    def checks_for(self, assigned: Collection[str] | None) -> list[str]:
        """The admission checks of a workload on these flavors, or of one that has none yet."""

        def applies(flavors: list[str]) -> bool:
            if assigned is None:
                return set(flavors) >= set(self.flavors)
            return any(flavor in assigned for flavor in flavors)

        return sorted(name for name, on in self.checks.items() if not on or applies(on))

    def add(self, holder: Holder) -> None:
        self.holders.setdefault(holder.priority, {})[holder.key] = holder
        self._count(holder, 1)

    def remove(self, holder: Holder) -> None:
        peers = self.holders[holder.priority]
        del peers[holder.key]
        if not peers:
            del self.holders[holder.priority]
        self._count(holder, -1)

    def _count(self, holder: Holder, sign: int) -> None:
        for node in self.path():
            node.changes += 1
            node.note_change()
        self.tally.count(holder, sign)
        self.charge(holder.usage, sign)


def weight_of(sharing: FairSharing | None) -> float:
    if sharing is None:
        return 1.0
    return to_non_negative_nanos(sharing.weight, "spec.fairSharing.weight") / NANOS_PER_UNIT


def _quotas(groups: list[ResourceGroup]) -> dict[Pair, Quota]:
    def amount(resource: str, quantity: object) -> int:
        return round_up(resource, to_non_negative_nanos(quantity, "spec.resourceGroups"))

    return {
        (flavor.name, each.name): Quota(
            amount(each.name, each.nominal_quota),
            None if each.borrowing_limit is None else amount(each.name, each.borrowing_limit),
            None if each.lending_limit is None else amount(each.name, each.lending_limit),
        )
        for group in groups
        for flavor in group.flavors
        for each in flavor.resources
    }
