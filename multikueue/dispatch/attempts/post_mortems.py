"""Keeps in an attempt's record what its pods showed when it failed or was stopped.

Nothing here waits for an answer. The worker's link holds a stop back briefly, for the log's sake.
"""

from functools import partial

from msgspec.structs import replace

from multikueue.dispatch.actions import Examine, Reply
from multikueue.dispatch.attempts.remains import LOG_BYTES
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.dispatch.jobs.records import Attempt, Cause, Remains, State
from multikueue.dispatch.remote.pods import pod_selector
from multikueue.dispatch.world import World
from multikueue.model.conditions import is_true
from multikueue.model.objects import Object
from multikueue.model.timers import backoff

_LOG_BYTES_OF_A_JOB = 4 * LOG_BYTES
_MOST_TRIES = 10


class PostMortems:
    def __init__(self, world: World) -> None:
        self._world = world

    def follow(self, job: Job, run: Run, before: Attempt, attempt: Attempt, copy: Object) -> None:
        """At the first sign of an end, since the pods may be gone by the end itself."""
        is_failing = job.kind.pod_owner_label is not None and is_true(copy, "FailureTarget")
        is_evicted = before.state is State.RUNNING and attempt.state is State.SENT
        if is_failing or is_evicted or (attempt.state is State.STOPPING and attempt.has_run(copy)):
            self.examine_once(job, run, attempt, has_failed=is_failing)
        elif attempt.state is State.RUNNING:
            run.is_examined = False

    def examine_once(self, job: Job, run: Run, attempt: Attempt, *, has_failed: bool) -> None:
        if not run.is_examined:
            run.is_examined = True
            self._examine(job, attempt, has_failed)

    def catch_up(self, job: Job, copy: Object) -> None:
        """For a job that failed just before its worker, or the last leader, was lost."""
        last = job.record.last
        is_its_copy = last and last.copy_uid == copy["metadata"]["uid"]
        if last and is_its_copy and last.cause is Cause.FAILED and last.remains is None:
            self._examine(job, last, has_failed=True)

    def _examine(self, job: Job, attempt: Attempt, has_failed: bool, tries: int = 1) -> None:
        if mirror := self._world.federation.mirror_of(attempt.cluster_id):
            selector = pod_selector(job.kind, job.uid, attempt)
            request = Examine(
                mirror.name, job.key, job.kind, attempt.copy_uid, selector, has_failed
            )
            self._world.send(request, partial(self._replied, job, attempt, has_failed, tries))

    def _replied(
        self, job: Job, attempt: Attempt, has_failed: bool, tries: int, reply: Reply
    ) -> None:
        if self._world.jobs.get(job.uid) is not job:
            return
        if reply.remains:
            self._keep(job, attempt.copy_uid, reply.remains)
        elif has_failed and tries < _MOST_TRIES:  # unlike a stopped job's, its pods stay
            at = self._world.now() + backoff(tries, first=1, longest=120)
            again = partial(self._examine, job, attempt, has_failed, tries + 1)
            self._world.timers.set((attempt.copy_uid, PostMortems), at, again)

    def _keep(self, job: Job, copy_uid: str, found: Remains) -> None:
        attempts, room = [], _LOG_BYTES_OF_A_JOB
        for attempt in reversed(job.record.attempts):
            remains = attempt.remains
            if attempt.copy_uid == copy_uid and attempt.cause is not Cause.SUCCEEDED:
                remains = _fuller(remains, found)
            if remains and (room := room - len(remains.log.encode())) < 0:
                remains = replace(remains, log="")
            attempts.append(replace(attempt, remains=remains))
        self._world.save(job, replace(job.record, attempts=tuple(reversed(attempts))), job.status)


def _fuller(old: Remains | None, new: Remains) -> Remains:
    """A second look may come after the pod or its log has gone."""
    if old and not new.pod:
        return old
    return replace(new, log=old.log) if old and old.pod == new.pod and not new.log else new
