"""Tells which of a Workload's hosts have failed it."""

from collections.abc import Callable, Collection, Iterable, Mapping

from multikueue.admission.topology.nodes import Node
from multikueue.admission.workloads import reclaimable_counts
from multikueue.agent.core.topology.census import is_gated
from multikueue.model.frameworks.pod_group import is_going
from multikueue.model.kueue.topology_assignments import Site
from multikueue.model.labels import HOSTNAME
from multikueue.model.objects import Object, dig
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
        if not (node.is_ready and node.taints):
            return not node.is_ready
        tolerations = tolerations_of(pod_set)
        if node.name in leaving:  # perhaps because a toleration has run out
            tolerations = tuple(each for each in tolerations if each.toleration_seconds is None)
        return untolerated(node.taints, tolerations) is not None

    used = ((host, pod_set) for pod_set, site in sites.items() for host in site.hosts)
    return sorted({host for host, pod_set in used if has_failed(hosts.get(host), pod_set)})


def can_do_without(
    failed: Collection[str], workload: Object, sites: Mapping[str, Site], pods: Iterable[Object]
) -> bool:
    """Whether their pods have succeeded, as when an autoscaler removes the nodes that are idle."""
    if any(is_gated(pod) or dig(pod, "spec", "nodeSelector", HOSTNAME) in failed for pod in pods):
        return False
    done = reclaimable_counts(workload)
    return all(
        sum(count for domain, count in site.pods if domain[-1] in failed) <= done.get(name, 0)
        for name, site in sites.items()
    )
