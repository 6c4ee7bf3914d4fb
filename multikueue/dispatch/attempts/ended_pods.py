"""Keeps the pods of a pod group that have ended, until the hub has stored the group's result.

Kubernetes collects an ended pod once its node is scaled down, or once there are too many. The
group would then lack a pod, and run again.
"""

from multikueue.dispatch.actions import KeepEnded, ReleaseEnded, Request
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, key_of, uid_of, version_of


def keeping(job: Job, run: Run, cluster: str, copy: Object) -> Request | None:
    """For a copy with no result. It may be too old to show what earlier requests have done."""
    if job.kind is not POD_GROUP or copy is run.kept_from:
        return None
    before, run.kept_from = run.kept_from, copy
    asked = {(uid_of(p), version_of(p)) for p in before["census"]["toKeep"]} if before else set()
    new = (p for p in copy["census"]["toKeep"] if (uid_of(p), version_of(p)) not in asked)
    pods = tuple((key_of(pod)[1], uid_of(pod)) for pod in new)
    return KeepEnded(cluster, job.key, job.kind, uid_of(copy), pods) if pods else None


def release(kind: JobKind, cluster: str, copy: Object) -> Request | None:
    """For one whose result is saved. Deleting a copy releases them too."""
    if kind is POD_GROUP and copy["census"]["kept"]:
        return ReleaseEnded(cluster, key_of(copy), kind, copy["metadata"]["uid"])
    return None
