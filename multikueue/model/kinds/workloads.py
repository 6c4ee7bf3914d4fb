"""The part of a Workload's spec that comes from its job, and that must go on matching it."""

from multikueue.model import labels
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.topology_annotations import topology_requests
from multikueue.model.objects import Object, labels_of, merge_patch
from multikueue.model.quantity import positive

ADMISSION_LABELS = (labels.POD_SET, labels.LOCAL_QUEUE_NAME, labels.CLUSTER_QUEUE_NAME)


def admission_marks(kind: JobKind) -> Object:
    """The merge patch that rids a pod template of what a cluster and its admission added."""
    generated = dict.fromkeys((*kind.generated_pod_labels, *ADMISSION_LABELS))
    return {"metadata": {"labels": generated, "annotations": {labels.WORKLOAD_NAME: None}}}


def workload_shape(kind: JobKind, job: Object) -> Object:
    """A merge patch for a Workload's spec."""
    pod_sets, templates = [], kind.pod_templates(job)
    for each, request in zip(templates, topology_requests(templates), strict=True):
        template = merge_patch(each.as_run, admission_marks(kind))
        template["metadata"] = {name: v for name, v in template["metadata"].items() if v}
        pod_set = {"name": each.name, "count": each.count, "template": template}
        if each.min_count and each.min_count < each.count:
            pod_set["minCount"] = each.min_count
        if request:
            pod_set["topologyRequest"] = request
        pod_sets.append(pod_set)
    return {"podSets": pod_sets, "maximumExecutionTimeSeconds": time_limit(job)}


def time_limit(job: Object) -> int | None:
    text = labels_of(job).get(labels.MAX_EXEC_TIME)
    return None if text is None else positive(text, f"metadata.labels[{labels.MAX_EXEC_TIME}]")
