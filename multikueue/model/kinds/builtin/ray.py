"""RayCluster, and RayJob and RayService, each of which holds one's spec."""

from dataclasses import replace
from functools import partial

from multikueue.model.errors import FieldError
from multikueue.model.kinds.described import described
from multikueue.model.kinds.description import Description, PodSets, Sign, fields
from multikueue.model.kinds.kind import JobKind, PodTemplate, Result
from multikueue.model.kinds.pod_sets import checked, template_at
from multikueue.model.objects import Object, annotations_of
from multikueue.model.paths import Count, Fields, Path, find, put, read, spell
from multikueue.model.quantity import to_nanos

_SUBMITTER = ("spec", "submitterPodTemplate")
_SUBMITTER_CONTAINER = {
    "name": "ray-job-submitter",
    "resources": {
        "requests": {"cpu": "500m", "memory": "200Mi"},
        "limits": {"cpu": "1", "memory": "1Gi"},
    },
}
_REDIS_CLEANUP = {"cpu": "200m", "memory": "256Mi"}
_DEPLOYMENT = "status.jobDeploymentStatus"
_UNDER_WAY = ("Initializing", "Running", "Waiting", "Retrying", "Suspending")


def _ray_kind(kind: str, cluster: str, suspend: str, **rest: object) -> JobKind:
    head = PodSets(name="head", template=f"{cluster}.headGroupSpec.template")
    groups = PodSets(
        each=f"{cluster}.workerGroupSpecs",
        name_field="groupName",
        template="template",
        count=("replicas", "numOfHosts"),
        optional=True,
    )
    plain = described(
        Description(
            api_version="ray.io/v1",
            kind=kind,
            plural=f"{kind.lower()}s",
            suspend=suspend,
            pod_sets=(head, groups),
            managed_by="spec.managedBy",
            autoscaling=f"{cluster}.enableInTreeAutoscaling",
            prebuilt_workloads=True,
            **rest,  # type: ignore[arg-type]
        )
    )
    spec = fields(cluster)

    def pod_templates(job: Object) -> list[PodTemplate]:
        head, *groups = plain.pod_templates(_with_sizes(spec, job))
        return [_with_cleanup(spec, job, head), *groups]

    return replace(
        plain,
        pod_templates=pod_templates,
        for_worker=partial(_for_worker, spec),
    )


def _for_worker(cluster: Fields, job: Object) -> Object:
    """Kueue's webhook would write an absent `rayStartParams` as null, which the CRD refuses."""
    groups = (*cluster, "workerGroupSpecs")
    members: list[Path] = [(*groups, index) for index in range(len(find(job, groups) or ()))]
    for member in ((*cluster, "headGroupSpec"), *members):
        path = (*member, "rayStartParams")
        job = put(job, path, find(job, path) or {})
    return _with_sizes(cluster, job)


def _with_sizes(cluster: Fields, job: Object) -> Object:
    """KubeRay keeps a group between its bounds, and Kueue reads only `replicas`."""
    groups = (*cluster, "workerGroupSpecs")
    for index in range(len(read(job, groups, list[Object], ()))):
        given, least, most, hosts = (
            read(job, (*groups, index, name), Count, default)
            for name, default in (
                ("replicas", 0),
                ("minReplicas", 0),
                ("maxReplicas", 2**31),
                ("numOfHosts", 1),
            )
        )
        if not hosts:
            raise FieldError(spell((*groups, index, "numOfHosts")), "must be at least 1")
        job = put(job, (*groups, index, "replicas"), min(max(given, least), most))
    return job


def _with_cleanup(cluster: Fields, job: Object, head: PodTemplate) -> PodTemplate:
    """With fault tolerance, a pod that cleans Redis later takes the head's place."""
    is_asked_for = annotations_of(job).get("ray.io/ft-enabled", "").lower() == "true"
    if not is_asked_for and find(job, (*cluster, "gcsFaultToleranceOptions")) is None:
        return head
    path = ("spec", "containers", 0, "resources", "requests")
    read(job, (*head.path, *path[:3]), Object)
    own, where = read(job, (*head.path, *path), Object, {}), spell((*head.path, *path))
    larger = {
        name: max(own.get(name, least), least, key=lambda each: to_nanos(each, where))
        for name, least in _REDIS_CLEANUP.items()
    }
    return replace(head, completed=put(head.template, path, own | larger))


def _with_submitter(job: Object) -> list[PodTemplate]:
    _check_own_cluster(job)
    head, *groups = _RAY_JOB.pod_templates(job)
    mode = read(job, ("spec", "submissionMode"), str, "K8sJobMode")
    if mode == "SidecarMode":
        containers = [*head.as_run["spec"]["containers"], _SUBMITTER_CONTAINER]
        head = replace(head, completed=put(head.as_run, ("spec", "containers"), containers))
    if mode != "K8sJobMode":
        return [head, *groups]
    if find(job, _SUBMITTER) is None:
        image = read(job, (*head.path, "spec", "containers", 0, "image"), str)
        pod = {"containers": [_SUBMITTER_CONTAINER | {"image": image}], "restartPolicy": "Never"}
        template = {"spec": pod}
    else:
        template = template_at(job, _SUBMITTER)
    return checked([head, *groups, PodTemplate("submitter", _SUBMITTER, template, 1)])


def _check_own_cluster(job: Object) -> None:
    if read(job, ("spec", "clusterSelector"), Object, None):
        way_round = "submit it, with no queue, to the cluster that has the RayCluster"
        raise FieldError("spec.clusterSelector", f"such a job has no pods to admit: {way_round}")


def _check_shutdown(job: Object) -> None:
    if find(job, ("spec", "shutdownAfterJobFinishes")) is not True:
        why = "or its Ray cluster would outlast its quota"
        raise FieldError("spec.shutdownAfterJobFinishes", f"must be true, {why}")


def _job_result(job: Object) -> Result | None:
    """Its deployment is also `Complete` when the Ray job has failed or was stopped."""
    result = _RAY_JOB.result(job)
    has_succeeded = find(job, ("status", "jobStatus")) == "SUCCEEDED"
    return result and result._replace(succeeded=result.succeeded and has_succeeded)


_IS_READY = (Sign(field="status.state", among=("ready",)),)
_IS_SERVING = (Sign(condition="Ready"),)
_RAY_JOB = _ray_kind(
    "RayJob",
    "spec.rayClusterSpec",
    "spec.suspend",
    succeeded=(Sign(field=_DEPLOYMENT, among=("Complete",)),),
    failed=(Sign(field=_DEPLOYMENT, among=("Failed", "ValidationFailed")),),
    active=(Sign(field=_DEPLOYMENT, among=_UNDER_WAY),),
    ready=(Sign(field="status.rayClusterStatus.state", among=("ready",)),),
    deadline="spec.activeDeadlineSeconds",
)
RAY_KINDS = (
    replace(_RAY_JOB, pod_templates=_with_submitter, check=_check_shutdown, result=_job_result),
    _ray_kind("RayCluster", "spec", "spec.suspend", active=_IS_READY, ready=_IS_READY),
    _ray_kind(
        "RayService",
        "spec.rayClusterConfig",
        "spec.rayClusterConfig.suspend",
        active=_IS_SERVING,
        ready=_IS_SERVING,
    ),
)
