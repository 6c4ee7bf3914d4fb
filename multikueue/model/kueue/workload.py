"""Workload: what a job asks of a queue, and what it was given."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Annotated, Literal

from msgspec import Meta

from multikueue.model.kueue.common import (
    CheckName,
    Conditions,
    Count,
    Fields,
    Int32,
    Kind,
    Message,
    Name,
    Opaque,
    Positive,
    Quantity,
    ShortName,
    Text63,
    Text256,
    Text317,
    Time,
    keyed_by,
)
from multikueue.model.selectors import Toleration

MOST_POD_SETS = 18

_ONE_PER_POD_SET = keyed_by("name", most=MOST_POD_SETS)
_ONE_PER_LEVEL = Meta(min_length=1, max_length=16)
_ONE_PER_DOMAIN = Meta(min_length=1, max_length=100_000)
_Word = Annotated[str, Meta(min_length=1, max_length=63)]


class SliceConstraint(Fields):
    topology: _Word
    size: Positive


class TopologyRequest(Fields):
    required: Text63 | None = None
    preferred: Text63 | None = None
    unconstrained: bool | None = None
    pod_index_label: Text317 | None = None
    sub_group_index_label: Text317 | None = None
    sub_group_count: Int32 | None = None
    pod_set_group_name: Text256 | None = None
    pod_set_slice_required_topology: Text63 | None = None
    pod_set_slice_size: Int32 | None = None
    podset_slice_required_topology_constraints: Annotated[
        list[SliceConstraint], Meta(max_length=3)
    ] = []


class PodSetSpec(Fields):
    template: Opaque
    name: ShortName = "main"
    count: Count = 1
    min_count: Positive | None = None
    topology_request: TopologyRequest | None = None


class PriorityClassRef(Fields):
    group: Literal["kueue.x-k8s.io", "scheduling.k8s.io"]
    kind: Literal["WorkloadPriorityClass", "PriorityClass"]
    name: Name


class PreemptionGate(Fields):
    name: _Word


class WorkloadSpec(Fields):
    pod_sets: Annotated[list[PodSetSpec], keyed_by("name", least=1, most=MOST_POD_SETS)]
    queue_name: Name | None = None
    priority_class_ref: PriorityClassRef | None = None
    priority: Int32 | None = None
    active: bool = True
    maximum_execution_time_seconds: Positive | None = None
    preemption_gates: Annotated[list[PreemptionGate], keyed_by("name", most=8)] = []


class IndividualValues(Fields):
    roots: Annotated[list[Text63], _ONE_PER_DOMAIN]
    prefix: Text63 | None = None
    suffix: Text63 | None = None


class LevelValues(Fields):
    universal: Text63 | None = None
    individual: IndividualValues | None = None


class PodCounts(Fields):
    universal: Positive | None = None
    individual: Annotated[list[Positive], _ONE_PER_DOMAIN] | None = None


class TopologySlice(Fields):
    domain_count: Positive
    values_per_level: Annotated[list[LevelValues], _ONE_PER_LEVEL]
    pod_counts: PodCounts


class TopologyAssignment(Fields):
    levels: Annotated[list[Text317], _ONE_PER_LEVEL]
    slices: Annotated[list[TopologySlice], Meta(max_length=1000)]


class PodSetAssignment(Fields):
    name: ShortName = "main"
    flavors: dict[str, Name] = {}
    resource_usage: dict[str, Quantity] = {}
    count: Count | None = None
    topology_assignment: TopologyAssignment | None = None
    delayed_topology_request: Literal["Pending", "Ready"] | None = None


class Admission(Fields):
    cluster_queue: Name
    pod_set_assignments: Annotated[list[PodSetAssignment], _ONE_PER_POD_SET] = []


class RequeueState(Fields):
    count: Count | None = None
    requeue_at: Time | None = None


class ReclaimablePod(Fields):
    name: ShortName
    count: Count


class PodSetUpdate(Fields):
    name: ShortName
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: Annotated[list[Toleration], Meta(max_length=8)] = []


class AdmissionCheckState(Fields):
    name: CheckName
    state: Literal["Pending", "Ready", "Retry", "Rejected"]
    last_transition_time: Time
    message: Message
    requeue_after_seconds: Count | None = None
    retry_count: Count | None = None
    pod_set_updates: Annotated[list[PodSetUpdate], Meta(max_length=MOST_POD_SETS)] = []


class PodSetRequest(Fields):
    name: ShortName
    resources: dict[str, Quantity] = {}


class EvictionCount(Fields):
    reason: Annotated[str, Meta(max_length=316)]
    underlying_cause: Annotated[str, Meta(max_length=316)]
    count: Count


class SchedulingStats(Fields):
    evictions: Annotated[list[EvictionCount], keyed_by("reason", "underlyingCause", most=256)] = []


class UnhealthyNode(Fields):
    name: Text63


class PreemptionGateState(Fields):
    name: _Word
    position: Literal["Closed", "Open"]
    last_transition_time: Time


class WorkloadStatus(Fields):
    conditions: Conditions = []
    admission: Admission | None = None
    requeue_state: RequeueState | None = None
    reclaimable_pods: Annotated[list[ReclaimablePod], _ONE_PER_POD_SET] = []
    admission_checks: Annotated[list[AdmissionCheckState], keyed_by("name", most=8)] = []
    resource_requests: Annotated[list[PodSetRequest], _ONE_PER_POD_SET] = []
    accumulated_past_execution_time_seconds: Int32 | None = None
    scheduling_stats: SchedulingStats | None = None
    nominated_cluster_names: Annotated[list[Text256], Meta(max_length=20)] = []
    cluster_name: Text256 | None = None
    unhealthy_nodes: Annotated[list[UnhealthyNode], keyed_by("name", most=8)] = []
    preemption_gates: Annotated[list[PreemptionGateState], keyed_by("name", most=8)] = []


class Workload(Kind):
    spec: WorkloadSpec
    status: WorkloadStatus | None = None
