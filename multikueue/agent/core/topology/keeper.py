"""Keeps the terrain in step with the cluster's nodes and pods, and pods with their Workloads."""

from collections.abc import Mapping

from multikueue.admission.nodes import read_node
from multikueue.admission.workloads import reclaimable_counts
from multikueue.agent.core.agenda import Agenda
from multikueue.agent.core.cache import Cache
from multikueue.agent.core.configuration import Configuration
from multikueue.agent.core.pods.census import Census, is_gated, live, workload_of
from multikueue.agent.core.pods.gates import Gates
from multikueue.agent.core.requests import Request
from multikueue.agent.core.topology.revisions import Revisions
from multikueue.model.kinds.builtin.pod_group import is_going
from multikueue.model.objects import Key, Object, labels_of, uid_of
from multikueue.model.resources import NODE, POD, RESOURCE_FLAVOR, WORKLOAD, Resource
from multikueue.model.timers import Timers

TERRAIN = (NODE, POD)
"""Watched only once a flavor has a topology."""

_GATHERING_SECONDS = 0.5  # pods come and go far more often than it is worth trying everyone again


class TopologyKeeper:
    def __init__(
        self,
        configuration: Configuration,
        caches: Mapping[Resource, Cache],
        agenda: Agenda,
        timers: Timers,
    ) -> None:
        self._graph = configuration.graph
        self._terrain = configuration.terrain
        self._terrain.obstacle = "they have not been read yet"
        self._caches = caches
        self._agenda = agenda
        self._timers = timers
        self._census = Census(self._terrain.occupied)
        self._gates = Gates(self._terrain.hosts)
        self.revisions = Revisions(configuration, caches[RESOURCE_FLAVOR].objects, self._census)
        self._changed_hosts: set[str] = set()
        self._unplanned: dict[Key, set[Key]] = {}
        """Workloads, each with those of its pods that have changed."""
        self._has_more_room = False
        self._quiet_until = 0.0

    def is_needed(self) -> bool:
        return any(flavor.topology for flavor in self._graph.catalog.flavors.values())

    def found(self, obstacle: str | None) -> None:
        if obstacle != self._terrain.obstacle:
            self._terrain.obstacle = obstacle
            self._graph.terrain_changed()
            for key, holder in self._graph.holders.items():
                if holder.footprint:
                    self._agenda.mark((WORKLOAD, key))

    def changed(self, resource: Resource, key: Key, old: Object | None) -> None:
        new = self._caches[resource].objects.get(key)
        if resource is NODE:
            self._node_changed(key, new)
        else:
            self._pod_changed(key, live(old), live(new))

    def _node_changed(self, key: Key, node: Object | None) -> None:
        if (hosts := self._terrain.put_node(key[1], read_node(node) if node else None)) is not None:
            self._changed_hosts.update(hosts)
            self._has_more_room = True

    def _pod_changed(self, key: Key, old: Object | None, new: Object | None) -> None:
        self._has_more_room |= self._census.follow(key, old, new)
        if _standing(old) == _standing(new):
            return
        for its in filter(None, map(workload_of, (old, new))):
            self._unplanned.setdefault(its, set()).add(key)
        if (workload := workload_of(old)) and (new is None or is_going(new)):
            self._agenda.mark((WORKLOAD, workload))  # it may have been the last on a failed node
        if old is None and (workload := workload_of(new)):
            stored = self._caches[WORKLOAD].objects.get(workload)
            if stored and reclaimable_counts(stored):  # it may need a node that was done without
                self._agenda.mark((WORKLOAD, workload))

    def workload_changed(self, key: Key) -> None:
        if key in self._census.members:
            self._unplanned.setdefault(key, set())

    def catch_up(self, now: float) -> None:
        """Acts on all the changes since the last call, once the ledger has booked them."""
        if self._has_more_room and now >= self._quiet_until:
            self._has_more_room, self._quiet_until = False, now + _GATHERING_SECONDS
            self._graph.terrain_changed()
        elif self._has_more_room:
            self._timers.set(self, self._quiet_until, lambda: None)
        if self._changed_hosts:
            self._terrain.keep_only(self._graph.catalog.flavors)
            for key, holder in self._graph.holders.items():
                if any(spot in self._changed_hosts for spot, _ in holder.footprint):
                    self.revisions.hosts_changed(key)
                    self._agenda.mark((WORKLOAD, key), urgent=True)
            self._changed_hosts.clear()
        # With only some of a Workload's pods known, a place that is taken would look vacant.
        while self._unplanned and not self._terrain.obstacle:
            key, changed = self._unplanned.popitem()
            workload, pods = self._caches[WORKLOAD].objects.get(key), self._census.members.get(key)
            for pod in self._gates.plan(key, workload, pods or {}, changed):
                self._agenda.mark((POD, pod), urgent=True)

    def next_request(self, key: Key, now: float) -> Request | None:
        pod = live(self._caches[POD].objects.get(key))
        workload = workload_of(pod)
        return self._gates.next_request(workload, pod, now) if pod and workload else None


def _standing(pod: Object | None) -> object:
    """All of a pod that can change a plan."""
    return pod and (uid_of(pod), workload_of(pod), is_gated(pod), is_going(pod), labels_of(pod))
