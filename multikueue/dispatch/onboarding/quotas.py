"""From amounts of hardware to the flavors and resource groups that hold them."""

import re
from collections import defaultdict
from collections.abc import Mapping

from multikueue.admission.quota.tree import Pair
from multikueue.model.hardware.accelerators import is_accelerator
from multikueue.model.hardware.node_labels import TPU_TOPOLOGY
from multikueue.model.objects import Object
from multikueue.model.quantity import format_amount

GENERAL = "general"
"""The flavor of all that is no accelerator. It has no labels, so it suits any node."""
_UNKNOWN = "other"
_WHOLE_DEVICES = ("nvidia.com/gpu", "google.com/tpu")


def flavor_name(resource: str, model: str | None, labels: Mapping[str, str]) -> str:
    """No two kinds of device share one, since a flavor can be in only one resource group."""
    if not is_accelerator(resource):
        return GENERAL
    if model is None:
        words = [_UNKNOWN, resource]
    else:
        device = "" if resource in _WHOLE_DEVICES else resource.rpartition("/")[2]
        words = [model, labels.get(TPU_TOPOLOGY, ""), device]
    return "-".join(re.findall("[a-z0-9]+", " ".join(words).lower()))


def resource_groups(amounts: Mapping[Pair, int]) -> list[Object]:
    """Flavors of the same resources share a group, in their order but for unknown models."""
    covered: defaultdict[str, list[str]] = defaultdict(list)
    for flavor, resource in amounts:
        covered[flavor].append(resource)
    groups: defaultdict[tuple[str, ...], list[Object]] = defaultdict(list)
    for flavor in sorted(covered, key=lambda name: name.startswith(f"{_UNKNOWN}-")):
        names = tuple(sorted(covered[flavor]))
        quotas = [{"name": r, "nominalQuota": format_amount(r, amounts[flavor, r])} for r in names]
        groups[names].append({"name": flavor, "resources": quotas})
    return [{"coveredResources": list(names), "flavors": each} for names, each in groups.items()]
