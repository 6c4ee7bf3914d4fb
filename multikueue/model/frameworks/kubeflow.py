"""The jobs of Kubeflow's training operator, and MPIJob."""

from msgspec.structs import replace

from multikueue.model.frameworks.described import described
from multikueue.model.frameworks.description import Description, PodSets, Sign


def _training_job(kind: str, replica_specs: str, *roles: str) -> Description:
    replicas = PodSets(
        each=f"spec.{replica_specs}", roles=roles, template="template", count=("replicas",)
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
    _training_job("PyTorchJob", "pytorchReplicaSpecs", "Master", "Worker"),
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
KUBEFLOW_KINDS = tuple(map(described, _DESCRIPTIONS))
