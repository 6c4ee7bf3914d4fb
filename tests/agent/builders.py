"""Small builders for what the agent's tests send."""

import time

from multikueue.model import labels
from multikueue.model.objects import format_time

GPU = "nvidia.com/gpu"


def manifest(resource, name, spec=None, **top):
    head = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": name}}
    return head | ({} if spec is None else {"spec": spec}) | top


def template(gpus=1, **pod):
    container = {"name": "main", "image": "example.invalid/train", "resources": {}}
    if gpus:
        container["resources"] = {"limits": {GPU: str(gpus)}}
    return {"spec": {"restartPolicy": "Never", "containers": [container]} | pod}


def job(name, gpus=1, *, queue="main", marks=None, notes=None, pod=None, **spec):
    """`marks` are labels and `notes` are annotations."""
    marks = ({labels.QUEUE_NAME: queue} if queue else {}) | (marks or {})
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": marks, "annotations": notes or {}},
        "spec": {"template": template(gpus, **(pod or {}))} | spec,
    }


def bare_workload(name, gpus=1, *, queue="main", **spec):
    return {
        "apiVersion": "kueue.x-k8s.io/v1beta2",
        "kind": "Workload",
        "metadata": {"name": name},
        "spec": {"queueName": queue, "podSets": [{"template": template(gpus)}]} | spec,
    }


def quota(flavor, amount, resource=GPU, **limits):
    resources = [{"name": resource, "nominalQuota": amount} | limits]
    return [{"coveredResources": [resource], "flavors": [{"name": flavor, "resources": resources}]}]


def ended(*, succeeded=True):
    """A Job's status, as its controller would write it."""
    now = format_time(time.time())
    kinds = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
    conditions = [{"type": kind, "status": "True", "lastTransitionTime": now} for kind in kinds]
    status = {"startTime": now, "active": 0, "ready": 0, "conditions": conditions}
    return status | ({"completionTime": now, "succeeded": 1} if succeeded else {"failed": 1})
