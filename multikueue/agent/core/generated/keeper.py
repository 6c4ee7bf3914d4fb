"""The writes that bring generated objects into line. Only what has the mark is ever changed."""

from collections.abc import Iterable, Mapping

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.agent.core import requests
from multikueue.agent.core.agenda import Subject
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.generated.designer import is_held
from multikueue.agent.core.generated.objects import OWNED, is_generated, owned_part
from multikueue.agent.core.requests import Request
from multikueue.model.objects import Object, dig, is_terminating, key_of, nest
from multikueue.model.paths import patch_between
from multikueue.model.resources import BY_KIND, RESOURCE_FLAVOR, TOPOLOGY, Resource


class GeneratedKeeper:
    def __init__(self, graph: QuotaGraph, caches: Mapping[Resource, Cache]) -> None:
        self._graph = graph
        self._caches = caches
        self._wanted: dict[Subject, Object] = {}
        self._retired: set[Subject] = set()

    def want(self, objects: Iterable[Object], *, retire: bool) -> list[Subject]:
        """With `retire`, all other generated flavors are to go. Returns what needs a write."""
        self._wanted = {(BY_KIND[obj["kind"]], key_of(obj)): obj for obj in objects}
        flavors = self._caches[RESOURCE_FLAVOR].objects if retire else ()
        self._retired = {(RESOURCE_FLAVOR, key) for key in flavors} - self._wanted.keys()
        return [each for each in (*self._wanted, *self._retired) if self.next_request(each)]

    def obstacles(self) -> dict[Subject, str]:
        found = {}
        for subject, wanted in self._wanted.items():
            resource, (_, name) = subject
            if (obj := self._existing(subject)) is None:
                continue
            if not is_generated(obj):
                found[subject] = f"The agent did not generate {name}, and leaves it as it is"
            elif resource is TOPOLOGY and obj["spec"] != wanted["spec"] and self._is_used(subject):
                found[subject] = f"The levels of {name} cannot change while a flavor names it"
            elif _is_frozen(obj) and obj["spec"] != wanted["spec"] and is_held(self._graph, name):
                found[subject] = f"{name} names a Topology, so it changes once no Workload has it"
        return found

    def awaits_holders(self) -> bool:
        """Whether some flavor is to be made anew when a Workload ends."""
        pairs = ((self._existing(subject), wanted) for subject, wanted in self._wanted.items())
        return any(obj and _is_frozen(obj) and obj["spec"] != new["spec"] for obj, new in pairs)

    def next_request(self, subject: Subject) -> Request | None:
        resource, obj, wanted = subject[0], self._existing(subject), self._wanted.get(subject)
        if obj is None:
            return requests.create(resource, wanted) if wanted else None
        if not is_generated(obj) or is_terminating(obj):
            return None
        if wanted is None:
            is_spare = subject in self._retired and not self._is_used(subject)
            return requests.delete(resource, obj) if is_spare else None
        if owned_part(resource, obj) == owned_part(resource, wanted):
            return None
        if resource is TOPOLOGY:  # it is immutable
            return None if self._is_used(subject) else requests.delete(resource, obj)
        if _is_frozen(obj):
            return None if is_held(self._graph, subject[1][1]) else requests.delete(resource, obj)
        was, now = (nest(OWNED[resource], dig(x, *OWNED[resource])) for x in (obj, wanted))
        return requests.patch(resource, obj, patch_between(was, now))

    def _is_used(self, subject: Subject) -> bool:
        graph, (resource, (_, name)) = self._graph, subject
        if resource is TOPOLOGY:
            return any(flavor.topology == name for flavor in graph.catalog.flavors.values())
        tenants = (*graph.queues.values(), *graph.cohorts.values())
        return is_held(graph, name) or any(f == name for each in tenants for f, _ in each.quotas)

    def _existing(self, subject: Subject) -> Object | None:
        return self._caches[subject[0]].objects.get(subject[1])


def _is_frozen(obj: Object) -> bool:
    """A flavor that names a Topology is immutable, so it can only be made anew."""
    return bool(dig(obj, "spec", "topologyName"))
