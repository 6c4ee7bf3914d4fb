"""What one pod asks of a node, from its containers and its namespace's LimitRanges."""

import reprlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from multikueue.model.errors import FieldError
from multikueue.model.objects import Object, dig
from multikueue.model.quantity import in_whole_millis, round_up, to_nanos, to_non_negative_nanos
from multikueue.model.selectors import is_qualified_name

CONTAINERS = ("initContainers", "containers")
"""The lists of them in a pod's spec."""

Nanos = dict[str, int]
"""By resource name."""


class Resources(msgspec.Struct):
    requests: dict[str, object] | None = None
    limits: dict[str, object] | None = None


class Container(msgspec.Struct, rename="camel"):
    resources: Resources | None = None
    restart_policy: str | None = None


class PodResources(msgspec.Struct, rename="camel"):
    """The fields of a pod's spec that decide its requests."""

    containers: list[Container]
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: dict[str, object] | None = None


class PodRequests(NamedTuple):
    amounts: tuple[tuple[str, int], ...]
    unschedulable: str | None
    """Why the API server would refuse such a pod, if it would."""


@dataclass(slots=True)
class _Range:
    """All of a namespace's LimitRange items of one type, merged."""

    limits: Nanos = field(default_factory=dict)
    requests: Nanos = field(default_factory=dict)
    least: Nanos = field(default_factory=dict)
    most: Nanos = field(default_factory=dict)

    def violations(self, figures: Nanos, path: str) -> Iterator[str]:
        for name, nanos in figures.items():
            if nanos > self.most.get(name, nanos):
                yield f"{path}: {name} is above the maximum of the namespace's LimitRange"
            if nanos < self.least.get(name, nanos):
                yield f"{path}: {name} is below the minimum of the namespace's LimitRange"


def pod_requests(
    pod: PodResources, path: str, limit_ranges: Sequence[Object], overhead: Object | None
) -> PodRequests:
    """`overhead` is that of the pod's RuntimeClass, which applies unless the pod has its own."""
    problems: list[str] = []
    total = _of_containers(pod, path, _merge(limit_ranges, "Container"), problems)
    pod_range = _merge(limit_ranges, "Pod")
    if pod.resources is not None:
        whole = _requests(pod.resources, f"{path}.resources", pod_range, problems)
        total |= {name: nanos for name, nanos in whole.items() if _is_pod_level(name)}
    total = _sum(total, _read(pod.overhead or overhead, f"{path}.overhead"))
    problems.extend(pod_range.violations(total, path))
    amounts = tuple((name, round_up(name, nanos)) for name, nanos in sorted(total.items()))
    return PodRequests(amounts, problems[0] if problems else None)


def _of_containers(pod: PodResources, path: str, bounds: _Range, problems: list[str]) -> Nanos:
    def requests_of(container: Container, where: str) -> Nanos:
        resources = container.resources or Resources()
        return _requests(resources, f"{path}.{where}.resources", bounds, problems)

    # Only a container's own resources are visited, or many containers would take quadratic time.
    running: Nanos = {}
    starting: Nanos = {}
    for index, container in enumerate(pod.init_containers or ()):
        peak = running if container.restart_policy == "Always" else starting
        for name, nanos in requests_of(container, f"initContainers[{index}]").items():
            peak[name] = max(peak.get(name, 0), running.get(name, 0) + nanos)
    for index, container in enumerate(pod.containers):
        for name, nanos in requests_of(container, f"containers[{index}]").items():
            running[name] = running.get(name, 0) + nanos
    return _larger(running, starting)


def _requests(resources: Resources, path: str, bounds: _Range, problems: list[str]) -> Nanos:
    limits = bounds.limits | _read(resources.limits, f"{path}.limits")
    requests = limits | bounds.requests | _read(resources.requests, f"{path}.requests")
    problems.extend(
        f"{path}: the request for {name} is above its limit"
        for name, limit in limits.items()
        if requests[name] > limit
    )
    problems.extend(bounds.violations(requests, f"{path}.requests"))
    problems.extend(bounds.violations(limits, f"{path}.limits"))
    return requests


def _read(quantities: Object | None, path: str) -> Nanos:
    read = {}
    for name, quantity in (quantities or {}).items():
        if not is_qualified_name(name):
            raise FieldError(path, f"{reprlib.repr(name)} is not a valid resource name")
        if name == "pods":
            raise FieldError(f"{path}[pods]", "is reserved: the queue counts pods by itself")
        read[name] = in_whole_millis(to_non_negative_nanos(quantity, f"{path}[{name}]"))
    return read


def _merge(limit_ranges: Iterable[Object], kind: str) -> _Range:
    merged = _Range()
    for limit_range in limit_ranges:
        for item in dig(limit_range, "spec", "limits") or ():
            if item["type"] == kind:
                merged.limits = _figures(item, "default") | merged.limits
                merged.requests = _figures(item, "defaultRequest") | merged.requests
                merged.least = _larger(merged.least, _figures(item, "min"))
                for name, nanos in _figures(item, "max").items():
                    merged.most[name] = min(nanos, merged.most.get(name, nanos))
    return merged


def _figures(item: Object, name: str) -> Nanos:
    return {resource: to_nanos(quantity) for resource, quantity in item.get(name, {}).items()}


def _is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def _sum(first: Nanos, second: Nanos) -> Nanos:
    return first | {name: first.get(name, 0) + nanos for name, nanos in second.items()}


def _larger(first: Nanos, second: Nanos) -> Nanos:
    return first | {name: max(first.get(name, 0), nanos) for name, nanos in second.items()}
