"""Keeps the pods of a pod group that have ended, until the hub has stored the group's result.

Kubernetes collects an ended pod once its node is scaled down, or once there are too many. The
group would then lack a pod, and run again.
"""

from multikueue.dispatch.actions import KeepEnded, ReleaseEnded, Request
from multikueue.dispatch.jobs.job import Job
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, is_kept, needs_keeping
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, key_of


def keeping(job: Job, cluster: str, copy: Object) -> Request | None:
    """For a copy with no result."""
    if job.kind is POD_GROUP and any(map(needs_keeping, copy["members"])):
        return KeepEnded(cluster, job.key, job.kind, copy["metadata"]["uid"])
    return None


def release(kind: JobKind, cluster: str, copy: Object) -> Request | None:
    """For one whose result is saved. Deleting a copy releases them too."""
    if kind is POD_GROUP and any(map(is_kept, copy["members"])):
        return ReleaseEnded(cluster, key_of(copy), kind, copy["metadata"]["uid"])
    return None
