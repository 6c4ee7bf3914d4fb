"""Sorts nodes into kinds of hardware. `dispatch.onboarding.nodes` says why bootstrap differs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from multikueue.admission.nodes import Node
from multikueue.agent.core.generated.settings import Generate
from multikueue.dispatch.onboarding.quotas import flavor_name
from multikueue.model.hardware.accelerators import PORTABLE_LABEL, accelerator_of
from multikueue.model.hardware.capacity import CAPACITY_LABELS, capacity_of
from multikueue.model.hardware.node_labels import (
    capacity_selector,
    devices_in,
    lasting_taints,
    model_selector,
)

CPU = "cpu"
_HARDWARE_TAINTS = ("sku", *CAPACITY_LABELS)  # besides those named for the node's own devices
_NAMED_AT_MOST = 5


class NodeKind(NamedTuple):
    stem: str
    """Of its flavor's name. Nodes that spell one model differently share only this."""
    labels: tuple[tuple[str, str], ...]


class Notice(NamedTuple):
    node: str
    """The first of those that it is about."""
    message: str


class Sorter:
    def __init__(self, settings: Generate) -> None:
        self._settings = settings
        self._known: dict[str, NodeKind] = {}
        self._changed_at: dict[str, float] = {}

    @property
    def due(self) -> float | None:
        """When a node that has lost labels will be taken for what it now seems to be."""
        return min((at + self._settings.grace for at in self._changed_at.values()), default=None)

    def sort(self, nodes: Mapping[str, Node], now: float) -> dict[NodeKind, list[Node]]:
        """Those that could take a job now."""
        known, changed_at = {}, {}
        found = defaultdict[NodeKind, list[Node]](list)
        for name, node in nodes.items():
            old, new = self._known.get(name), kind_of(node)
            since = self._changed_at.get(name, now)
            # A node loses labels for a moment when the program that sets them restarts.
            is_whole = new and (old is None or set(old.labels) <= set(new.labels))
            if old and not is_whole and now < since + self._settings.grace:
                known[name], changed_at[name] = old, since
            elif new:
                known[name] = new
                if node.is_ready and not node.is_cordoned and not self._foreign_taints(node):
                    found[new].append(node)
        self._known, self._changed_at = known, changed_at
        return found

    def notices(self, nodes: Mapping[str, Node]) -> Iterator[Notice]:
        faults = defaultdict[str, list[str]](list)
        for name, node in sorted(nodes.items()):
            if not (devices := devices_in(node.allocatable)) or name in self._changed_at:
                continue
            if taints := ", ".join(sorted(self._foreign_taints(node))):
                faults[f"are not counted while generate.tolerate lacks their {taints}"].append(name)
            elif accelerator_of(node.labels) is None:
                hint = f"such as {PORTABLE_LABEL} or nvidia.com/gpu.product"
                faults[f"have {devices[0]}, and no label that names its model, {hint}"].append(name)
        return (notice(names, fault) for fault, names in faults.items())

    def _foreign_taints(self, node: Node) -> set[str]:
        """A node that has any is kept for something else, or is out for repair."""
        ours = {*_HARDWARE_TAINTS, *devices_in(node.allocatable), *self._settings.tolerate}
        return lasting_taints(node.taints) - ours


def kind_of(node: Node) -> NodeKind | None:
    """None for one that exists for a single request, or whose devices are yet to be reported."""
    labels, devices, model = node.labels, devices_in(node.allocatable), accelerator_of(node.labels)
    if (capacity := capacity_of(labels)) == "flex-start" or (model and not devices):
        return None
    stem = flavor_name(devices[0], model, labels) if devices else CPU
    selector = model_selector(labels, {}) | capacity_selector(labels)
    return NodeKind(stem + "-spot" * (capacity == "spot"), tuple(sorted(selector.items())))


def notice(nodes: list[str], fault: str) -> Notice:
    return Notice(nodes[0], f"Nodes {listed(nodes)} {fault}")


def listed(names: list[str]) -> str:
    more = len(names) - _NAMED_AT_MOST
    return ", ".join(names[:_NAMED_AT_MOST]) + f" and {more} more" * (more > 0)
