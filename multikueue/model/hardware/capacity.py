"""How a cloud sells a node, as its labels show."""

from collections.abc import Mapping
from typing import Literal

Capacity = Literal["reserved", "spot", "flex-start", "on-demand"]

FLEX_START_SECONDS = 7 * 24 * 3600
MOST_PROVISIONED_NODES = 1000
MAX_RUN_LABEL = "cloud.google.com/gke-max-run-duration-seconds"

# By key, then by lower-cased value; `*` is any value. The first that is there decides.
_MARKS: dict[str, dict[str, Capacity]] = {
    "cloud.google.com/gke-flex-start": {"true": "flex-start"},
    "cloud.google.com/gke-queued": {"true": "flex-start"},
    "cloud.google.com/gke-spot": {"true": "spot"},
    "cloud.google.com/gke-preemptible": {"true": "spot"},
    "cloud.google.com/reservation-name": {"*": "reserved"},
    "cloud.google.com/gke-provisioning": {
        "flex-start": "flex-start",
        "spot": "spot",
        "preemptible": "spot",
        "standard": "on-demand",
    },
    "kubernetes.azure.com/priority": {"spot": "spot", "regular": "on-demand"},
    "kubernetes.azure.com/scalesetpriority": {"spot": "spot", "regular": "on-demand"},
    "karpenter.k8s.aws/capacity-reservation-id": {"*": "reserved"},
    "karpenter.sh/capacity-type": {
        "reserved": "reserved",
        "spot": "spot",
        "on-demand": "on-demand",
    },
    "eks.amazonaws.com/capacityType": {"spot": "spot", "on_demand": "on-demand"},
    "multikueue.dev/capacity": {
        "reserved": "reserved",
        "spot": "spot",
        "flex-start": "flex-start",
        "on-demand": "on-demand",
    },
}
CAPACITY_LABELS = tuple(_MARKS)

CLOUDS = ("cloud.google.com", "kubernetes.azure.com", "eks.amazonaws.com", "karpenter.k8s.aws")
"""The prefixes of the labels that only a cloud's nodes have."""


def capacity_of(labels: Mapping[str, str]) -> Capacity | None:
    for key, kinds in _MARKS.items():
        if key in labels and (kind := kinds.get(labels[key].lower()) or kinds.get("*")):
            return kind
    return None


def usual_capacity(labels: Mapping[str, str]) -> Capacity:
    """For labels that name none: a cloud's node is billed by the hour, and others are owned."""
    in_cloud = any(key.startswith((*CLOUDS, "node.kubernetes.io/instance-type")) for key in labels)
    return "on-demand" if in_cloud else "reserved"
