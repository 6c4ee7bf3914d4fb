"""Sees every write at the instant it is made, and puts it before the sandbox's checker."""

from collections import Counter
from collections.abc import Iterable
from functools import partial

from multikueue.dispatch.jobs.records import Cause
from multikueue.dispatch.policy import Mode
from multikueue.model import labels
from multikueue.model.conditions import find_condition
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import Key, Object, annotations_of, key_of, labels_of
from multikueue.model.resources import JOB, MULTIKUEUE_CLUSTER, POD
from multikueue.sandbox.guarantees import judge
from multikueue.sandbox.guarantees.evidence import Holdings, Scene, is_running, name_of
from multikueue.sandbox.guarantees.quotas import QUOTA_RESOURCES
from multikueue.sandbox.guarantees.verdict import SECOND_RUN, Breach, Violation
from multikueue.sim.checks.findings import Defect, Finding
from multikueue.sim.checks.job_status import broken_rules
from multikueue.sim.hub.store import Address, Entry
from multikueue.sim.hub.term import record_of
from multikueue.sim.universe import Universe
from multikueue.sim.worker.rest import Call


class Referee:
    def __init__(self, universe: Universe) -> None:
        self.findings: list[Finding] = []
        """The first of each kind."""
        self._universe = universe
        self._timeline = universe.timeline
        self._history = history = universe.history
        self._committed: set[tuple[str, int, str]] = set()
        self._called_invalid: Counter[str] = Counter()
        self._given_up_for_lost: set[str] = set()
        universe.etcd.observers.append(self._stored)
        for resource, obj in universe.fleet.setup:
            if resource in QUOTA_RESOURCES:
                history.hub_quotas.see(resource.kind, obj)
        for name, cluster in universe.clusters.items():
            cluster.api.observers[JOB].append(partial(self._job_changed, name))
            cluster.api.observers[POD].append(self._pod_changed)
            universe.wires[name].observers.append(self._called)
            for resource in QUOTA_RESOURCES:
                for obj in cluster.api.select(resource):
                    history.worker_quotas[name].see(resource.kind, obj)

    def note(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            if all(finding.kind is not known.kind for known in self.findings):
                self.findings.append(finding)
                self._timeline.tell("FOUND", str(finding))

    def judge_settled(self) -> None:
        scene = self._scene()
        excused = [name_of(job) for job in scene.hub.jobs.values() if self._rightly_given_up(job)]
        self._note_violations(judge.in_hindsight(self._history))
        self._note_violations(
            violation
            for violation in judge.once_settled(scene, self._history)
            if not (violation.breach is Breach.WRONG_RESULT and violation.subject in excused)
        )

    def _rightly_given_up(self, job: Object) -> bool:
        """The checker expects every result to come from a worker, but these three are the hub's."""
        reason = (find_condition(job, "Failed") or {}).get("reason")
        copies = self._history.copies_by_origin()[job["metadata"]["uid"]]
        if any(copy.succeeded is not None for copy in copies):
            return False
        if reason == "InvalidOnEveryCluster":
            return self._called_invalid[job["metadata"]["uid"]] > 0
        if reason == Cause.UNSTARTED:
            return len(copies) >= self._universe.fleet.policy.start_attempts
        return reason == "DeletedOnWorker" and len(copies) > 1

    def _scene(self) -> Scene:
        jobs = {key_of(entry.obj): entry.obj for entry in self._universe.committed_jobs()}
        workers = {
            name: Holdings(cluster.api.objects[JOB], cluster.api.objects[POD])
            for name, cluster in self._universe.clusters.items()
        }
        return Scene(Holdings(jobs), workers)

    def _judge_moment(self) -> None:
        history = self._history
        self._note_violations(judge.at_any_moment(self._scene(), history, history.finished()))

    def _note_violations(self, violations: Iterable[Violation]) -> None:
        broken = (each for each in violations if not self._was_chosen(each))
        self.note(Finding(each.breach, f"{each.subject} {each.detail}") for each in broken)

    def _was_chosen(self, violation: Violation) -> bool:
        """`Move`, and declaring a worker dead, accept a second runner and the quota it uses."""
        if violation.breach is Breach.HUB_QUOTA:
            return bool(self._given_up_for_lost)
        return violation.breach in SECOND_RUN and violation.subject in self._given_up_for_lost

    def _check_choice(self, job: Object, cluster: str) -> None:
        marks = annotations_of(self._universe.etcd.entries[MULTIKUEUE_CLUSTER, ("", cluster)].obj)
        is_dead = marks.get(labels.CLUSTER_MODE) == Mode.DEAD
        if is_dead or annotations_of(job).get(labels.ON_CLUSTER_LOST) == "Move":
            self._given_up_for_lost.add(name_of(job))

    def _job_changed(self, cluster: str, key: Key, old: Object | None, new: Object | None) -> None:
        if new is None:
            self._timeline.tell(cluster, f"{key[1]} is gone")
            return
        self._history.see_job(cluster, new)
        if _phase(new) == (old and _phase(old)):
            return
        copy = self._history.copies.get(new["metadata"]["uid"])
        whose = f"attempt {copy.attempt}" if copy else "a native's"
        self._timeline.tell(cluster, f"{key[1]} ({whose}) is {_phase(new)}")
        if copy and is_running(new) and (copy.origin, copy.attempt, cluster) not in self._committed:
            self.note([Finding(Defect.UNCOMMITTED_RUN, f"{copy.name} ran as {copy}")])
        if _phase(new) != "suspended":  # only a start or a result can bring a breach about
            self._judge_moment()

    def _pod_changed(self, _: Key, old: Object | None, new: Object | None) -> None:
        if new:
            self._history.see_pod(new)

    def _called(self, call: Call, found: Object | None, answer: Object | Problem) -> None:
        if isinstance(answer, ApiError):
            if call.method == "POST" and answer.code == 422:
                self._called_invalid[labels_of(call.body)[labels.ORIGIN_UID]] += 1
        elif found and call.method in ("PATCH", "PUT", "DELETE"):
            marks = labels_of(found)
            if labels.HUB_ID not in marks and marks.get(labels.JOB_UID) not in self._history.copies:
                self.note([Finding(Defect.NOT_OURS, str(call))])

    def _stored(self, address: Address, old: Entry | None, new: Entry | None) -> None:
        resource, (_, name) = address
        if resource is not JOB:
            return
        if new is None:
            self._timeline.tell("etcd", f"{name} is gone")
            if old and "ttlSecondsAfterFinished" in old.obj["spec"] and BATCH_JOB.result(old.obj):
                self._history.deleted.add(old.obj["metadata"]["uid"])
            return
        if last := record_of(new).last:
            self._committed.add((new.obj["metadata"]["uid"], last.number, last.cluster))
            if last.cause is Cause.LOST:
                self._check_choice(new.obj, last.cluster)
        if _standing(new) != (old and _standing(old)):
            self._timeline.tell("etcd", f"{name} {_standing(new)}")
        broken = broken_rules((old or new).obj, new.obj)
        self.note(Finding(Defect.BAD_STATUS, f"{name} breaks: {rule}") for rule in broken)


def _phase(job: Object) -> str:
    if result := BATCH_JOB.result(job):
        return "complete" if result.succeeded else "failed"
    return "suspended" if BATCH_JOB.is_suspended(job) else "running"


def _standing(entry: Entry) -> str:
    if (last := record_of(entry).last) is None:
        return "has no attempt"
    why = f" ({last.cause}: {last.message})" if last.cause else ""
    return f"attempt {last.number} on {last.cluster} is {last.state}{why}"
