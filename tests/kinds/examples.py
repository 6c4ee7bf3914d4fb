"""The manifests in `configs/examples`, and what each must be charged."""

from typing import NamedTuple

from multikueue.agent.core.policy import Policy
from multikueue.kube.files.manifests import read_documents
from multikueue.kube.files.settings_file import read_settings
from multikueue.model.kinds.table import kinds_with
from multikueue.model.resources import Resource
from multikueue.sandbox.manifests import CONFIGS

FOLDER = CONFIGS / "examples"
DECLARATION = FOLDER / "declared" / "kinds.yaml"
KINDS = kinds_with(read_settings(Policy, DECLARATION, environment={}).kinds)
LATECOMER = Resource("late.example.com", "v1", "Latecomer", "latecomers", namespaced=True)


class Example(NamedTuple):
    file: str
    pod_sets: dict[str, tuple[int, float]]
    """In order, each with its number of pods and the CPUs of one."""
    ends: bool = True

    @property
    def pods(self):
        return sum(count for count, _ in self.pod_sets.values())

    @property
    def cpus(self):
        return sum(count * cpus for count, cpus in self.pod_sets.values())

    def read(self):
        return read_documents(FOLDER / f"{self.file}.yaml")


_RAY = {"head": (1, 1), "cpu": (2, 2)}
EXAMPLES = {
    "Job": Example("job", {"main": (2, 1)}),
    "JobSet": Example("jobset", {"coordinator": (1, 0.5), "slice": (4, 1)}),
    "PyTorchJob": Example("pytorchjob", {"master": (1, 1), "worker": (2, 2)}),
    "TFJob": Example("tfjob", {"chief": (1, 1), "ps": (1, 0.5), "worker": (2, 2)}),
    "PaddleJob": Example("paddlejob", {"worker": (2, 1)}),
    "XGBoostJob": Example("xgboostjob", {"master": (1, 1), "worker": (2, 1)}),
    "JAXJob": Example("jaxjob", {"worker": (3, 1)}),
    "MPIJob": Example("mpijob", {"launcher": (1, 0.5), "worker": (2, 2)}),
    "TrainJob": Example("trainjob", {"dataset-initializer": (1, 0.5), "node": (3, 2)}),
    "RayJob": Example("rayjob", _RAY | {"submitter": (1, 0.5)}),
    "RayCluster": Example("raycluster", _RAY, ends=False),
    "RayService": Example("rayservice", _RAY, ends=False),
    "Pod": Example("pod", {"main": (1, 1)}),
    "PodGroup": Example("pod-group", {"a hash": (1, 0.5), "another": (2, 1)}),
    "Deployment": Example("deployment", {"main": (3, 1)}, ends=False),
    "StatefulSet": Example("statefulset", {"main": (2, 1)}, ends=False),
    "Sweep": Example("declared/sweep", {"tuner": (1, 0.5), "small": (2, 1)}),
}
[RUNTIME] = read_documents(FOLDER / "for-workers" / "runtime.yaml")


def example(kind, **metadata):
    """The first manifest of its example."""
    obj = EXAMPLES[kind].read()[0]
    obj["metadata"] |= {"namespace": "team"} | metadata
    return obj
