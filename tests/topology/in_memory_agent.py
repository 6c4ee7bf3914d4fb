"""The agent's real controller, over objects that a test keeps in a dict."""

from copy import deepcopy
from itertools import count

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.jobs.pod_groups import QUEUED_POD
from multikueue.agent.core.parts import WATCHED
from multikueue.agent.core.policy import Policy
from multikueue.model import labels
from multikueue.model.conditions import find_condition, is_true
from multikueue.model.errors import ApiError
from multikueue.model.kueue.topology_assignments import sites_of
from multikueue.model.objects import dig, format_time, key_of, labels_of, merge_patch
from multikueue.model.resources import BY_KIND, NAMESPACE, NODE, POD, WORKLOAD
from tests.topology import builders

INDEX = "example.com/index"
_RESTING_SECONDS = 3


class InMemoryAgent:
    def __init__(self, *objects, namespace=builders.NAMESPACE):
        self.namespace = namespace
        self.now = 1e9
        self.objects = {}
        self.writes = []
        self.withholds = lambda _: False
        """Which requests get no answer, and are kept in `withheld`."""
        self.withheld = []
        self._versions = count(1)
        self.watched = set()
        self.put(NAMESPACE.manifest(namespace), *objects, settle=False)
        self.restart()

    def restart(self, obstacle=None):
        self._obstacle, self.withheld = obstacle, []
        self._controller, self.watched = Controller(Policy(wait_for_pods_ready=None), 8), set()
        self._watch(WATCHED)
        self.settle()

    def put(self, *objects, settle=True):
        for obj in objects:
            if isinstance(obj, list):
                self.put(*obj, settle=False)
            else:
                self._store(BY_KIND[obj["kind"]], obj)
        if settle:
            self.settle()

    def get(self, resource, name):
        return self.objects[resource, (self.namespace * resource.namespaced, name)]

    def edit(self, resource, name, **change):
        self.put(merge_patch(self.get(resource, name), change))

    def delete(self, resource, *names):
        for key in [key_of(self.get(resource, name)) for name in names]:
            gone = self.objects.pop((resource, key))
            if resource in self.watched:
                self._controller.observe(resource, key, None)
            if resource is POD and labels.QUEUE_NAME in labels_of(gone):
                self._controller.observe(QUEUED_POD, key, None)
        self.settle()

    def settle(self):
        """Until nothing is due for a few seconds."""
        controller, until = self._controller, self.now + _RESTING_SECONDS
        for _ in range(10_000):
            requests = controller.poll(self.now)
            for interest in controller.interests.take_new():
                if self._obstacle is None:
                    self._watch(interest.resources)
                controller.interests.report(interest, self._obstacle)
                requests += controller.poll(self.now)
            for request in requests:
                (self.withheld.append if self.withholds(request) else self.serve)(request)
            if not (requests or controller.has_work()):
                if (due := controller.timers.next_due()) is None or due > until:
                    self.now = until
                    return
                self.now = max(self.now, due)
        raise AssertionError("the agent spins")

    def serve(self, request):
        resource = POD if request.resource is QUEUED_POD else request.resource
        old = self.objects.get((resource, request.key))
        wanted = dig(request.body, "metadata", "resourceVersion")
        if request.method != "POST" and old is None:
            gone = ApiError(404, "NotFound", "", {"name": request.key[1]})
            self._controller.failed(request, gone, self.now)
        elif wanted and wanted != old["metadata"]["resourceVersion"]:
            self._controller.failed(request, ApiError(409, "Conflict", ""), self.now)
        elif request.method == "GET":
            self._controller.answered(request, deepcopy(old))
        else:
            self.writes.append(request)
            if request.method == "PUT":
                new = old | {"status": request.body["status"]}
            else:
                new = merge_patch(old, request.body)
            self._controller.answered(request, self._store(resource, new))

    def submit(self, name, *pod_sets, **options):
        """Returns where it runs, as `where` does."""
        self.put(builders.workload(name, *pod_sets, **options))
        return self.where(name)

    def where(self, name, pod_set="main"):
        """The pods in each domain, by the domain's last label. None unless it is admitted."""
        workload = self.get(WORKLOAD, name)
        if not is_true(workload, "Admitted"):
            return None
        site = sites_of(workload["status"]["admission"]).get(pod_set)
        return {domain[-1]: pods for domain, pods in site.pods} if site else {}

    def why(self, name, kind="QuotaReserved"):
        return find_condition(self.get(WORKLOAD, name), kind)["message"]

    def evicted(self):
        workloads = (obj for (resource, _), obj in self.objects.items() if resource is WORKLOAD)
        return sorted(key_of(each)[1] for each in workloads if is_true(each, "Evicted"))

    def add_pods(self, workload, pod_set="main", **indexes):
        """Gated, as its job would make them. Each has its index, its labels, or None."""
        for name, index in indexes.items():
            marks = index if isinstance(index, dict) else {} if index is None else {INDEX: index}
            pod = POD.manifest(name, self.namespace, **builders.template(8))
            pod["metadata"] |= {
                "labels": {labels.POD_SET: pod_set} | {k: str(v) for k, v in marks.items()},
                "annotations": {labels.WORKLOAD_NAME: workload, labels.UNCONSTRAINED_TOPOLOGY: "t"},
            }
            pod["spec"]["schedulingGates"] = [{"name": labels.TOPOLOGY_GATE}]
            self.put(pod, settle=False)
        self.settle()

    def hosts(self, *pods):
        """To which each has been sent."""
        specs = [self.get(POD, name)["spec"] for name in pods]
        assert all(("schedulingGates" in spec) != ("nodeSelector" in spec) for spec in specs)
        return [dig(spec, "nodeSelector", labels.HOSTNAME) for spec in specs]

    def bind(self, *pods):
        for name, host in zip(pods, self.hosts(*pods), strict=True):
            self.edit(POD, name, spec={"nodeName": host})

    def set_ready(self, node, ready):
        self.edit(NODE, node, status={"conditions": [{"type": "Ready", "status": str(ready)}]})

    def _watch(self, resources):
        self.watched.update(resources)
        for (resource, key), obj in self.objects.items():
            if resource in resources:
                self._controller.observe(resource, key, deepcopy(obj))

    def _store(self, resource, obj):
        version = str(next(self._versions))
        born = {"uid": f"uid-{version}", "creationTimestamp": format_time(self.now)}
        obj = obj | {"metadata": born | obj["metadata"] | {"resourceVersion": version}}
        self.objects[resource, key_of(obj)] = obj
        if resource in self.watched:
            self._controller.observe(resource, key_of(obj), deepcopy(obj))
        if resource is POD and labels.QUEUE_NAME in labels_of(obj):
            self._controller.observe(QUEUED_POD, key_of(obj), deepcopy(obj))
        return deepcopy(obj)
