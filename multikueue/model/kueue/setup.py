"""The kinds that queues refer to: flavors, topologies, priorities, checks and worker clusters."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Annotated, Literal

from msgspec import Meta, field

from multikueue.model.kueue.common import (
    WHOLE,
    Conditions,
    Fields,
    Int32,
    Kind,
    LabelKey,
    Name,
    ShortName,
    Text256,
)
from multikueue.model.selectors import Taint, Toleration

MOST_TOLERATIONS = 8


class ResourceFlavorSpec(Fields):
    node_labels: Annotated[dict[str, str], Meta(max_length=8), WHOLE] = {}
    node_taints: Annotated[list[Taint], Meta(max_length=8)] = []
    tolerations: Annotated[list[Toleration], Meta(max_length=MOST_TOLERATIONS)] = []
    topology_name: Name | None = None


class ResourceFlavor(Kind):
    spec: ResourceFlavorSpec = field(default_factory=ResourceFlavorSpec)


class TopologyLevel(Fields):
    node_label: LabelKey


class TopologySpec(Fields):
    levels: Annotated[list[TopologyLevel], Meta(min_length=1, max_length=16)]


class Topology(Kind):
    spec: TopologySpec


class WorkloadPriorityClass(Kind):
    value: Int32
    description: Annotated[str, Meta(max_length=2048)] | None = None


class CheckParameters(Fields):
    api_group: Name
    kind: Annotated[str, Meta(max_length=63, pattern="^[A-Za-z]([-A-Za-z0-9]*[A-Za-z0-9])?$")]
    name: ShortName


class AdmissionCheckSpec(Fields):
    controller_name: Annotated[str, Meta(min_length=1, max_length=253)]
    parameters: CheckParameters | None = None


class ConditionsStatus(Fields):
    conditions: Conditions = []


class AdmissionCheck(Kind):
    spec: AdmissionCheckSpec
    status: ConditionsStatus | None = None


class MultiKueueConfigSpec(Fields):
    clusters: Annotated[list[Text256], Meta(min_length=1, max_length=20)]
    quota_management: Literal["Manual", "Automated"] | None = None


class MultiKueueConfig(Kind):
    spec: MultiKueueConfigSpec


class KubeConfig(Fields):
    location: Annotated[str, Meta(min_length=1, max_length=256)]
    location_type: Literal["Secret", "Path"] = "Secret"


class ClusterProfileRef(Fields):
    name: Annotated[str, Meta(min_length=1, max_length=256)]


class ClusterSource(Fields):
    kube_config: KubeConfig | None = None
    cluster_profile_ref: ClusterProfileRef | None = None


class MultiKueueClusterSpec(Fields):
    cluster_source: ClusterSource


class MultiKueueCluster(Kind):
    spec: MultiKueueClusterSpec
    status: ConditionsStatus | None = None
