"""The agent's controller on virtual time, with objects in memory and pods that bind as told."""

from itertools import count
from types import SimpleNamespace

from multikueue.agent.core.controller import Controller
from multikueue.agent.core.generated.objects import QUEUE_NAME
from multikueue.agent.core.policy import Policy
from multikueue.agent.webhook.borrowers import as_borrower
from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.decoding import decode
from multikueue.model.errors import Problem
from multikueue.model.kueue.schema import TYPES
from multikueue.model.kueue_validation import validate
from multikueue.model.objects import dig, format_time, key_of, merge_patch
from multikueue.model.resources import (
    BY_KIND,
    CLUSTER_QUEUE,
    EVENT,
    JOB,
    LOCAL_QUEUE,
    NAMESPACE,
    NODE,
    POD,
    RESOURCE_FLAVOR,
    WORKLOAD,
)
from multikueue.sandbox.nodes.pools import NodePool
from multikueue.sim.worker.api import Api
from multikueue.sim.worker.rest import Call, serve
from tests.hub.builders import job

TEAM = "team"
BATCH_CPU = "kubernetes.io/batch-cpu"
BATCH, MID = {"tier": "batch"}, {"tier": "mid"}


def node(name, marks=None, taints=(), **allocatable):
    has = {"cpu": 100, "memory": "100Gi"} | allocatable
    (made,) = NodePool(name, has, 1, marks or {}, list(taints)).nodes(kubelet_port=1, now=0)
    return merge_patch(made, {"metadata": {"name": name, "labels": {labels.HOSTNAME: name}}})


def readiness(holds):
    return {"status": {"conditions": [{"type": "Ready", "status": str(holds)}]}}


def lending(*nodes, **settings):
    profiles = [{"labels": BATCH}, {"labels": MID} | MID]
    colocation = {"profiles": profiles, "longWindow": "1h"} | settings
    return InMemoryAgent(*nodes or [node("a")], generate={"queue": True}, colocation=colocation)


class InMemoryAgent:
    def __init__(self, *objects, **settings):
        uids = count()
        self._clock = SimpleNamespace(now=1e6, dice=SimpleNamespace(uid=lambda: f"u{next(uids)}"))
        self.api, self.writes = Api(self._clock), []
        queue = LOCAL_QUEUE.manifest("main", TEAM, spec={"clusterQueue": QUEUE_NAME})
        for obj in (NAMESPACE.manifest(TEAM), queue, *objects):
            self.api.create(BY_KIND[obj["kind"]], obj)
        self.restart(**settings)

    def restart(self, **settings):
        self._settings = settings or self._settings
        policy = decode({"waitForPodsReady": None} | self._settings, Policy)
        self.controller, self._seen = Controller(policy, 8), {}
        self.wait(0)

    def wait(self, seconds):
        end = self._clock.now + seconds
        self._settle()
        while (due := self.controller.timers.next_due()) is not None and due <= end:
            self._clock.now = max(due, self._clock.now)
            self._settle()
        self._clock.now = end

    def put(self, obj):
        self.api.create(BY_KIND[obj["kind"]], obj)
        self.wait(1)

    def edit(self, resource, name, patch):
        self.api.patch(resource, ("", name), patch)
        self.wait(1)

    def remove(self, resource, name, namespace=""):
        self.api.delete(resource, (namespace, name))
        self.wait(1)

    def get(self, resource, name):
        return self.api.objects[resource].get(("", name))

    @property
    def flavors(self):
        return {key[1]: obj["spec"] for key, obj in self.api.objects[RESOURCE_FLAVOR].items()}

    @property
    def events(self):
        return [event["message"] for event in self.api.objects[EVENT].values()]

    def quota(self, resource, of=(CLUSTER_QUEUE, QUEUE_NAME)):
        """By flavor, in the queue's order."""
        return {
            flavor["name"].removeprefix(labels.GENERATED_PREFIX): each["nominalQuota"]
            for group in self.get(*of)["spec"]["resourceGroups"]
            for flavor in group["flavors"]
            for each in flavor["resources"]
            if each["name"] == resource
        }

    def submit(self, name, *args, on=None, **constraints):
        """With `on`, its pod is made, and bound to that node unless that is empty."""
        self.put(merge_patch(job(name, *args, **constraints), {"metadata": {"namespace": TEAM}}))
        if on is not None:
            template = self.api.get(JOB, (TEAM, name))["spec"]["template"]
            own = POD.manifest(name, TEAM, spec={"nodeName": on})
            self.put(as_borrower(merge_patch(template, own)))

    def flavor_of(self, name):
        parts = dig(self._workload(name), "status", "admission", "podSetAssignments")
        return parts and min(parts[0]["flavors"].values()).removeprefix(labels.GENERATED_PREFIX)

    def why(self, name):
        return find_condition(self._workload(name), "QuotaReserved")["message"]

    def eviction_of(self, name):
        return dig(find_condition(self._workload(name), "Preempted"), "message")

    def measure(self, minutes=1, **cores):
        """A sample a minute, in which services use this much of each node, and each pod its own."""
        for _ in range(minutes):
            self.wait(60)
            used, stamp = dict(cores), format_time(self._clock.now)
            for pod in self.api.objects[POD].values():
                limits = pod["spec"]["containers"][0]["resources"]["limits"]
                if (name := pod["spec"].get("nodeName")) in used:
                    used[name] += sum(int(x) for r, x in limits.items() if "-cpu" in r) / 1000
            nodes = [
                {"metadata": {"name": name}, "timestamp": stamp, "usage": {"cpu": x, "memory": 0}}
                for name, x in used.items()
            ]
            self.controller.node_keeper.sampled(nodes, [], self._clock.now)
            self.wait(0)

    def offer(self, name, resource="batch-cpu"):
        return self.get(NODE, name)["status"]["allocatable"].get(f"kubernetes.io/{resource}")

    def _workload(self, name):
        workloads = self.api.objects[WORKLOAD].items()
        return next(obj for key, obj in workloads if key[1].startswith(f"job-{name}-"))

    def _settle(self):
        for _ in range(1000):
            self._watch()
            requests = self.controller.poll(self._clock.now)
            interests = self.controller.interests.take_new()
            for interest in interests:
                self.controller.interests.report(interest, None)
            for request in requests:
                self._serve(request)
            if not (requests or interests or self.controller.has_work()):
                return
        raise AssertionError(f"it never settles: {self.writes[-5:]}")

    def _watch(self):
        now = {(r, k): obj for r, each in self.api.objects.items() for k, obj in each.items()}
        for subject in (*(self._seen.keys() - now.keys()), *now):
            if subject[0] is not EVENT and now.get(subject) is not self._seen.get(subject):
                self.controller.observe(*subject, now.get(subject))
        self._seen = now

    def _serve(self, request):
        resource = request.resource
        if not request.subresource or resource is NODE:
            self.writes.append(str(request))
        answer = serve(self.api, Call(request.method, resource, request.key, request.body))
        if isinstance(answer, Problem):
            self.controller.failed(request, answer, self._clock.now)
            return
        if resource in TYPES and resource is not WORKLOAD and request.method != "DELETE":
            validate(resource, answer | {"status": {}})
        if resource is JOB and answer["spec"]["suspend"]:
            self.api.objects[POD].pop(key_of(answer), None)
        self.controller.answered(request, answer)
