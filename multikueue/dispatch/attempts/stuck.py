"""Tells a copy that its worker will not admit from one that only waits its turn there."""

from functools import partial

from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Milestone, State
from multikueue.dispatch.workers.domains import plainly
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.workers.promptness import REFUSAL_SECONDS
from multikueue.dispatch.world import World
from multikueue.model.conditions import find_condition
from multikueue.model.objects import Object

_DECLINED_SECONDS = 2.0  # Kueue tries again a second after quota is freed
_SILENT_SECONDS = 10.0
_LONG_SECONDS = 60.0
_TIMES_USUAL = 6  # a copy has three steps to wait for, and a slow worker's average lags by half


class StuckDetector:
    def __init__(self, world: World) -> None:
        self._world = world
        self._since: dict[Job, float] = {}
        self._steps_taken: dict[Job, int] = {}
        self._declined_since: dict[Job, float] = {}
        self.stuck: dict[Job, str] = {}
        """Each with why."""
        self.lagging: dict[Job, float] = {}
        """Those that have long waited their turn on a slow worker, each with since when."""

    def follow(self, job: Job, attempt: Attempt, mirror: Mirror) -> None:
        self._notice_progress(job, attempt, mirror)
        if attempt.state is not State.SENT:
            self.forget(job)
            return
        now, declined = self._world.now(), why_declined(mirror.workload_of(attempt))
        since = self._since.setdefault(job, now)
        if declined:
            due = self._declined_since.setdefault(job, now) + _DECLINED_SECONDS
        else:  # a worker that is still at work on others has a backlog, and is not stuck
            self._declined_since.pop(job, None)
            silent = max(since, mirror.promptness.last_progress) + _SILENT_SECONDS
            passed_over = since + max(_LONG_SECONDS, _TIMES_USUAL * mirror.promptness.usual(now))
            due = min(silent, passed_over)
        self.lagging.pop(job, None)
        if due > now:
            self.stuck.pop(job, None)
            if not declined and now - since >= _LONG_SECONDS:
                self.lagging[job] = since
                self._world.stir()
            self._world.timers.set(
                (job, StuckDetector), due, partial(self.follow, job, attempt, mirror)
            )
            return
        if job not in self.stuck:
            self._world.stir()
            self._world.judge_prediction(job, mirror, admitted=False)
            if Milestone.ADMITTED not in attempt.times:  # an eviction is no wrong prediction
                mirror.promptness.note(max(now - since, REFUSAL_SECONDS), now)
        self.stuck[job] = declined or f"it was not admitted within {now - since:.0f} s"

    def forget(self, job: Job) -> None:
        if self._since.pop(job, None) is not None:
            self._declined_since.pop(job, None)
            self._steps_taken.pop(job, None)
            self.stuck.pop(job, None)
            self.lagging.pop(job, None)
            self._world.timers.cancel((job, StuckDetector))

    def _notice_progress(self, job: Job, attempt: Attempt, mirror: Mirror) -> None:
        """Kueue may take a whole line through one step before it takes any through the next."""
        if job in self._since:
            is_running = attempt.state is State.RUNNING
            steps = mirror.workload_of(attempt), mirror.holder_for(attempt), is_running
            taken = sum(map(bool, steps))
            if taken > self._steps_taken.get(job, 0):
                self._steps_taken[job] = taken
                mirror.promptness.progressed(job, self._world.now())


def why_declined(workload: Object | None) -> str | None:
    """What the worker has said against running it now."""
    for kind, status in (("Finished", "True"), ("Evicted", "True"), ("QuotaReserved", "False")):
        found = find_condition(workload or {}, kind)
        if found and found["status"] == status:
            if found["reason"] == "Preempted":  # its message names another team's job or queue
                return "it was preempted there"
            return plainly(found.get("message") or found["reason"])
    return None
