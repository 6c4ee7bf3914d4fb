"""ClusterQueue, Cohort and LocalQueue."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Annotated, Literal

from msgspec import Meta, field

from multikueue.model.kueue.common import (
    WHOLE,
    CheckName,
    Conditions,
    Fields,
    Int32,
    Kind,
    Name,
    Quantity,
    Time,
    keyed_by,
)
from multikueue.model.selectors import LabelSelector

MOST_IN_A_GROUP = 64
"""Of flavors, and of resources."""

StopPolicy = Literal["None", "Hold", "HoldAndDrain"]
Search = Literal["MayStopSearch", "TryNextFlavor"]


class ResourceQuota(Fields):
    name: str
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(Fields):
    name: Name
    resources: Annotated[list[ResourceQuota], keyed_by("name", least=1, most=MOST_IN_A_GROUP)]


class ResourceGroup(Fields):
    covered_resources: Annotated[list[str], Meta(min_length=1, max_length=MOST_IN_A_GROUP)]
    flavors: Annotated[list[FlavorQuotas], keyed_by("name", least=1, most=MOST_IN_A_GROUP)]


ResourceGroups = Annotated[list[ResourceGroup], Meta(max_length=16)]


class FairSharing(Fields):
    weight: Quantity = 1


class FlavorFungibility(Fields):
    when_can_borrow: Search = "MayStopSearch"
    when_can_preempt: Search = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None


class BorrowWithinCohort(Fields):
    policy: Literal["Never", "LowerPriority"] = "Never"
    max_priority_threshold: Int32 | None = None


class Preemption(Fields):
    reclaim_within_cohort: Literal["Never", "LowerPriority", "Any"] = "Never"
    borrow_within_cohort: BorrowWithinCohort = field(default_factory=BorrowWithinCohort)
    within_cluster_queue: Literal["Never", "LowerPriority", "LowerOrNewerEqualPriority"] = "Never"


class AdmissionCheckRule(Fields):
    name: CheckName
    on_flavors: Annotated[list[Name], Meta(max_length=64)] = []


class AdmissionChecksStrategy(Fields):
    admission_checks: Annotated[list[AdmissionCheckRule], keyed_by("name", least=1, most=64)]


class AdmissionScope(Fields):
    admission_mode: Literal["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"]


class MigrationConstraints(Fields):
    last_acceptable_flavor_name: Name | None = None


class Migration(Fields):
    mode: Literal["TryPreferredFlavors", "RetainFirstAdmission"]
    constraints: MigrationConstraints | None = None


class ConcurrentAdmissionPolicy(Fields):
    migration: Migration


class ClusterQueueSpec(Fields):
    resource_groups: ResourceGroups = []
    cohort_name: Name | None = None
    queueing_strategy: Literal["StrictFIFO", "BestEffortFIFO"] = "BestEffortFIFO"
    namespace_selector: Annotated[LabelSelector, WHOLE] | None = None
    flavor_fungibility: FlavorFungibility = field(default_factory=FlavorFungibility)
    preemption: Preemption = field(default_factory=Preemption)
    admission_checks_strategy: AdmissionChecksStrategy | None = None
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None
    admission_scope: AdmissionScope | None = None
    concurrent_admission_policy: ConcurrentAdmissionPolicy | None = None


class ResourceUsage(Fields):
    name: str
    total: Quantity | None = None
    borrowed: Quantity | None = None


class FlavorUsage(Fields):
    name: Name
    resources: Annotated[list[ResourceUsage], keyed_by("name", most=64)]


class FairSharingStatus(Fields):
    weighted_share: int


class ClusterQueueStatus(Fields):
    conditions: Conditions = []
    flavors_reservation: Annotated[list[FlavorUsage], keyed_by("name", most=64)] = []
    flavors_usage: Annotated[list[FlavorUsage], keyed_by("name", most=64)] = []
    pending_workloads: Int32 | None = None
    reserving_workloads: Int32 | None = None
    admitted_workloads: Int32 | None = None
    fair_sharing: FairSharingStatus | None = None


class ClusterQueue(Kind):
    spec: ClusterQueueSpec = field(default_factory=ClusterQueueSpec)
    status: ClusterQueueStatus | None = None


class CohortSpec(Fields):
    parent_name: Name | None = None
    resource_groups: ResourceGroups = []
    fair_sharing: FairSharing | None = None


class CohortStatus(Fields):
    fair_sharing: FairSharingStatus | None = None


class Cohort(Kind):
    spec: CohortSpec = field(default_factory=CohortSpec)
    status: CohortStatus | None = None


class LocalQueueSpec(Fields):
    cluster_queue: Name | None = None
    stop_policy: StopPolicy = "None"
    fair_sharing: FairSharing | None = None


class LocalResourceUsage(Fields):
    name: str
    total: Quantity | None = None


class LocalFlavorUsage(Fields):
    name: Name
    resources: Annotated[list[LocalResourceUsage], keyed_by("name", most=64)]


class AdmissionFairSharingStatus(Fields):
    consumed_resources: dict[str, Quantity]
    last_update: Time


class LocalFairSharingStatus(Fields):
    weighted_share: int
    admission_fair_sharing_status: AdmissionFairSharingStatus | None = None


class LocalQueueStatus(Fields):
    conditions: Conditions = []
    flavors_reservation: Annotated[list[LocalFlavorUsage], keyed_by("name", most=64)] = []
    flavors_usage: Annotated[list[LocalFlavorUsage], keyed_by("name", most=64)] = []
    pending_workloads: Int32 | None = None
    reserving_workloads: Int32 | None = None
    admitted_workloads: Int32 | None = None
    fair_sharing: LocalFairSharingStatus | None = None


class LocalQueue(Kind):
    spec: LocalQueueSpec = field(default_factory=LocalQueueSpec)
    status: LocalQueueStatus | None = None
