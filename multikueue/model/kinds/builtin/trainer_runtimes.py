"""The runtimes that a TrainJob may name, and what admission needs of one."""

from collections.abc import Iterable

import msgspec

from multikueue.model.errors import FieldError
from multikueue.model.objects import Key, Object
from multikueue.model.paths import find, find_all, put, read
from multikueue.model.pods.requests import CONTAINERS
from multikueue.model.resources import Resource

GROUP = "trainer.kubeflow.org"
ANCESTOR = f"{GROUP}/trainjob-ancestor-step"
NODE = "node"
"""The name of the container that trains, and under MPI of the replicated job that has it."""

CLUSTER_RUNTIME = Resource(GROUP, "v1alpha1", "ClusterTrainingRuntime", "clustertrainingruntimes")
RUNTIME = Resource(GROUP, "v1alpha1", "TrainingRuntime", "trainingruntimes", namespaced=True)

_REFERENCE = ("spec", "runtimeRef")
_POD = ("template", "spec", "template")
_OF_MEMBER = (
    ("name",),
    ("replicas",),
    ("template", "metadata", "labels", ANCESTOR),
    ("template", "spec", "parallelism"),
    (*_POD, "metadata", "annotations"),
    *((*_POD, "spec", name) for name in ("nodeSelector", "affinity", "tolerations", "resources")),
    *((*_POD, "spec", name) for name in ("priorityClassName", "runtimeClassName", "volumes")),
)
_OF_CONTAINER = (("name",), ("resources",), ("restartPolicy",))


class Runtimes:
    resources = CLUSTER_RUNTIME, RUNTIME

    def named_by(self, job: Object) -> tuple[Resource, Key]:
        name = read(job, (*_REFERENCE, "name"), str)
        kind = read(job, (*_REFERENCE, "kind"), str, CLUSTER_RUNTIME.kind)
        if kind == CLUSTER_RUNTIME.kind:
            return CLUSTER_RUNTIME, ("", name)
        if kind == RUNTIME.kind:
            return RUNTIME, (job["metadata"]["namespace"], name)
        raise FieldError(
            "spec.runtimeRef.kind", f"must be {CLUSTER_RUNTIME.kind} or {RUNTIME.kind}"
        )

    def outline(self, blueprint: Object) -> str:
        """It leaves out images and commands, so that those may differ and change."""
        members = find_all(blueprint, ("spec", "template", "spec", "replicatedJobs", "*"))
        outline: Object = {"replicatedJobs": [_member(each) for each in members]}
        if isinstance(policy := find(blueprint, ("spec", "mlPolicy")), dict):
            outline["numNodes"] = policy.get("numNodes", 1)
            if "mpi" in policy:
                outline["mpi"] = _only(policy["mpi"], [("runLauncherAsNode",)])
        return msgspec.json.encode(outline, order="sorted").decode()


def _member(member: Object) -> Object:
    kept = {"name": "", "replicas": 1} | _only(member, _OF_MEMBER)
    for group in CONTAINERS:
        path = (*_POD, "spec", group)
        if containers := find_all(member, (*path, "*")):
            kept = put(kept, path, [_only(each, _OF_CONTAINER) for each in containers])
    return kept


def _only(obj: Object, paths: Iterable[tuple[str, ...]]) -> Object:
    kept: Object = {}
    for path in paths:
        if (value := find(obj, path)) not in (None, {}, []):
            kept = put(kept, path, value)
    return kept
