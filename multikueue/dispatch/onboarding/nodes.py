"""Flavors and quotas for a worker that has none, from its nodes.

These are made once and must suit nodes that come later, so only devices get flavors with labels,
and a node counts while it is not ready. The agent follows the nodes, so its `generated.sorting` can
give each kind of whole node a flavor. Both read nodes with `model.hardware.node_labels`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from multikueue.admission.nodes import Node, read_node
from multikueue.admission.quota.queues import Flavor
from multikueue.admission.quota.tree import Pair
from multikueue.dispatch.onboarding.quotas import GENERAL, flavor_name
from multikueue.model.hardware.accelerators import Custom, accelerator_of, wants_accelerator
from multikueue.model.hardware.node_labels import lasting_taints, model_selector, tolerations_of
from multikueue.model.labels import GENERATED_PREFIX
from multikueue.model.objects import Object

_MANAGED = ("aks-", GENERATED_PREFIX)
"""The names of the flavors that AKS, or the agent, makes from the nodes."""


class Survey(NamedTuple):
    flavors: dict[str, Object]
    """The specs of those to make, by name."""
    amounts: Counter[Pair]


def survey(nodes: Iterable[Object], custom: Custom, known: Mapping[str, Flavor]) -> Survey:
    """A tainted node is taken to be kept for something else, unless it has accelerators."""
    usable = [
        node
        for node in map(read_node, nodes)
        if not node.is_cordoned and (_devices(node) or not lasting_taints(node.taints))
    ]
    managed = [flavor for name, flavor in sorted(known.items()) if name.startswith(_MANAGED)]
    if amounts := _by_managed_flavor(usable, managed):
        return Survey({}, amounts)
    found = Survey({}, Counter())
    tolerated: defaultdict[str, set[str]] = defaultdict(set)
    for node in usable:
        has = node.allocatable
        found.flavors.setdefault(GENERAL, {})
        found.amounts.update({(GENERAL, name): has.get(name, 0) for name in ("cpu", "memory")})
        for device in _devices(node):
            name = _flavor_for(device, node.labels, custom, found.flavors)
            found.amounts[name, device] += has[device]
            tolerated[name] |= lasting_taints(node.taints)
    for name, keys in tolerated.items():
        if keys:
            found.flavors[name]["tolerations"] = tolerations_of(keys)
    return found


def _by_managed_flavor(nodes: list[Node], flavors: list[Flavor]) -> Counter[Pair]:
    """Each stands for whole nodes, so all have the same resources. Those with no devices lead."""
    resources = sorted({"cpu", "memory", *(name for node in nodes for name in _devices(node))})
    amounts = Counter[Pair]()
    for node in sorted(nodes, key=lambda each: bool(_devices(each))):
        fitting = (each for each in flavors if each.labels.items() <= node.labels.items())
        if flavor := max(fitting, key=lambda each: len(each.labels), default=None):
            amounts.update({(flavor.name, r): node.allocatable.get(r, 0) for r in resources})
    return amounts


def _devices(node: Node) -> list[str]:
    return [name for name, has in node.allocatable.items() if wants_accelerator({name: has})]


def _flavor_for(
    device: str, labels: dict[str, str], custom: Custom, flavors: dict[str, Object]
) -> str:
    """Nodes of one model that spell it differently need a flavor each."""
    selector = model_selector(labels, custom)
    name = stem = flavor_name(device, accelerator_of(labels, custom), labels)
    spec, number = {"nodeLabels": selector} if selector else {}, 1
    while flavors.setdefault(name, spec) != spec:
        name = f"{stem}-{(number := number + 1)}"
    return name
