"""The node labels that pick out one kind of hardware, for a flavor to select it by."""

from collections.abc import Iterable, Mapping

from multikueue.model.hardware.accelerators import (
    MODEL_LABELS,
    Custom,
    accelerator_of,
    is_accelerator,
    named_by,
)
from multikueue.model.hardware.capacity import CAPACITY_LABELS, capacity_of
from multikueue.model.objects import Object
from multikueue.model.selectors import Taint

TPU_TOPOLOGY = "cloud.google.com/gke-tpu-topology"


_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


def devices_in(resources: Iterable[str]) -> list[str]:
    """By name alone, since a node has none of its accelerators while their plugin restarts."""
    return sorted(name for name in resources if is_accelerator(name))


def model_selector(labels: Mapping[str, str], custom: Custom) -> dict[str, str]:
    """Empty if none of them names the accelerator. TPU slices of each shape are a kind."""
    naming = (key for key in MODEL_LABELS if key in labels and named_by(key, labels[key]))
    meanings = [
        *custom.get(accelerator_of(labels, custom) or "", ()),
        *({key: labels[key]} for key in naming),
    ]
    selector = next((each for each in meanings if each.items() <= labels.items()), {})
    if selector and TPU_TOPOLOGY in labels:
        return selector | {TPU_TOPOLOGY: labels[TPU_TOPOLOGY]}
    return selector


def capacity_selector(labels: Mapping[str, str]) -> dict[str, str]:
    """The label that says whether a node is spot, if it has one."""
    if (kind := capacity_of(labels)) not in ("spot", "on-demand"):
        return {}
    marks = ({key: labels[key]} for key in CAPACITY_LABELS if key in labels)
    return next(each for each in marks if capacity_of(each) == kind)


def lasting_taints(taints: Iterable[Taint]) -> set[str]:
    """The keys of those that keep pods off, other than for the node's state of the moment."""
    barring = (taint.key for taint in taints if taint.effect != "PreferNoSchedule")
    return {key for key in barring if not key.startswith(_PASSING_TAINTS)}


def tolerations_of(keys: Iterable[str]) -> list[Object]:
    """For the taints with these keys, whatever their values and effects."""
    return [{"key": key, "operator": "Exists"} for key in sorted(keys)]
