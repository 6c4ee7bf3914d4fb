"""A fleet to try: the hub's settings and objects, and each worker's."""

import math
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from multikueue.admission.quota.graph import CONFIGURATION, QuotaGraph
from multikueue.admission.quota.tree import Pair
from multikueue.dispatch.policy import ClusterSettings, Policy, settings_of
from multikueue.model import resources
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.objects import Key, Object
from multikueue.model.quantity import format_amount, to_amount
from multikueue.model.resources import Resource

Objects = dict[tuple[Resource, Key], Object]

_AMOUNTS = ("nominalQuota", "borrowingLimit", "lendingLimit")


def graph_of(objects: Objects, *, fair_sharing: bool = False) -> QuotaGraph:
    graph = QuotaGraph(fair_sharing=fair_sharing)
    for (resource, key), obj in objects.items():
        if resource in CONFIGURATION:
            graph.apply(resource, key, obj)
    return graph


@dataclass(frozen=True)
class WorkerSetup:
    name: str
    objects: Objects
    fair_sharing: bool = False

    @cached_property
    def standing(self) -> Counter[Pair]:
        """Its nominal quota, less that for which nodes must first be provisioned."""
        graph, total = graph_of(self.objects), Counter[Pair]()
        for node in (*graph.queues.values(), *graph.cohorts.values()):
            for pair, quota in node.quotas.items():
                users = [queue for queue in graph.queues.values() if node in queue.path()]
                if not all(queue.checks_for(pair[:1]) for queue in users):
                    total[pair] += quota.nominal
        return total

    @property
    def accelerators(self) -> int:
        return sum(x for (_, name), x in self.standing.items() if wants_accelerator({name: x}))

    def pools(self, resource: str) -> list[int]:
        """How much of it each flavor has."""
        return [amount for (_, name), amount in self.standing.items() if name == resource]


@dataclass(frozen=True)
class Setup:
    name: str
    policy: Policy
    hub: Objects
    workers: list[WorkerSetup]
    preferred: tuple[str, ...] = ()
    """The workers that the hub's settings list, in order."""

    @property
    def local_queues(self) -> list[Key]:
        return [key for resource, key in self.hub if resource is resources.LOCAL_QUEUE]

    def cluster(self, name: str) -> Object:
        """Its MultiKueueCluster, or else the plain one that `--worker` would make."""
        plain = {"metadata": {"name": name}}
        return self.hub.get((resources.MULTIKUEUE_CLUSTER, ("", name)), plain)

    def settings(self, name: str) -> ClusterSettings:
        return settings_of(self.cluster(name))

    def shrunk(self, factor: float) -> "Setup":
        """With every quota and limit divided by this, and rounded up."""
        workers = [replace(w, objects=_shrunk(w.objects, factor)) for w in self.workers]
        return replace(self, hub=_shrunk(self.hub, factor), workers=workers)


def divided(amount: int, factor: float) -> int:
    return math.ceil(amount / Fraction(str(factor)))


def _shrunk(objects: Objects, factor: float) -> Objects:
    def visit(value: object) -> object:
        if isinstance(value, list):
            return list(map(visit, value))
        if not isinstance(value, dict):
            return value
        return {
            key: divide(value["name"], inner) if key in _AMOUNTS else visit(inner)
            for key, inner in value.items()
        }

    def divide(resource: str, quantity: object) -> str:
        return format_amount(resource, divided(to_amount(resource, quantity), factor))

    with_quota = (resources.CLUSTER_QUEUE, resources.COHORT)
    return {
        address: obj | {"spec": visit(obj.get("spec"))} if address[0] in with_quota else obj
        for address, obj in objects.items()
    }
