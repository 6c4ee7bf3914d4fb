"""Random fleets: each worker's queues, and the hub's cohort graph over them."""

from dataclasses import dataclass
from enum import StrEnum

from multikueue.dispatch.policy import Policy, RaceLimits
from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.model import resources
from multikueue.model.conditions import condition
from multikueue.model.durations import Duration
from multikueue.model.hardware.accelerators import PORTABLE_LABEL
from multikueue.model.labels import CLUSTER_SETTINGS
from multikueue.model.objects import Object
from multikueue.model.resources import Resource
from multikueue.sim.timeline import Dice

GPU = "nvidia.com/gpu"
NAMESPACE = "team"
NATIVES = "theirs"  # the name of their queue
"""The queue of a worker's own users."""
PRIORITIES = {"low": 10, "high": 100, "urgent": 1000}
MODELS = ("h100", "l4")

_NODE_LABELS = (
    ("cloud.google.com/gke-accelerator", {"h100": "nvidia-h100-80gb", "l4": "nvidia-l4"}),
    ("nvidia.com/gpu.product", {"h100": "H100-SXM5-80GB", "l4": "NVIDIA-L4"}),
)

_ACTIVE = condition("Active", True, "Active", "", 0)

Setup = list[tuple[Resource, Object]]


class Flaw(StrEnum):
    """What is wrong with a worker for good."""

    REFUSES = "refuses every job"
    NEVER_ADMITS = "never admits"
    NEVER_PROVISIONS = "never provisions nodes"


@dataclass(frozen=True)
class WorkerPlan:
    name: str
    setup: Setup
    flaw: Flaw | None


@dataclass(frozen=True)
class Fleet:
    policy: Policy
    queues: list[str]
    """The hub's ClusterQueues. Each has a LocalQueue of its name, there and on the workers."""
    setup: Setup
    workers: list[WorkerPlan]


def random_fleet(dice: Dice) -> Fleet:
    queues = ["red", "green", "blue"][: dice.randint(1, 3)]
    models = MODELS[: dice.randint(1, 2)]
    workers = [_worker(dice, name, queues, models) for name in "ABC"[: dice.choice((1, 2, 2, 3))]]
    setup = _hub(dice, queues, models)
    setup += (_cluster(dice, worker.name) for worker in workers)
    setup.append(_object(FLEET, FLEET_NAME, {}))
    policy = Policy(
        fair_sharing=dice.chance(0.3),
        keep_remote=Duration(dice.choice((0, 20, 10**6))),
        worker_lost_timeout=Duration(20),
        start_deadline=Duration(60),
        reserve_after=Duration(dice.choice((10, 10**6))),
        make_way_for=4 if len(queues) == 2 else None,
        races=RaceLimits(clusters=dice.choice((2, 3))),
    )
    return Fleet(policy, queues, setup, workers)


def _cluster(dice: Dice, name: str) -> tuple[Resource, Object]:
    resource, cluster = _object(resources.MULTIKUEUE_CLUSTER, name, {})
    settings = dice.choice(("", "", "price: 2", "spillOverDelay: 15s"))
    cluster["metadata"]["annotations"] = {CLUSTER_SETTINGS: settings}
    return resource, cluster


def _hub(dice: Dice, queues: list[str], models: tuple[str, ...]) -> Setup:
    flavors = {m: {PORTABLE_LABEL: m} for m in models} if dice.chance(0.7) else {"any": {}}
    setup, preempts = _basics(flavors), dice.chance(0.6)
    cohorts = ["all", "east", "west"][: dice.choice((0, 1, 1, 3))]
    for name in cohorts:
        parent = {"parentName": "all"} if name != "all" else {}
        groups = _quotas(dice, list(flavors), (0, 2, 4), limited=bool(parent))
        setup.append(_object(resources.COHORT, name, parent | (groups if dice.chance(0.3) else {})))
    for name in queues:
        spec = _quotas(dice, list(flavors), (0, 2, 4, 4, 8, 16), limited=bool(cohorts))
        spec["queueingStrategy"] = "StrictFIFO" if dice.chance(0.15) else "BestEffortFIFO"
        spec["fairSharing"] = {"weight": dice.choice((1, 1, 2))}
        if cohorts:
            spec["cohortName"] = dice.choice(cohorts)
        if preempts:
            spec["preemption"] = _preemption(dice)
        setup += (_cluster_queue(name, spec), _local_queue(name, name))
    return setup


def _worker(dice: Dice, name: str, queues: list[str], models: tuple[str, ...]) -> WorkerPlan:
    label, values = dice.choice(_NODE_LABELS)
    has = dice.sample(models, dice.randint(1, len(models)))
    flavors = {f"{model}-nodes": {label: values[model]} for model in has}
    setup, cluster_queues = _basics(flavors), ["shared", NATIVES][: dice.randint(1, 2)]
    provisioned = dice.sample(list(flavors), 1) if dice.chance(0.35) else []
    for queue in cluster_queues:
        spec = _quotas(dice, list(flavors), (2, 4, 4, 8), limited=False) | {"cohortName": "site"}
        if dice.chance(0.5):
            spec["preemption"] = _preemption(dice)
        if provisioned:
            rule = {"name": "cloud", "onFlavors": provisioned}
            spec["admissionChecksStrategy"] = {"admissionChecks": [rule]}
        setup.append(_cluster_queue(queue, spec))
    resource, check = _object(resources.ADMISSION_CHECK, "cloud", {"controllerName": "sim/cloud"})
    setup.append((resource, check | {"status": {"conditions": [_ACTIVE]}}))
    setup.append(_local_queue(NATIVES, cluster_queues[-1]))
    setup += (_local_queue(queue, "shared") for queue in queues if dice.chance(0.95))
    return WorkerPlan(name, setup, dice.choice(list(Flaw)) if dice.chance(0.1) else None)


def _basics(flavors: dict[str, dict[str, str]]) -> Setup:
    setup = [_object(resources.NAMESPACE, NAMESPACE, {})]
    for name, node_labels in flavors.items():
        setup.append(_object(resources.RESOURCE_FLAVOR, name, {"nodeLabels": node_labels}))
    for name, value in PRIORITIES.items():
        priority = {"metadata": {"name": name}, "value": value}
        setup.append((resources.WORKLOAD_PRIORITY_CLASS, priority))
    return setup


def _quotas(dice: Dice, flavors: list[str], sizes: tuple[int, ...], *, limited: bool) -> Object:
    def quota() -> Object:
        nominal = dice.choice(sizes)
        limits = {"borrowingLimit": dice.choice((0, 2, 4)), "lendingLimit": nominal // 2}
        some = {name: limit for name, limit in limits.items() if limited and dice.chance(0.2)}
        return {"name": GPU, "nominalQuota": nominal} | some

    entries = [{"name": flavor, "resources": [quota()]} for flavor in flavors]
    return {"resourceGroups": [{"coveredResources": [GPU], "flavors": entries}]}


def _preemption(dice: Dice) -> Object:
    return {
        "withinClusterQueue": dice.choice(("Never", "LowerPriority", "LowerPriority")),
        "reclaimWithinCohort": dice.choice(("Never", "LowerPriority", "Any")),
    }


def _cluster_queue(name: str, spec: Object) -> tuple[Resource, Object]:
    return _object(resources.CLUSTER_QUEUE, name, spec | {"namespaceSelector": {}})


def _local_queue(name: str, cluster_queue: str) -> tuple[Resource, Object]:
    return _object(resources.LOCAL_QUEUE, name, {"clusterQueue": cluster_queue})


def _object(resource: Resource, name: str, spec: Object) -> tuple[Resource, Object]:
    metadata = {"name": name, "generation": 1} | (
        {"namespace": NAMESPACE} if resource.namespaced else {}
    )
    return resource, {"metadata": metadata, "spec": spec}
