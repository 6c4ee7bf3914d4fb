"""Pods that take time to start, to run and to terminate."""

from functools import partial

from multikueue.model.objects import (
    Key,
    Object,
    annotations_of,
    format_time,
    is_terminating,
    key_of,
)
from multikueue.model.pods.phases import has_ended
from multikueue.model.resources import POD
from multikueue.sim.timeline import Timeline
from multikueue.sim.worker.api import Api

RUN_SECONDS = "sim.multikueue.dev/seconds"
"""On a pod template. Without it, a pod runs until it is stopped."""
FAILURE_RATE = "sim.multikueue.dev/failure-rate"
BAD_IMAGE = "sim.multikueue.dev/bad-image"

_TRACKING = "batch.kubernetes.io/job-tracking"


def is_stopping(pod: Object) -> bool:
    return is_terminating(pod) and not has_ended(pod)


def is_tracked(pod: Object) -> bool:
    return "finalizers" in pod["metadata"]


class Pods:
    def __init__(self, timeline: Timeline, api: Api) -> None:
        self._timeline = timeline
        self._dice = timeline.dice
        self._api = api

    def create(self, job: Object) -> None:
        namespace, name = key_of(job)
        key = namespace, f"{name}-{self._dice.getrandbits(32):08x}"
        owner = {"kind": "Job", "name": name, "uid": job["metadata"]["uid"]}
        metadata = job["spec"]["template"]["metadata"] | {
            "namespace": namespace,
            "name": key[1],
            "ownerReferences": [owner],
            "finalizers": [_TRACKING],
        }
        self._api.create(POD, {"metadata": metadata, "status": {"phase": "Pending"}})
        self._timeline.after(self._dice.seconds(0.05, 3), partial(self._start, key))

    def release(self, pod: Object) -> None:
        self._api.patch(POD, key_of(pod), {"metadata": {"finalizers": None}})

    def delete(self, pod: Object) -> None:
        """Its finalizer goes first, so it does not count as a failure."""
        if not is_terminating(pod):
            going = {"finalizers": None, "deletionTimestamp": format_time(self._timeline.now)}
            self._api.patch(POD, key_of(pod), {"metadata": going})
            self._timeline.after(self._dice.seconds(0.05, 30), partial(self._kill, key_of(pod)))

    def _start(self, key: Key) -> None:
        pod = self._api.objects[POD].get(key)
        if pod is None or is_stopping(pod):
            return
        notes = annotations_of(pod)
        if BAD_IMAGE in notes:
            pulling = {"state": {"waiting": {"reason": "ImagePullBackOff"}}}
            self._api.patch(POD, key, {"status": {"containerStatuses": [pulling]}})
            return
        status = {"phase": "Running", "startTime": format_time(self._timeline.now)}
        self._api.patch(POD, key, {"status": status})
        if RUN_SECONDS in notes:
            phase = "Failed" if self._dice.chance(float(notes[FAILURE_RATE])) else "Succeeded"
            seconds = float(notes[RUN_SECONDS]) * self._dice.uniform(0.5, 1.5)
            self._timeline.after(seconds, partial(self._end, key, phase))

    def _end(self, key: Key, phase: str) -> None:
        pod = self._api.objects[POD].get(key)
        if pod is None or has_ended(pod):
            return
        now = format_time(self._timeline.now)
        ended = {"startedAt": pod["status"].get("startTime"), "finishedAt": now}
        status = {"phase": phase, "containerStatuses": [{"state": {"terminated": ended}}]}
        self._api.patch(POD, key, {"status": status})

    def _kill(self, key: Key) -> None:
        self._end(key, "Failed")
        self._api.delete(POD, key)
