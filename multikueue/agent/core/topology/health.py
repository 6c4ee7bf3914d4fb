"""Tells which of a Workload's hosts have failed it."""

from collections.abc import Callable, Iterable, Mapping

from multikueue.admission.nodes import Node
from multikueue.model.kinds.builtin.pod_group import is_going
from multikueue.model.kueue.topology_assignments import Site
from multikueue.model.objects import Object
from multikueue.model.selectors import Toleration, untolerated


def failed_hosts(
    sites: Mapping[str, Site],
    hosts: Mapping[str, Node],
    pods: Iterable[Object],
    tolerations_of: Callable[[str], tuple[Toleration, ...]],
) -> list[str]:
    """Those that are gone, or are unready or tainted and have none of its pods still running."""
    running, leaving = set[str](), set[str]()
    for pod in pods:
        (leaving if is_going(pod) else running).add(pod["spec"].get("nodeName"))

    def has_failed(node: Node | None, pod_set: str) -> bool:
        if node is None or node.name in running:
            return node is None
        return may_fail(node, pod_set, tolerations_of, is_left=node.name in leaving)

    used = ((host, pod_set) for pod_set, site in sites.items() for host in site.hosts)
    return sorted({host for host, pod_set in used if has_failed(hosts.get(host), pod_set)})


def may_fail(
    node: Node | None,
    pod_set: str,
    tolerations_of: Callable[[str], tuple[Toleration, ...]],
    *,
    is_left: bool = True,
) -> bool:
    """Once no pod runs on it. One that `is_left` by a pod may have outlasted a toleration."""
    if not (node and node.is_ready and node.taints):
        return not (node and node.is_ready)
    tolerations = tolerations_of(pod_set)
    if is_left:
        tolerations = tuple(each for each in tolerations if each.toleration_seconds is None)
    return untolerated(node.taints, tolerations) is not None
