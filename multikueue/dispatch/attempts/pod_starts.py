"""An admitted copy whose pods do not start: their own reason, and the deadline."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from multikueue.dispatch.actions import Diagnose, Reply
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.dispatch.jobs.records import Attempt, Cause, Milestone, State
from multikueue.dispatch.remote.pods import Holdup, holdup_of, pod_selector
from multikueue.dispatch.world import World
from multikueue.model.conditions import condition, find_condition, with_condition
from multikueue.model.kinds.builtin.pod_group import POD_GROUP
from multikueue.model.objects import Object
from multikueue.model.timers import backoff

PODS_STARTED = "multikueue.dev/PodsStarted"
"""The type of the condition on a job that says why its pods have not started."""


@dataclass(eq=False)
class _Vigil:
    since: float
    looks: int = 0


class PodStarts:
    def __init__(self, world: World, *, stop: Callable[[Job, Cause, str], None]) -> None:
        self.overdue: dict[Job, str] = {}
        """Past the deadline for want of nodes. They move only if another worker has room."""
        self._world = world
        self._stop = stop
        self._vigils: dict[Job, _Vigil] = {}

    def follow(self, job: Job, run: Run, attempt: Attempt) -> None:
        is_ready = Milestone.READY in run.times or Milestone.READY in attempt.times
        run.is_unstarted &= not is_ready
        if attempt.state is not State.RUNNING or is_ready:
            self.forget(job)
        elif job not in self._vigils:
            vigil = self._vigils[job] = _Vigil(self._world.now())
            self._look_later(job, attempt, vigil)

    def forget(self, job: Job) -> None:
        if self._vigils.pop(job, None):
            self.overdue.pop(job, None)
            self._world.timers.cancel((job, PodStarts))

    def _look_later(self, job: Job, attempt: Attempt, vigil: _Vigil) -> None:
        vigil.looks += 1
        now, deadline = self._world.now(), vigil.since + self._world.policy.start_deadline
        at = now + backoff(vigil.looks, first=3, longest=60)
        look = partial(self._look, job, attempt, vigil)
        self._world.timers.set((job, PodStarts), min(at, deadline) if deadline > now else at, look)

    def _look(self, job: Job, attempt: Attempt, vigil: _Vigil) -> None:
        """Only a pod group's pods are watched, so that others which start cost the hub nothing."""
        seen = partial(self._seen, job, attempt, vigil)
        if job.kind is POD_GROUP and job.run and job.run.copy:
            seen(Reply(holdup=holdup_of(job.run.copy["members"], ())))
            return
        selector = pod_selector(job.kind, job.uid, attempt)
        request = Diagnose(attempt.cluster, job.key, job.kind, attempt.copy_uid, selector)
        self._world.send(request, seen)

    def _seen(self, job: Job, attempt: Attempt, vigil: _Vigil, reply: Reply) -> None:
        if self._vigils.get(job) is not vigil:
            return
        if reply.error or reply.holdup:
            self._look_later(job, attempt, vigil)
        if reply.error:
            return
        self.overdue.pop(job, None)
        self._show(job, reply.holdup)
        assert job.run
        job.run.is_unstarted = bool(reply.holdup and not reply.holdup.any_started)
        is_late = self._world.now() >= vigil.since + self._world.policy.start_deadline
        has_begun = job.status.get("succeeded") and not (reply.holdup and reply.holdup.is_error)
        if reply.holdup is None or reply.holdup.any_started or has_begun or not is_late:
            return
        if reply.holdup.is_error:
            self._stop(job, Cause.UNSTARTED, str(reply.holdup))
        elif job.record.failed_starts + 1 < self._world.policy.start_attempts:
            self.overdue[job] = str(reply.holdup)
            self._world.stir()

    def _show(self, job: Job, holdup: Holdup | None) -> None:
        shown = find_condition({"status": job.status}, PODS_STARTED)
        if holdup is None:
            self._world.save(job, job.record, without_holdup(job.status))
        elif shown is None or shown["reason"] != holdup.reason:
            new = condition(PODS_STARTED, False, holdup.reason, holdup.message, self._world.now())
            conditions = with_condition(job.status.get("conditions", []), new)
            self._world.save(job, job.record, job.status | {"conditions": conditions})


def without_holdup(status: Object) -> Object:
    conditions = status.get("conditions", ())
    others = [each for each in conditions if each["type"] != PODS_STARTED]
    return status if len(others) == len(conditions) else status | {"conditions": others}
