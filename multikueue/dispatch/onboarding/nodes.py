"""Flavors and quotas for a worker that has none, from its nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from multikueue.admission.tree import Pair
from multikueue.dispatch.flavors import TPU_TOPOLOGY
from multikueue.dispatch.onboarding.quotas import GENERAL, flavor_name
from multikueue.model.accelerators import MODEL_LABELS, accelerator_of, named_by, wants_accelerator
from multikueue.model.objects import Object, dig, labels_of
from multikueue.model.quantity import to_amount

_Custom = Mapping[str, list[dict[str, str]]]
_PASSING_TAINTS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")


class Inventory(NamedTuple):
    flavors: dict[str, Object]
    """Their specs, by name."""
    amounts: Counter[Pair]


def inventory(nodes: Iterable[Object], custom: _Custom) -> Inventory:
    """A tainted node is taken to be kept for something else, unless it has accelerators."""
    found = Inventory({}, Counter())
    tolerated: defaultdict[str, set[str]] = defaultdict(set)
    for node in nodes:
        allocatable = dig(node, "status", "allocatable") or {}
        has = {name: to_amount(name, amount) for name, amount in allocatable.items()}
        devices = [name for name in has if wants_accelerator({name: has[name]})]
        taints = _lasting_taints(node)
        if dig(node, "spec", "unschedulable") or (taints and not devices):
            continue
        found.flavors.setdefault(GENERAL, {})
        found.amounts.update({(GENERAL, name): has.get(name, 0) for name in ("cpu", "memory")})
        for device in devices:
            name = _flavor_for(device, labels_of(node), custom, found.flavors)
            found.amounts[name, device] += has[device]
            tolerated[name] |= taints
    for name, keys in tolerated.items():
        if keys:
            tolerations = [{"key": key, "operator": "Exists"} for key in sorted(keys)]
            found.flavors[name]["tolerations"] = tolerations
    return found


def _lasting_taints(node: Object) -> set[str]:
    return {
        taint["key"]
        for taint in dig(node, "spec", "taints") or ()
        if taint["effect"] != "PreferNoSchedule" and not taint["key"].startswith(_PASSING_TAINTS)
    }


def _flavor_for(
    device: str, labels: dict[str, str], custom: _Custom, flavors: dict[str, Object]
) -> str:
    """Nodes of one model that spell it differently need a flavor each."""
    model = accelerator_of(labels, custom)
    meanings = [
        *custom.get(model or "", ()),
        *(
            {key: labels[key]}
            for key in MODEL_LABELS
            if key in labels and named_by(key, labels[key])
        ),
    ]
    selector = next((each for each in meanings if each.items() <= labels.items()), {})
    if selector and TPU_TOPOLOGY in labels:
        selector = selector | {TPU_TOPOLOGY: labels[TPU_TOPOLOGY]}
    name = stem = flavor_name(device, model, labels)
    spec, number = {"nodeLabels": selector} if selector else {}, 1
    while flavors.setdefault(name, spec) != spec:
        name = f"{stem}-{(number := number + 1)}"
    return name
