"""The objects around the quota tree, and what they mean for a queue and for the way to it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from multikueue.admission.quota.queues import Cohort, Flavor, Queue, weight_of
from multikueue.admission.reasons import Barred
from multikueue.model import resources
from multikueue.model.conditions import is_true
from multikueue.model.decoding import decode
from multikueue.model.kueue import provisioning
from multikueue.model.kueue.queues import LocalQueueSpec, StopPolicy
from multikueue.model.kueue.setup import ResourceFlavorSpec, TopologySpec
from multikueue.model.labels import NAMESPACE_NAME
from multikueue.model.objects import Key, Object, dig, labels_of
from multikueue.model.resources import Resource
from multikueue.model.selectors import matches


class LocalQueue(NamedTuple):
    cluster_queue: str
    stop_policy: StopPolicy
    weight: float


class Catalog:
    def __init__(self) -> None:
        self.namespaces: dict[str, dict[str, str]] = {}  # their labels
        self.flavors: dict[str, Flavor] = {}
        self.local_queues: dict[Key, LocalQueue] = {}
        self.local_queues_of = defaultdict[str, dict[Key, None]](dict)  # by ClusterQueue
        self.checks: dict[str, bool] = {}  # whether each is active
        self.provisioning_checks: set[str] = set()
        self.topologies: dict[str, tuple[str, ...]] = {}  # their levels
        self.unreadable: dict[tuple[Resource, Key], str] = {}

    def add(self, resource: Resource, key: Key, obj: Object) -> None:
        name = key[1]
        match resource:
            case resources.NAMESPACE:
                self.namespaces[name] = labels_of(obj) | {NAMESPACE_NAME: name}
            case resources.RESOURCE_FLAVOR:
                spec = decode(obj.get("spec") or {}, ResourceFlavorSpec, "spec")
                taints, tolerations = tuple(spec.node_taints), tuple(spec.tolerations)
                flavor = Flavor(name, spec.node_labels, taints, tolerations, spec.topology_name)
                self.flavors[name] = flavor
            case resources.LOCAL_QUEUE:
                local = decode(obj.get("spec") or {}, LocalQueueSpec, "spec")
                weight, target = weight_of(local.fair_sharing), local.cluster_queue or ""
                self._unlist(key)
                self.local_queues[key] = LocalQueue(target, local.stop_policy, weight)
                self.local_queues_of[target][key] = None
            case resources.ADMISSION_CHECK:
                self.checks[name] = is_true(obj, "Active")
                if dig(obj, "spec", "controllerName") == provisioning.CONTROLLER:
                    self.provisioning_checks.add(name)
            case resources.TOPOLOGY:
                levels = decode(obj.get("spec") or {}, TopologySpec, "spec").levels
                self.topologies[name] = tuple(level.node_label for level in levels)

    def remove(self, resource: Resource, key: Key) -> None:
        match resource:
            case resources.NAMESPACE:
                self.namespaces.pop(key[1], None)
            case resources.RESOURCE_FLAVOR:
                self.flavors.pop(key[1], None)
            case resources.LOCAL_QUEUE:
                self._unlist(key)
                self.local_queues.pop(key, None)
            case resources.ADMISSION_CHECK:
                self.checks.pop(key[1], None)
                self.provisioning_checks.discard(key[1])
            case resources.TOPOLOGY:
                self.topologies.pop(key[1], None)

    def _unlist(self, key: Key) -> None:
        if local := self.local_queues.get(key):
            del self.local_queues_of[local.cluster_queue][key]
            if not self.local_queues_of[local.cluster_queue]:
                del self.local_queues_of[local.cluster_queue]

    def levels_of(self, flavor: str) -> tuple[str, ...]:
        """Empty unless it has a Topology."""
        found = self.flavors.get(flavor)
        return self.topologies.get(found.topology or "", ()) if found else ()

    def absence(self, resource: Resource, name: str, namespace: str = "") -> str:
        fault = self.unreadable.get((resource, (namespace, name)))
        what = f"{resource.kind} {namespace}/{name}" if namespace else f"{resource.kind} {name}"
        return f"{what} cannot be read ({fault})" if fault else f"{what} does not exist"

    def why_inactive(self, queue: Queue) -> Barred | None:
        """The code is that of the first fault, in Kueue's order, and the message has them all."""
        if not queue.declared:
            return Barred("Invalid", self.absence(resources.CLUSTER_QUEUE, queue.name))
        faults = list(self._faults(queue))
        if not faults:
            return None
        message = ", ".join(dict.fromkeys(fault.message for fault in faults))
        return Barred(faults[0].code, f"ClusterQueue {queue.name} is inactive: {message}")

    def _faults(self, queue: Queue) -> Iterator[Barred]:
        if queue.terminating:
            yield Barred("Terminating", "it is being deleted")
        if queue.spec.stop_policy != "None":
            yield Barred("Stopped", f"its stopPolicy is {queue.spec.stop_policy}")
        for name in (name for name in queue.flavors if name not in self.flavors):
            yield Barred("FlavorNotFound", self.absence(resources.RESOURCE_FLAVOR, name))
        for name in (name for name in queue.checks if name not in self.checks):
            yield Barred("AdmissionCheckNotFound", self.absence(resources.ADMISSION_CHECK, name))
        for name in (name for name in queue.checks if self.checks.get(name) is False):
            yield Barred("AdmissionCheckInactive", f"AdmissionCheck {name} is not active")
        for flavor in filter(None, map(self.flavors.get, queue.flavors)):
            if flavor.topology and flavor.topology not in self.topologies:
                yield Barred("TopologyNotFound", self.absence(resources.TOPOLOGY, flavor.topology))
        if isinstance(queue.parent, Cohort) and queue.parent.broken:
            yield queue.parent.broken

    def follow(self, key: Key, queues: dict[str, Queue]) -> Queue | Barred:
        """The active ClusterQueue behind a LocalQueue."""
        namespace, name = key
        local = self.local_queues.get(key)
        if local is None:
            missing = self.absence(resources.LOCAL_QUEUE, name, namespace)
            return Barred("LocalQueueDoesNotExist", missing if name else "no LocalQueue is named")
        if local.stop_policy != "None":
            return Barred("Stopped", f"LocalQueue {namespace}/{name} is stopped")
        queue = queues.get(local.cluster_queue)
        if queue is None or not queue.declared:
            missing = self.absence(resources.CLUSTER_QUEUE, local.cluster_queue)
            return Barred("ClusterQueueDoesNotExist", missing)
        return Barred("ClusterQueueIsInactive", queue.inactive.message) if queue.inactive else queue

    def why_unselected(self, namespace: str, queue: Queue) -> Barred | None:
        labels = self.namespaces.get(namespace)
        if labels is None:
            message = self.absence(resources.NAMESPACE, namespace)
        elif queue.namespaces is None:
            message = f"ClusterQueue {queue.name} has no namespaceSelector: use {{}} to select all"
        elif not matches(queue.namespaces, labels):
            message = f"ClusterQueue {queue.name} does not select namespace {namespace}"
        else:
            return None
        return Barred("NamespaceNotSelected", message)
