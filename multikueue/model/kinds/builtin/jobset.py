"""JobSet."""

from dataclasses import replace

from multikueue.model.kinds.described import described
from multikueue.model.kinds.description import Description, PodSets, Sign
from multikueue.model.kinds.pod_sets import pods_of_job
from multikueue.model.objects import Object
from multikueue.model.paths import Count, Fields, find_all, read

REPLICATED_JOBS = PodSets(
    each="spec.replicatedJobs",
    job_template="template",
    count=("replicas",),
    index_label="jobset.sigs.k8s.io/job-index",
)

_JOBS = ("spec", "replicatedJobs")
_COUNTS = ("status", "replicatedJobsStatus")


def are_ready(job_set: Object, counts: list[Object]) -> bool:
    """`counts` has the numbers of Jobs in each state, for each replicated job."""
    wanted = sum(each.get("replicas", 1) for each in read(job_set, _JOBS, list[Object]))
    return bool(sum(each.get("ready", 0) + each.get("succeeded", 0) for each in counts) >= wanted)


def finished_pods(job_set: Object, counts: list[Object]) -> dict[str, int]:
    succeeded, found = {each.get("name"): each.get("succeeded", 0) for each in counts}, {}
    for index, each in enumerate(read(job_set, _JOBS, list[Object])):
        jobs = min(succeeded.get(each["name"], 0), read(each, ("replicas",), Count, 1))
        if jobs:
            found[each["name"]] = jobs * pods_of_job(job_set, (*_JOBS, index, "template", "spec"))
    return found


def counts_at(job: Object, path: Fields = _COUNTS) -> list[Object]:
    return find_all(job, (*path, "*"))


JOB_SET = replace(
    described(
        Description(
            api_version="jobset.x-k8s.io/v1alpha2",
            kind="JobSet",
            plural="jobsets",
            suspend="spec.suspend",
            pod_sets=(REPLICATED_JOBS,),
            succeeded=(Sign(condition="Completed"),),
            failed=(Sign(condition="Failed"),),
            active=(Sign(field="status.replicatedJobsStatus.*.active"),),
            managed_by="spec.managedBy",
            time_to_live="spec.ttlSecondsAfterFinished",
            prebuilt_workloads=True,
        )
    ),
    pods_ready=lambda job: are_ready(job, counts_at(job)),
    reclaimable_pods=lambda job: finished_pods(job, counts_at(job)),
)
