"""Kubernetes' Job controller and its garbage collector, each a little behind the API server."""

from functools import partial

from multikueue.model.conditions import condition, find_condition, is_true, with_condition
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import Key, Object, dig, format_time, key_of
from multikueue.model.pods.phases import has_ended
from multikueue.model.resources import JOB, POD, WORKLOAD
from multikueue.sim.timeline import Process
from multikueue.sim.worker.api import Api
from multikueue.sim.worker.pods import Pods, is_stopping, is_tracked

_OUTCOMES = {"succeeded": "Succeeded", "failed": "Failed"}
_RESULTS = {"SuccessCriteriaMet": "Complete", "FailureTarget": "Failed"}


class JobController:
    """It counts a pod as the real one does: listed as uncounted, released, and then counted."""

    def __init__(self, process: Process, api: Api, pods: Pods) -> None:
        self._process = process
        self._timeline = process.timeline
        self._api = api
        self._pods = pods
        self._queued: set[Key] = set()
        api.observers[JOB].append(lambda key, *_: self._enqueue(key))
        api.observers[POD].append(self._pod_changed)

    def _pod_changed(self, key: Key, old: Object | None, new: Object | None) -> None:
        self._enqueue((key[0], dig(old or new, "metadata", "ownerReferences")[0]["name"]))

    def _enqueue(self, key: Key) -> None:
        if key not in self._queued:
            self._queued.add(key)
            self._process.after(self._timeline.dice.seconds(0.002, 1), partial(self._sync, key))

    def _sync(self, key: Key) -> None:
        if (job := self._api.objects[JOB].get(key)) and not BATCH_JOB.result(job):
            status, owned = dict(job["status"]), self._owned_by(job)
            ended = [pod for pod in owned if has_ended(pod) and is_tracked(pod)]
            self._count(job, status, ended)
            self._scale(job, status, owned)
            self._conclude(status)
            self._api.put_status(JOB, key, job | {"status": status})
            for pod in ended:
                self._pods.release(pod)
        self._queued.remove(key)
        if job and job is not self._api.objects[JOB][key]:
            self._enqueue(key)

    def _owned_by(self, job: Object) -> list[Object]:
        return self._api.select(POD, f"{BATCH_JOB.pod_owner_label}={job['metadata']['uid']}")

    def _count(self, job: Object, status: Object, ended: list[Object]) -> None:
        listed, uncounted, totals = status.get("uncountedTerminatedPods", {}), {}, {}
        for field, phase in _OUTCOMES.items():
            if field in listed:
                status[field] = status.get(field, 0) + len(listed[field])
            if uids := [pod["metadata"]["uid"] for pod in ended if pod["status"]["phase"] == phase]:
                uncounted[field] = uids
            totals[field] = status.get(field, 0) + len(uids)
        status["uncountedTerminatedPods"] = uncounted
        if _target(status) is None:
            if totals["failed"] > job["spec"]["backoffLimit"]:
                self._set(status, "FailureTarget", True, "BackoffLimitExceeded")
            elif totals["succeeded"] >= job["spec"]["completions"]:
                self._set(status, "SuccessCriteriaMet", True, "CompletionsReached")

    def _scale(self, job: Object, status: Object, owned: list[Object]) -> None:
        spec, suspended = job["spec"], BATCH_JOB.is_suspended(job)
        done = status.get("succeeded", 0)
        done += len(status["uncountedTerminatedPods"].get("succeeded", ()))
        stopped = suspended or _target(status)
        wanted = 0 if stopped else min(spec["parallelism"], spec["completions"] - done)
        active = [pod for pod in owned if not (has_ended(pod) or is_stopping(pod))]
        for pod in active[wanted:]:
            self._pods.delete(pod)
        for _ in range(wanted - len(active)):
            self._pods.create(job)
        status["active"] = wanted
        status["ready"] = sum(pod["status"]["phase"] == "Running" for pod in active[:wanted])
        status["terminating"] = sum(map(is_stopping, owned)) + len(active[wanted:])
        if not _target(status) and suspended != is_true({"status": status}, "Suspended"):
            self._set(status, "Suspended", suspended, "JobSuspended" if suspended else "JobResumed")
        if not suspended:
            status.setdefault("startTime", format_time(self._timeline.now))

    def _conclude(self, status: Object) -> None:
        target = _target(status)
        if target and not (status["terminating"] or status["uncountedTerminatedPods"]):
            self._set(status, result := _RESULTS[target["type"]], True, target["reason"])
            if result == "Complete":
                status["completionTime"] = format_time(self._timeline.now)

    def _set(self, status: Object, kind: str, holds: bool, reason: str) -> None:
        new = condition(kind, holds, reason, reason, self._timeline.now)
        status["conditions"] = with_condition(status.get("conditions", []), new)


def _target(status: Object) -> Object | None:
    found = (find_condition({"status": status}, kind) for kind in _RESULTS)
    return next(filter(None, found), None)


class GarbageCollector:
    def __init__(self, process: Process, api: Api, pods: Pods) -> None:
        self._process = process
        self._api = api
        self._pods = pods
        api.observers[JOB].append(lambda _, old, new: self._sweep_soon(new is None))
        api.observers[WORKLOAD].append(
            lambda _, old, new: self._sweep_soon(new is not None and self._is_orphan(new))
        )

    def _sweep_soon(self, needed: bool) -> None:
        if needed:
            self._process.after(self._process.timeline.dice.seconds(0.01, 5), self._sweep)

    def _sweep(self) -> None:
        for pod in filter(self._is_orphan, self._api.select(POD)):
            self._pods.delete(pod)
        for workload in filter(self._is_orphan, self._api.select(WORKLOAD)):
            self._api.delete(WORKLOAD, key_of(workload))

    def _is_orphan(self, obj: Object) -> bool:
        jobs, namespace = self._api.objects[JOB], key_of(obj)[0]
        return any(
            dig(jobs.get((namespace, owner["name"])), "metadata", "uid") != owner["uid"]
            for owner in obj["metadata"].get("ownerReferences", ())
        )
