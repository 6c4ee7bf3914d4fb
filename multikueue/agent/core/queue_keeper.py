"""The writes that a ClusterQueue, LocalQueue or Cohort needs."""

from multikueue.admission.queueing.backlog import Backlog
from multikueue.admission.status import status_of
from multikueue.agent.core import requests
from multikueue.agent.core.configuration import Configuration
from multikueue.agent.core.requests import Request
from multikueue.model.conditions import condition, with_condition
from multikueue.model.labels import IN_USE_FINALIZER
from multikueue.model.objects import Key, Object, is_terminating, key_of, uid_of
from multikueue.model.resources import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, Resource

KEPT = (CLUSTER_QUEUE, LOCAL_QUEUE, COHORT)


class QueueKeeper:
    def __init__(self, configuration: Configuration, backlog: Backlog) -> None:
        self._configuration = configuration
        self._backlog = backlog
        self._told: dict[tuple[Resource, Key], tuple[str, str]] = {}

    def next_request(
        self, resource: Resource, key: Key, obj: Object | None, now: float
    ) -> Request | None:
        fault, told = self._configuration.faults.get((resource, key)), self._told
        if obj is None or fault is None:
            told.pop((resource, key), None)
        elif told.get((resource, key)) != (uid_of(obj), fault):
            told[resource, key] = uid_of(obj), fault
            return requests.warn(resource, obj, fault, now)  # a Cohort has no conditions
        if obj is None:
            return None
        if resource is CLUSTER_QUEUE and (guarding := self._guard(obj)):
            return guarding
        status = status_of(self._backlog, resource, obj, now)
        if "conditions" in status:
            status["conditions"] = _with_fault(status["conditions"], fault, now)
        if _filled(status) == _filled(obj.get("status") or {}):
            return None
        return requests.put_status(resource, obj, status)

    def _guard(self, queue: Object) -> Request | None:
        """A ClusterQueue outlasts its holders, or what they borrowed would be lent out again."""
        finalizers = queue["metadata"].get("finalizers") or []
        wanted = [each for each in finalizers if each != IN_USE_FINALIZER]
        if not is_terminating(queue):
            wanted.append(IN_USE_FINALIZER)
        elif (node := self._backlog.graph.queues.get(key_of(queue)[1])) and node.holders:
            return None
        if len(wanted) == len(finalizers):
            return None
        return requests.patch(CLUSTER_QUEUE, queue, {"metadata": {"finalizers": wanted}})


def _with_fault(conditions: list[Object], fault: str | None, now: float) -> list[Object]:
    if fault is None:
        return [each for each in conditions if each["type"] != "Invalid"]
    return with_condition(conditions, condition("Invalid", True, "BadSpec", fault, now))


def _filled(status: Object) -> Object:
    return {name: value for name, value in status.items() if value}
