"""A dispatcher with a virtual clock, whose workers answer only when a test says so."""

import json

from multikueue.dispatch.actions import Creation, Reply
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.dispatch.policy import Policy
from multikueue.model import labels
from multikueue.model.decoding import decode
from multikueue.model.errors import ApiError
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import key_of
from multikueue.model.resources import (
    BY_KIND,
    CLUSTER_QUEUE,
    JOB,
    LOCAL_QUEUE,
    MULTIKUEUE_CLUSTER,
    NAMESPACE,
    RESOURCE_FLAVOR,
    WORKLOAD,
)
from tests.hub.builders import job, manifest, queue
from tests.support.names import unique


class ScriptedFleet:
    def __init__(self, flavors=None, *, listed=(), **config):
        """`flavors` gives the node labels of each global flavor. `config` is as in `--config`."""
        self._now, self._actions = 1000.0, []
        self._dispatcher = Dispatcher(
            "hub",
            decode(config, Policy),
            now=lambda: self._now,
            emit=self._actions.append,
            preferred=listed,
        )
        for resource, obj in _queue_objects(flavors or {"any": {}}, 1000):
            self._dispatcher.configure(resource, key_of(obj), obj)

    def add_worker(self, name, flavors=None, *, gpus=8, spec=None, **settings):
        """It has that many GPUs in each flavor. `spec` adds to its ClusterQueue's."""
        cluster = manifest(MULTIKUEUE_CLUSTER, name, {})
        cluster["metadata"]["annotations"] = {labels.CLUSTER_SETTINGS: json.dumps(settings)}
        self._dispatcher.configure(MULTIKUEUE_CLUSTER, key_of(cluster), cluster)
        self._dispatcher.workers.found(name, f"id-of-{name}")
        for resource, obj in _queue_objects(flavors or {"gpus": {}}, gpus, **spec or {}):
            self._dispatcher.workers.changed(name, resource, key_of(obj), obj)
        self._dispatcher.workers.synced(name)

    def configure(self, worker, obj):
        """On that worker, or with None on the hub."""
        if worker:
            self._dispatcher.workers.changed(worker, BY_KIND[obj["kind"]], key_of(obj), obj)
        else:
            self._dispatcher.configure(BY_KIND[obj["kind"]], key_of(obj), obj)

    def submit(self, gpus=1, **constraints):
        """Returns the request that the job leads to, if there is one."""
        obj = job(name := unique("job"), gpus=gpus, **constraints)
        obj["metadata"] |= {"namespace": "team", "uid": name}
        self._dispatcher.job_changed(KINDS[JOB], obj, JobRecord(received_at=self._now))
        return self.wait(0)

    def show(self, cluster, name, workload):
        """As the worker's watch would. None is for a Workload that is gone."""
        self._actions.clear()
        self._dispatcher.workers.changed(cluster, WORKLOAD, ("team", name), workload)
        return self._settle()

    def explain_last(self):
        return self._dispatcher.explainer.explain([*self._dispatcher.world.jobs.values()][-1])

    def refuse(self, request, code):
        self._dispatcher.replied(request, Reply(error=ApiError(code, "Refused", "not now")))
        return self.wait(0)

    def delete(self, request):
        self._dispatcher.job_deleted(request.key[1])

    def wait(self, seconds):
        self._now += seconds
        self._actions.clear()
        return self._settle()

    @property
    def requests(self):
        """For copies and tickets, since the last thing that the test did."""
        return [each for each in self._actions if isinstance(each, Creation)]

    def _settle(self):
        while (due := self._dispatcher.settle()) is not None and due <= self._now:
            pass
        return next(iter(self.requests), None)


def _queue_objects(flavors, gpus, **spec):
    yield NAMESPACE, manifest(NAMESPACE, "team")
    for name, node_labels in flavors.items():
        yield RESOURCE_FLAVOR, manifest(RESOURCE_FLAVOR, name, {"nodeLabels": node_labels})
    quota = queue(gpus=dict.fromkeys(flavors, gpus), **spec)
    yield CLUSTER_QUEUE, manifest(CLUSTER_QUEUE, "team", quota)
    yield LOCAL_QUEUE, manifest(LOCAL_QUEUE, "main", {"clusterQueue": "team"}, namespace="team")
