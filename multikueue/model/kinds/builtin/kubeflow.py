"""The jobs of Kubeflow's training operator, and MPIJob."""

import dataclasses

from msgspec.structs import replace

from multikueue.model import labels
from multikueue.model.kinds.described import described
from multikueue.model.kinds.description import Description, PodSets, Sign
from multikueue.model.kinds.kind import PodTemplate
from multikueue.model.objects import Object, annotations_of
from multikueue.model.paths import find, put


def _training_job(kind: str, replica_specs: str, *roles: str) -> Description:
    replicas = PodSets(
        each=f"spec.{replica_specs}",
        roles=roles,
        template="template",
        count=("replicas",),
        index_label="training.kubeflow.org/replica-index",
    )
    return Description(
        api_version="kubeflow.org/v1",
        kind=kind,
        plural=f"{kind.lower()}s",
        suspend="spec.runPolicy.suspend",
        pod_sets=(replicas,),
        succeeded=(Sign(condition="Succeeded"),),
        failed=(Sign(condition="Failed"),),
        active=(Sign(field="status.replicaStatuses.*.active"),),
        ready=(Sign(condition="Running"),),
        managed_by="spec.runPolicy.managedBy",
        time_to_live="spec.runPolicy.ttlSecondsAfterFinished",
        deadline="spec.runPolicy.activeDeadlineSeconds",
        priority_class="spec.runPolicy.schedulingPolicy.priorityClass",
        prebuilt_workloads=True,
    )


_DESCRIPTIONS = (
    replace(
        _training_job("PyTorchJob", "pytorchReplicaSpecs", "Master", "Worker"),
        autoscaling="spec.elasticPolicy.metrics",
    ),
    _training_job("TFJob", "tfReplicaSpecs", "Chief", "Master", "PS", "Worker", "Evaluator"),
    _training_job("PaddleJob", "paddleReplicaSpecs", "Master", "Worker"),
    _training_job("XGBoostJob", "xgbReplicaSpecs", "Master", "Worker"),
    replace(_training_job("JAXJob", "jaxReplicaSpecs", "Worker"), prebuilt_workloads=False),
    replace(
        _training_job("MPIJob", "mpiReplicaSpecs", "Launcher", "Worker"),
        api_version="kubeflow.org/v2beta1",
        time_to_live=None,  # its own deletes only the launcher
    ),
)
*_TRAINING_KINDS, _MPI_JOB = map(described, _DESCRIPTIONS)


def _mpi_pod_templates(job: Object) -> list[PodTemplate]:
    """A launcher that works too has index 0. In a group, the workers follow their leader anyway."""
    found = _MPI_JOB.pod_templates(job)
    if len(found) < 2 or find(job, ("spec", "runLauncherAsWorker")) is not True:
        return found
    launcher, workers = found
    if labels.POD_SET_GROUP in annotations_of(launcher.template):
        return found
    offset = put(workers.template, ("metadata", "annotations", labels.POD_INDEX_OFFSET), "1")
    return [launcher, dataclasses.replace(workers, completed=offset)]


KUBEFLOW_KINDS = (*_TRAINING_KINDS, dataclasses.replace(_MPI_JOB, pod_templates=_mpi_pod_templates))
