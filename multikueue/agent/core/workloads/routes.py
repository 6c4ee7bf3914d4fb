"""Workloads by the queues that they go through, so that an edit disturbs only those it affects."""

from multikueue.admission.reasons import Barred
from multikueue.agent.core.configuration import Configuration
from multikueue.model.objects import Key, Object, dig
from multikueue.model.workload_states import local_queue_of

Route = tuple[Key, str | None]
"""A LocalQueue, and the ClusterQueue that has reserved quota if one has."""


def route_of(workload: Object) -> Route:
    return local_queue_of(workload), dig(workload, "status", "admission", "clusterQueue")


class Routes:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._routes: dict[Key, Route] = {}
        self._members: dict[Route, dict[Key, None]] = {}
        self._states: dict[Route, object] = {}

    def file(self, key: Key, route: Route | None) -> None:
        old = self._routes.get(key)
        if old == route:
            return
        if old is not None:
            del self._routes[key], self._members[old][key]
            if not self._members[old]:
                del self._members[old], self._states[old]
        if route is not None:
            if route not in self._members:
                self._members[route], self._states[route] = {}, self._state(route)
            self._routes[key] = route
            self._members[route][key] = None

    def take_affected(self) -> list[Key]:
        affected: list[Key] = []
        for route, members in self._members.items():
            if (state := self._state(route)) != self._states[route]:
                self._states[route] = state
                affected += members
        return affected

    def _state(self, route: Route) -> object:
        """All that a Workload's lifecycle reads of its queues."""
        queues, way = self._configuration.queues(*route), self._configuration.graph.route(route[0])
        checks = queues.cluster and (queues.cluster.checks, queues.cluster.flavors)
        return queues.stop_policies, queues.closure, checks, isinstance(way, Barred) and way
