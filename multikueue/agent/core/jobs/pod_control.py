"""Starts a job that is made of pods by lifting their gates, and stops it by deleting them."""

from collections import Counter
from collections.abc import Mapping

from multikueue.agent.core import requests
from multikueue.agent.core.jobs.job_control import with_admission
from multikueue.agent.core.jobs.job_workload import admitted_counts, has_same_requests
from multikueue.agent.core.jobs.pod_groups import QUEUED_POD, seats_in
from multikueue.agent.core.pods.gates import seated_at_once
from multikueue.agent.core.requests import Request
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_group import POD_GROUP, role_of
from multikueue.model.kinds.gates import ungated
from multikueue.model.objects import Key, Object, labels_of, merge_patch, nest
from multikueue.model.paths import patch_between

_TIER_SELECTOR = ("spec", "nodeSelector", labels.COLOCATION)


def stop(job: Object) -> Request | None:
    """One that is still gated goes on waiting."""
    return next((requests.delete(QUEUED_POD, pod) for pod in job["census"]["running"]), None)


def start(job: Object, workload: Object, flavors: Mapping[Key, Object]) -> Request | None:
    """The next pod that the admission has room for. One that replaces another waits for its end."""
    room = Counter(admitted_counts(workload))
    room.subtract(given_back(job, workload))
    room.subtract(job["census"]["activeByRole"])
    if not +room:
        return None
    templates = {each["name"]: each["template"] for each in workload["spec"]["podSets"]}
    for pod in job["census"]["waiting"]:
        role = role_of(pod)
        if room[role] > 0 and has_same_requests(pod, templates[role]):
            started = ungated(with_admission(workload, flavors, role, pod))
            if labels.COLOCATION in labels_of(pod):  # it asks for its tier's resources instead
                started = merge_patch(started, nest(_TIER_SELECTOR, None))
            seats = seats_in(job, workload).get(role)
            if placed := started if seats is None else seated_at_once(started, seats, workload):
                return requests.patch(QUEUED_POD, pod, patch_between(pod, placed))
    return None


def given_back(job: Object, workload: Object) -> dict[str, int]:
    """By role: the pods that have succeeded. Deleting one does not take its quota again."""
    status = workload.get("status") or {}
    recorded = status.get("reclaimablePods") or () if "admission" in status else ()
    earlier = Counter({each["name"]: each["count"] for each in recorded})
    return Counter(POD_GROUP.reclaimable_pods(job)) | earlier
