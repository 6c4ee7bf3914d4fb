"""Sends each gated pod to its domain, and ends those that wait for a host that was replaced."""

from collections.abc import Container, Iterable, Mapping

from multikueue.agent.core import requests
from multikueue.agent.core.pods.census import is_gated
from multikueue.agent.core.pods.seating import numbering_of, seat
from multikueue.agent.core.requests import Request
from multikueue.model import labels
from multikueue.model.conditions import condition, conditions_of, is_true
from multikueue.model.kinds import gates
from multikueue.model.kinds.builtin.pod_group import is_going
from multikueue.model.kinds.topology_annotations import MODES
from multikueue.model.kueue.topology_assignments import Domain, Site, sites_of
from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    dig,
    key_of,
    labels_of,
    merge_patch,
    uid_of,
)
from multikueue.model.paths import patch_between, put, read
from multikueue.model.resources import POD

_Selector = dict[str, str]


def gated(template: Object) -> Object:
    """Its pods wait to be sent to their domains. An annotation marks them as booked."""
    read(template, ("spec", "schedulingGates"), list[Object], None)  # a CRD may not have checked it
    if annotations_of(template).keys().isdisjoint(MODES):
        template = put(template, ("metadata", "annotations", labels.UNCONSTRAINED_TOPOLOGY), "true")
    return gates.gated(template, labels.TOPOLOGY_GATE)


def seated_at_once(pod: Object, peers: Iterable[Object], workload: Object) -> Object | None:
    """A queued pod as its admission makes it, in its domain. None if it has no place yet.

    A gate cannot be added to a pod that exists, so this is done as its admission's gate is lifted.
    `peers` are the live pods of its pod set that have been started.
    """
    name = labels_of(pod)[labels.POD_SET]
    if (site := sites_of(workload["status"]["admission"]).get(name)) is None:
        return pod
    pods = {key_of(each): each for each in (*peers, pod)}
    found = seat(site, numbering_of(workload, name), pods, _seated(site, pods, {}))
    selector = _selector(site, found[key_of(pod)], workload) if key_of(pod) in found else None
    return _sent(pod, selector) if selector else None


class Gates:
    def __init__(self, hosts: Container[str]) -> None:
        """`hosts` are those that exist."""
        self._hosts = hosts
        self._orders: dict[Key, dict[str, _Selector | None]] = {}
        """By Workload and pod UID: where it is to go, or None if it is to end.

        A pod keeps its place while its write is under way, so that no other is sent there.
        """

    def plan(self, key: Key, workload: Object | None, pods: Mapping[Key, Object]) -> list[Key]:
        """Returns the pods that need a write."""
        before, orders = self._orders.pop(key, {}), dict[str, _Selector | None]()
        if not (pods and workload and _may_run(workload)):
            return []
        for name, site in sites_of(workload["status"]["admission"]).items():
            its = {
                each: pod
                for each, pod in pods.items()
                if labels_of(pod).get(labels.POD_SET) == name
                and not (is_gated(pod) and is_going(pod))
            }
            seated = _seated(site, its, before)
            seated |= seat(site, numbering_of(workload, name), its, seated)
            hosts = set(site.hosts)
            for each, domain in seated.items():
                pod = its[each]
                can_go = is_gated(pod) and (not hosts or domain[-1] in self._hosts)
                if can_go and (selector := _selector(site, domain, workload)):
                    orders[uid_of(pod)] = selector
                elif hosts and _is_stranded(pod, hosts):
                    orders[uid_of(pod)] = None
        if orders:
            self._orders[key] = orders
        return [each for each, pod in pods.items() if uid_of(pod) in orders]

    def next_request(self, workload: Key, pod: Object, now: float) -> Request | None:
        orders = self._orders.get(workload, {})
        if uid_of(pod) not in orders:
            return None
        if (selector := orders[uid_of(pod)]) is None:
            return None if pod["spec"].get("nodeName") else _end(pod, now)
        change = patch_between(pod, _sent(pod, selector))
        return requests.patch(POD, pod, change) if is_gated(pod) else None


def _selector(site: Site, domain: Domain, workload: Object) -> _Selector | None:
    """None for a host that is about to be replaced."""
    selector = dict(zip(site.levels, domain, strict=True))
    failed = (node["name"] for node in dig(workload, "status", "unhealthyNodes") or ())
    return None if selector.get(labels.HOSTNAME) in failed else selector


def _sent(pod: Object, selector: _Selector) -> Object:
    selecting = merge_patch(pod, {"spec": {"nodeSelector": selector}})
    return gates.ungated(selecting, labels.TOPOLOGY_GATE)


def _may_run(workload: Object) -> bool:
    has_ended = is_true(workload, "Evicted") or is_true(workload, "Finished")
    return is_true(workload, "Admitted") and not has_ended and "admission" in workload["status"]


def _seated(
    site: Site, pods: Mapping[Key, Object], orders: Mapping[str, _Selector | None]
) -> dict[Key, Domain]:
    """The domains of those that are ungated, or are on their way to one that the site still has."""
    seated, domains = {}, {domain for domain, _ in site.pods}
    for key, pod in pods.items():
        gated = is_gated(pod)
        selector = (orders.get(uid_of(pod)) if gated else pod["spec"].get("nodeSelector")) or {}
        domain = tuple(selector.get(level, "") for level in site.levels)
        if not gated or (selector and domain in domains):
            seated[key] = domain
    return seated


def _is_stranded(pod: Object, hosts: set[str]) -> bool:
    if is_gated(pod) or is_going(pod) or pod["spec"].get("nodeName"):
        return False
    host = dig(pod, "spec", "nodeSelector", labels.HOSTNAME)
    return host is not None and host not in hosts


def _end(pod: Object, now: float) -> Request:
    """A node selector cannot be changed, so its job must make another. The condition is Kueue's."""
    message = "Its node has failed, and its Workload has been given another"
    mark = condition("TerminatedByKueue", True, "UnschedulableOnAssignedNode", message, now)
    status = {"phase": "Failed", "conditions": [*conditions_of(pod), mark]}
    return requests.patch(POD, pod, {"status": status}, "status")
