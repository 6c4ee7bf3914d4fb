"""The most that a server's queues allow.

This shares no arithmetic with the admission engine, so that it can catch the engine's mistakes.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from multikueue.model.hardware.accelerators import accelerator_of, satisfies
from multikueue.model.objects import Key, Object, dig, key_of
from multikueue.model.quantity import format_amount, to_amount
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, RESOURCE_FLAVOR

QUOTA_RESOURCES = (RESOURCE_FLAVOR, COHORT, CLUSTER_QUEUE, LOCAL_QUEUE)


class Use(NamedTuple):
    """What one running job takes."""

    local_queue: Key
    node_selector: Mapping[str, str]
    amounts: Mapping[str, int]


class _Limits(NamedTuple):
    nominal: float = 0
    borrowing: float = math.inf
    lending: float = math.inf


@dataclass(eq=False)
class _Holder:
    """A ClusterQueue or a Cohort."""

    name: str
    parent: "_Holder | None" = None
    limits: dict[tuple[str, str], _Limits] = field(default_factory=dict)
    """By resource and flavor."""

    def pooled(self, resource: str, flavors: Iterable[str]) -> _Limits:
        each = (self.limits.get((resource, flavor), _Limits()) for flavor in flavors)
        return _Limits(*map(sum, zip(*each, strict=True)))


class Quotas:
    """Limits bind only at admission, so an edited one counts at the most generous value seen."""

    def __init__(self) -> None:
        self._holders: dict[str, _Holder] = {}
        self._cluster_queues: dict[Key, _Holder] = {}
        self._node_labels: dict[str, dict[str, str]] = {}

    def see(self, kind: str, obj: Object) -> None:
        name, spec = obj["metadata"]["name"], obj.get("spec") or {}
        if kind == RESOURCE_FLAVOR.kind:
            self._node_labels[name] = spec.get("nodeLabels") or {}
        elif kind == LOCAL_QUEUE.kind:
            queue = self._holder(CLUSTER_QUEUE.kind, spec["clusterQueue"])
            self._cluster_queues[key_of(obj)] = queue
        else:
            holder = self._holder(kind, name)
            parent = spec.get("cohortName") or spec.get("parentName")
            holder.parent = self._holder(COHORT.kind, parent) if parent else None
            for key, limits in _limits_in(spec):
                holder.limits[key] = _Limits(*map(max, limits, holder.limits.get(key, limits)))

    def excesses(self, uses: Iterable[Use]) -> Iterator[tuple[str, str]]:
        """Each queue or cohort that is over a limit, and by how much.

        A use that could be of several flavors counts against their sum.
        """
        used: dict[tuple[str, frozenset[str]], Counter[_Holder]] = defaultdict(Counter)
        for use in uses:
            if queue := self._cluster_queues.get(use.local_queue):
                for resource, amount in use.amounts.items():
                    used[resource, self._flavors(queue, resource, use)][queue] += amount
        for resource, flavors in used:
            within = (v for (r, some), v in used.items() if r == resource and some <= flavors)
            for holder, excess in self._over(resource, flavors, sum(within, Counter())):
                where = " or ".join(sorted(flavors)) or "no flavor"
                by = format_amount(resource, int(excess))
                yield holder.name, f"is over by {by} {resource} of {where}"

    def _over(
        self, resource: str, flavors: frozenset[str], used: Counter[_Holder]
    ) -> list[tuple[_Holder, float]]:
        children: dict[_Holder | None, list[_Holder]] = defaultdict(list)
        for holder in self._holders.values():
            children[holder.parent].append(holder)
        over = []

        def lent_by(holder: _Holder) -> float:
            """What its subtree leaves to its parent; negative when it borrows."""
            limits = holder.pooled(resource, flavors)
            spare = limits.nominal - used[holder] + sum(map(lent_by, children[holder]))
            may_borrow = limits.borrowing if holder.parent else 0
            if -spare > may_borrow:
                over.append((holder, -spare - may_borrow))
            return min(spare, limits.lending)

        for root in children[None]:
            lent_by(root)
        return over

    def _flavors(self, queue: _Holder, resource: str, use: Use) -> frozenset[str]:
        return frozenset(
            flavor
            for covered, flavor in queue.limits
            if covered == resource
            and not _rules_out(use.node_selector, self._node_labels.get(flavor, {}))
        )

    def _holder(self, kind: str, name: str) -> _Holder:
        return self._holders.setdefault(f"{kind} {name}", _Holder(f"{kind} {name}"))


def _rules_out(selector: Mapping[str, str], node_labels: Mapping[str, str]) -> bool:
    ran_on, offered = accelerator_of(selector), accelerator_of(node_labels)
    if ran_on and offered and not (satisfies(ran_on, offered) or satisfies(offered, ran_on)):
        return True
    return any(selector.get(key, value) != value for key, value in node_labels.items())


def _limits_in(spec: Object) -> Iterator[tuple[tuple[str, str], _Limits]]:
    for group in spec.get("resourceGroups") or ():
        for flavor in group["flavors"]:
            for quota in flavor["resources"]:
                figures = (
                    dig(quota, f) for f in ("nominalQuota", "borrowingLimit", "lendingLimit")
                )
                limits = (math.inf if q is None else to_amount(quota["name"], q) for q in figures)
                yield (quota["name"], flavor["name"]), _Limits(*limits)
