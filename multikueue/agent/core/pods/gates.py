"""Sends each gated pod to its domain, and ends those that wait for a host that was replaced."""

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from multikueue.agent.core import requests
from multikueue.agent.core.pods.census import is_gated
from multikueue.agent.core.pods.seating import Seats, basis_of, seats_of
from multikueue.agent.core.requests import Request
from multikueue.model import labels
from multikueue.model.conditions import condition, conditions_of, is_true
from multikueue.model.kinds import gates
from multikueue.model.kinds.builtin.pod_group import is_going
from multikueue.model.kinds.topology_annotations import MODES
from multikueue.model.kueue.topology_assignments import Domain, Site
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


def seated_at_once(pod: Object, seats: Seats, workload: Object) -> Object | None:
    """A queued pod as its admission makes it, in its domain. None if it has no place yet.

    A gate cannot be added to a pod that exists, so this is done as its admission's gate is lifted.
    `seats` has the live pods of its pod set that have been started.
    """
    seats.enter(pod, None)
    domain = seats.offers().get(key_of(pod))
    seats.leave(key_of(pod))
    selector = domain and _selector(seats.site, domain, workload)
    return _sent(pod, selector) if selector else None


def take_seat(seats: Seats, pod: Object) -> None:
    """That to which it was sent, unless it is still gated."""
    seats.enter(pod, None if is_gated(pod) else seats.domain_in(pod["spec"].get("nodeSelector")))


class _Order(NamedTuple):
    uid: str
    selector: _Selector | None
    """Where the pod is to go, or None if it is to end."""


class _Plan:
    """For one Workload, while it has the same sites and the same failed nodes."""

    def __init__(self, workload: Object) -> None:
        self.basis = _basis(workload)
        self.seats = seats_of(workload)
        self.hosts = {name: set(each.site.hosts) for name, each in self.seats.items()}
        self.orders: dict[Key, _Order] = {}
        """A pod keeps its place while its write is under way, so that no other is sent there."""


class Gates:
    def __init__(self, hosts: Container[str]) -> None:
        """`hosts` are those that exist."""
        self._hosts = hosts
        self._plans: dict[Key, _Plan] = {}

    def plan(
        self, key: Key, workload: Object | None, pods: Mapping[Key, Object], changed: Iterable[Key]
    ) -> list[Key]:
        """`changed` are the pods that have come, changed or gone. Returns those to write to."""
        plan = self._plans.pop(key, None)
        if not (pods and workload and _may_run(workload)):
            return []
        earlier = plan.orders if plan else {}
        if plan is None or plan.basis != _basis(workload):
            plan, changed = _Plan(workload), pods.keys()
        self._plans[key], looked_at = plan, sorted(changed)
        for each in looked_at:
            order = earlier.pop(each, None)
            for seats in plan.seats.values():
                seats.leave(each)
            if pod := pods.get(each):
                sent = order.selector if order and order.uid == uid_of(pod) else None
                self._place(plan, workload, pod, sent)
        for seats in plan.seats.values():
            for each, domain in seats.offers().items():
                if self._send(plan, workload, seats, pods[each], domain):
                    looked_at.append(each)
        return [each for each in looked_at if each in plan.orders]

    def _place(self, plan: _Plan, workload: Object, pod: Object, sent: _Selector | None) -> None:
        name = labels_of(pod).get(labels.POD_SET, "")
        if (seats := plan.seats.get(name)) is None or (is_gated(pod) and is_going(pod)):
            return
        take_seat(seats, pod)
        if sent and is_gated(pod) and (domain := seats.domain_in(sent)) in seats:
            self._send(plan, workload, seats, pod, domain)
        elif plan.hosts[name] and _is_stranded(pod, plan.hosts[name]):
            plan.orders[key_of(pod)] = _Order(uid_of(pod), None)

    def _send(
        self, plan: _Plan, workload: Object, seats: Seats, pod: Object, domain: Domain
    ) -> bool:
        """Returns whether it can go there."""
        selector = _selector(seats.site, domain, workload)
        is_gone = seats.site.levels[-1] == labels.HOSTNAME and domain[-1] not in self._hosts
        if is_gone or not selector:
            return False
        seats.enter(pod, domain)
        plan.orders[key_of(pod)] = _Order(uid_of(pod), selector)
        return True

    def next_request(self, workload: Key, pod: Object, now: float) -> Request | None:
        plan = self._plans.get(workload)
        if not (plan and (order := plan.orders.get(key_of(pod))) and order.uid == uid_of(pod)):
            return None
        if (selector := order.selector) is None:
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


def _basis(workload: Object) -> object:
    return basis_of(workload), workload["status"].get("unhealthyNodes")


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
