"""Nodes, reduced to what placement reads, and which of them a pod may use."""

from typing import NamedTuple

from multikueue.model.conditions import is_true
from multikueue.model.decoding import decode
from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import Object, dig, labels_of
from multikueue.model.pods.pod_sets import NODE_NAME_FIELD, PodSet
from multikueue.model.quantity import to_amount
from multikueue.model.selectors import Taint, Toleration, matches, untolerated


class Node(NamedTuple):
    """A heartbeat leaves it equal to what it was."""

    name: str
    labels: dict[str, str]
    """With its name under `NODE_NAME_FIELD`, for an affinity's `matchFields`."""
    allocatable: dict[str, int]
    taints: tuple[Taint, ...] = ()
    is_ready: bool = True
    is_cordoned: bool = False

    @property
    def host(self) -> str | None:
        return self.labels.get(HOSTNAME)


def read_node(node: Object) -> Node:
    name, allocatable = node["metadata"]["name"], dig(node, "status", "allocatable") or {}
    return Node(
        name,
        labels_of(node) | {NODE_NAME_FIELD: name},
        {resource: to_amount(resource, quantity) for resource, quantity in allocatable.items()},
        tuple(decode(dig(node, "spec", "taints") or [], list[Taint])),
        is_true(node, "Ready"),
        bool(dig(node, "spec", "unschedulable")),
    )


def why_closed(node: Node, pod_set: PodSet, tolerations: tuple[Toleration, ...]) -> str | None:
    """What keeps its pods off the node, in words that follow "with"."""
    if taint := untolerated(node.taints, tolerations):
        return f"the untolerated taint {taint}"
    if not matches(pod_set.node_selector, node.labels):
        return "labels that the node selector rules out"
    terms = pod_set.affinity
    if terms and not any(term and matches(term, node.labels) for term in terms):
        return "labels that the node affinity rules out"
    return None
