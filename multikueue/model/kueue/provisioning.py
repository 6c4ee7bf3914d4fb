"""The cluster autoscaler's ProvisioningRequest, and Kueue's configuration for making them."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Annotated, Literal

from msgspec import Meta, field

from multikueue.model.kueue.common import (
    Conditions,
    Count,
    Fields,
    Kind,
    LabelKey,
    Message,
    Name,
    Positive,
    Text317,
    keyed_by,
)
from multikueue.model.labels import PROVISIONING_PREFIX

CONTROLLER = "kueue.x-k8s.io/provisioning-request"

# Annotations on the pods that a request was made for.
CONSUMES = "autoscaling.x-k8s.io/consume-provisioning-request"
CLASS_NAME = "autoscaling.x-k8s.io/provisioning-class-name"

Parameters = Annotated[dict[str, Annotated[str, Meta(max_length=255)]], Meta(max_length=100)]
MergePolicy = Literal["IdenticalPodTemplates", "IdenticalWorkloadSchedulingRequirements"]


class RetryStrategy(Fields):
    backoff_limit_count: Count = 3
    backoff_base_seconds: Count = 60
    backoff_max_seconds: Count = 1800


class SelectorFromDetail(Fields):
    key: LabelKey
    value_from_provisioning_class_detail: Annotated[str, Meta(min_length=1, max_length=32768)]


class PodSetUpdates(Fields):
    node_selector: Annotated[list[SelectorFromDetail], keyed_by("key", most=8)] = []


class ConfigSpec(Fields):
    provisioning_class_name: Name
    parameters: Parameters = {}
    managed_resources: Annotated[list[Text317], Meta(max_length=100)] = []
    retry_strategy: RetryStrategy = field(default_factory=RetryStrategy)
    pod_set_updates: PodSetUpdates | None = None
    pod_set_merge_policy: MergePolicy | None = None


class ProvisioningRequestConfig(Kind):
    spec: ConfigSpec


class TemplateRef(Fields):
    name: Name


class RequestedPods(Fields):
    pod_template_ref: TemplateRef
    count: Positive


class RequestSpec(Fields):
    provisioning_class_name: Name
    pod_sets: Annotated[list[RequestedPods], Meta(min_length=1, max_length=32)]
    parameters: Parameters = {}


class RequestStatus(Fields):
    conditions: Conditions = []
    provisioning_class_details: Annotated[dict[str, Message], Meta(max_length=64)] = {}


class ProvisioningRequest(Kind):
    spec: RequestSpec
    status: RequestStatus | None = None


def parameter_annotations(annotations: dict[str, str]) -> dict[str, str]:
    return {
        name: text for name, text in annotations.items() if name.startswith(PROVISIONING_PREFIX)
    }
