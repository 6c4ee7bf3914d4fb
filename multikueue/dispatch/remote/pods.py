"""What a copy's pods say: whether they are live, and why they have not started."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from multikueue.dispatch.jobs.records import Attempt
from multikueue.dispatch.remote.copies import run_label
from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object, dig
from multikueue.model.pods.phases import container_statuses, has_ended
from multikueue.model.text import clipped

_TRACKING = "batch.kubernetes.io/job-tracking"
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")


class Holdup(NamedTuple):
    reason: str
    message: str
    is_error: bool
    """Waiting will not mend it, as it may a lack of nodes or a slow pull."""
    any_started: bool

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}" if self.message else self.reason


def pod_selector(kind: JobKind, job_uid: str, attempt: Attempt) -> str:
    """Of the attempt's pods on its worker. It is always one label and its value."""
    if kind.pod_owner_label:
        return f"{kind.pod_owner_label}={attempt.copy_uid}"
    return f"{labels.RUN}={run_label(job_uid, attempt.number)}"


def is_live(pod: Object) -> bool:
    """An ended pod counts until its controller has recorded how it ended, and let go of it."""
    ended = has_ended(pod)
    return not ended or _TRACKING in (pod["metadata"].get("finalizers") or ())


def holdup_of(pods: Sequence[Object], failed_creates: Sequence[Object]) -> Holdup | None:
    """None once there are pods, and all have started. `failed_creates` are the copy's events."""
    if not pods:
        message = failed_creates[-1].get("message", "") if failed_creates else ""
        reason = "FailedCreate" if failed_creates else "NoPods"
        return Holdup(reason, clipped(message), bool(failed_creates), False)
    waiting = [pod for pod in pods if dig(pod, "status", "phase") in (None, "Pending")]
    found = [each for pod in waiting for each in _reasons(pod)]
    if not found:
        return None
    reason, message, is_error = max(found, key=lambda each: each[2])
    any_started = len(waiting) < len(pods) or any(map(_is_at_work, waiting))
    return Holdup(reason, clipped(message), is_error, any_started)


def _is_at_work(pod: Object) -> bool:
    """As with a long init container, and not with a sidecar beside one that cannot start."""
    runs = any("running" in (each.get("state") or {}) for each in container_statuses(pod))
    return runs and not any(is_error for _, _, is_error in _reasons(pod))


def _reasons(pod: Object) -> Iterator[tuple[str, str, bool]]:
    scheduled = find_condition(pod, "PodScheduled")
    if scheduled and scheduled["status"] == "False":
        yield scheduled.get("reason", "Unschedulable"), scheduled.get("message", ""), False
    for container in container_statuses(pod):
        if reason := dig(container, "state", "waiting", "reason"):
            # The kubelet says these two by turns, which would rewrite the job each time.
            reason = "ImagePullBackOff" if reason == "ErrImagePull" else reason
            message = container["state"]["waiting"].get("message", "")
            yield reason, message, reason not in _ON_ITS_WAY
    yield "Pending", "", False
