"""Small builders for Kueue's objects, and a world in which to schedule them."""

from multikueue.admission.assignment import Shape
from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.queueing.scheduler import Scheduler
from multikueue.admission.quota.graph import CONFIGURATION, QuotaGraph
from multikueue.model.objects import key_of
from multikueue.model.pods.pod_sets import PodSet

RESOURCES = {resource.kind: resource for resource in CONFIGURATION}
NAMESPACE = "ml"


def manifest(kind, name, spec=None, **top):
    resource = RESOURCES[kind]
    metadata = {"name": name} | ({"namespace": NAMESPACE} if resource.namespaced else {})
    head = {"apiVersion": resource.api_version, "kind": kind, "metadata": metadata}
    return head | ({} if spec is None else {"spec": spec}) | top


def flavor(name, **spec):
    return manifest("ResourceFlavor", name, spec)


def group(resources=("gpu",), **flavors):
    """Each flavor's quota is a number, or (nominal, borrowing limit, lending limit)."""

    def quota(resource, figures):
        names = ("nominalQuota", "borrowingLimit", "lendingLimit")
        figures = figures if isinstance(figures, tuple) else (figures,)
        return {"name": resource} | {
            n: x for n, x in zip(names, figures, strict=False) if x is not None
        }

    return {
        "coveredResources": list(resources),
        "flavors": [
            {"name": name, "resources": [quota(resource, figures) for resource in resources]}
            for name, figures in flavors.items()
        ],
    }


def _groups(quota):
    if quota is None:
        return []
    return quota if isinstance(quota, list) else [group(a100=quota)]


def queue(name, quota, cohort=None, *, within=None, reclaim=None, strict=False, **spec):
    """A ClusterQueue and a LocalQueue of one name. `quota` is of a100 GPUs, or resource groups."""
    spec = {"namespaceSelector": {}, "resourceGroups": _groups(quota)} | spec
    if cohort:
        spec["cohortName"] = cohort
    if strict:
        spec["queueingStrategy"] = "StrictFIFO"
    if within or reclaim:
        policies = {"withinClusterQueue": within, "reclaimWithinCohort": reclaim}
        spec["preemption"] = {field: policy or "Never" for field, policy in policies.items()}
    return [manifest("ClusterQueue", name, spec), local_queue(name, name)]


def local_queue(name, cluster_queue, **spec):
    return manifest("LocalQueue", name, {"clusterQueue": cluster_queue} | spec)


def cohort(name, quota=None, parent=None, **spec):
    spec |= {"resourceGroups": _groups(quota)} | ({"parentName": parent} if parent else {})
    return manifest("Cohort", name, spec)


def pods(gpus=1, count=1, name="main", **more):
    return PodSet(name, count, (("gpu", gpus),), **more)


def shape(local, *pod_sets, priority=0, extra=None):
    """A number stands for one pod with that many GPUs."""
    pod_sets = tuple(pods(each) if isinstance(each, int) else each for each in pod_sets)
    return Shape((NAMESPACE, local), priority, pod_sets, extra)


class World:
    """It starts with the namespace, and the flavors a100 and h100."""

    def __init__(self, *objects, nominator=None, confirm=None, **options):
        self.graph = QuotaGraph(**options)
        self.scheduler = Scheduler(self.graph, nominator=nominator, confirm=confirm)
        self.backlog = self.scheduler.backlog
        self.now = 0.0
        self.apply(manifest("Namespace", NAMESPACE), flavor("a100"), flavor("h100"), *objects)

    def apply(self, *objects):
        for obj in objects:
            if isinstance(obj, list):
                self.apply(*obj)
            else:
                self.graph.apply(RESOURCES[obj["kind"]], key_of(obj), obj)

    def delete(self, obj):
        self.graph.apply(RESOURCES[obj["kind"]], key_of(obj), None)

    def tick(self):
        self.now += 1
        return self.now

    def submit(self, key, local, *pod_sets, **options):
        self.backlog.add(key, shape(local, *pod_sets, **options), self.tick())

    def run(self, key, local, *pod_sets, **options):
        self.submit(key, local, *pod_sets, **options)
        assert self.admitted() == [key]

    def finish(self, *keys):
        for key in keys:
            self.graph.release(key)

    def settle(self):
        decisions = []
        for _ in range(10_000):
            if not self.scheduler.has_work():
                return decisions
            decisions += self.scheduler.cycle(self.tick())
        raise AssertionError("the scheduler spins")

    def admitted(self):
        return [each.waiting.key for each in self.settle() if isinstance(each, Reserved)]

    def evicted(self):
        preempting = [each for each in self.settle() if isinstance(each, Preempting)]
        return {victim.holder.key: victim.reason for each in preempting for victim in each.evict}

    def why(self, key):
        return [str(reason) for reason in self.backlog.why_waiting(key)]
