"""One Workload with its job, and how the two stand."""

from dataclasses import dataclass, field
from typing import NamedTuple

from multikueue.agent.core.jobs import pod_groups
from multikueue.agent.core.jobs.job_workload import Job
from multikueue.agent.core.workloads.lifecycle import Cause
from multikueue.model import labels
from multikueue.model.conditions import is_true
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.kinds.kind import JobKind
from multikueue.model.kinds.table import Kinds
from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    controller_of,
    is_terminating,
    labels_of,
    uid_of,
)


class Owner(NamedTuple):
    kind: JobKind
    key: Key
    uid: str


@dataclass(slots=True)
class Case:
    key: Key
    kinds: Kinds
    workload: Object | None = None
    reference: Object | None = None
    """To the job that its Workload is for."""
    owner: Owner | None = None
    """The same, if it is of a kind that the agent runs."""
    jobs: dict[str, Job] = field(default_factory=dict)
    """By UID. More than one only if several name the same prebuilt Workload."""
    departed: str | None = None
    """The UID of an owner that is known to be gone, or to have left its queue."""
    unqueued: str | None = None
    """The UID of an owner that names this Workload, but is in no queue yet."""
    failure: Cause | None = None
    complaint: str | None = None
    told: str | None = None
    class_changed: bool = False
    may_borrow: bool = True
    """Whether a colocation profile applies to it."""

    def see(self, workload: Object | None) -> None:
        if workload is None or (self.workload and uid_of(self.workload) != uid_of(workload)):
            self.failure = None
        found = workload and (pod_groups.owner_of(workload) or controller_of(workload))
        self.workload, self.reference, self.owner = workload, found, None
        if found and (kind := self.kinds.of(found)):
            self.owner = Owner(kind, (self.key[0], found["name"]), found["uid"])

    @property
    def job(self) -> Job | None:
        return self.jobs.get(self.reference["uid"]) if self.reference else None

    @property
    def missing_owner(self) -> Owner | None:
        owner = self.owner
        return None if not owner or owner.uid in self.jobs or owner.uid == self.unqueued else owner

    @property
    def is_orphan(self) -> bool:
        """All queued pods are known from the start, so a group that is not known has none."""
        owner = self.missing_owner
        return owner is not None and (owner.uid == self.departed or owner.kind is POD_GROUP)

    @property
    def ending(self) -> Cause | None:
        """Why the Workload is to be marked as finished, if it is."""
        if (job := self.job) and (result := job.kind.result(job.obj)):
            return Cause("Succeeded" if result.succeeded else "Failed", result.message)
        if self.workload and not self.jobs and self.reference is None:
            disowned = labels.JOB_UID in labels_of(self.workload)
            return Cause("OwnerNotFound", "Its job is gone") if disowned else None
        return self.failure

    @property
    def is_spent(self) -> bool:
        """Whether its job has a result, and is about to be deleted for that.

        One delete then does the work of a status write and the garbage collector's three requests.
        """
        job = self.job
        if job is None or job.kind.gating or job.prebuilt:
            return False
        return labels.NOT_KEPT in annotations_of(job.obj) and job.kind.result(job.obj) is not None

    @property
    def is_live(self) -> bool:
        """Whether it may hold quota, or wait for some."""
        if self.workload is None or is_over(self.workload) or self.is_orphan:
            return False
        ending = self.ending
        # A job that is out of step with its Workload keeps the quota until it has been stopped.
        return ending is None or (ending is self.failure and is_running(self.job))


def is_running(job: Job | None) -> bool:
    if job and job.kind is POD_GROUP:
        return job.kind.has_active_pods(job.obj)
    return job is not None and not job.kind.is_suspended(job.obj)


def is_over(workload: Object) -> bool:
    return is_true(workload, "Finished") or is_terminating(workload)
