"""The levels of the generated Topology."""

from collections.abc import Iterator, Sequence

from multikueue.admission.nodes import Node
from multikueue.agent.core.generated.sorting import Notice, notice
from multikueue.model.labels import HOSTNAME

_USUAL = (  # the widest first
    "topology.kubernetes.io/zone",
    "cloud.google.com/gce-topology-block",
    "cloud.google.com/gce-topology-subblock",
    *(f"topology.k8s.aws/network-node-layer-{layer}" for layer in (1, 2, 3)),
)


def usual_levels(nodes: Sequence[Node]) -> tuple[str, ...]:
    """Only those that every node has, since a node that lacks one cannot be placed on."""
    return *(key for key in _USUAL if all(key in node.labels for node in nodes)), HOSTNAME


def gaps(topology: str, levels: Sequence[str], nodes: Sequence[Node]) -> Iterator[Notice]:
    for level in levels:
        lacking = sorted(node.name for node in nodes if level not in node.labels)
        what = f"the label {level}, which is a level of Topology {topology}"
        if lacking and len(lacking) == len(nodes):
            yield Notice(lacking[0], f"No node has {what}")
        elif lacking:
            yield notice(lacking, f"lack {what}")
