"""The next request that an open attempt needs. One is out at a time, and each may be repeated."""

from collections.abc import Callable
from functools import partial

from multikueue.dispatch.actions import Deactivate, Delete, Inspect, Reply, Request, Start
from multikueue.dispatch.attempts import ended_pods
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.dispatch.jobs.records import Attempt, Cause, Milestone, State
from multikueue.dispatch.remote.copies import is_held
from multikueue.dispatch.remote.pods import pod_selector
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.errors import ApiError, Problem
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, dig, is_terminating
from multikueue.model.timers import backoff
from multikueue.model.workload_states import is_active

_UNWATCHED_SECONDS = 15
_UNDONE = ApiError(403, "Forbidden", "a policy there undoes the change that would start it")


class Steps:
    def __init__(
        self,
        world: World,
        *,
        advance: Callable[[Job], None],
        refused: Callable[[Job, Mirror, Problem], None],
        end: Callable[[Job, Cause, str], None],
    ) -> None:
        self._world = world
        self._advance = advance
        self._refused = refused
        self._end = end

    def take_next(self, job: Job, run: Run, attempt: Attempt, mirror: Mirror) -> None:
        if not run.busy and (request := _next_request(job, run, attempt, mirror)):
            run.busy = True
            generation = dig(run.copy, "metadata", "generation")
            self._world.send(request, partial(self._replied, job, run, request, generation))
        elif not run.busy and not _is_watched(job, attempt, mirror):
            # One that is made and deleted within a gap of the watch never shows in it.
            look = partial(self._look_again, job, run, attempt, mirror)
            self._world.timers.set(job, self._world.now() + _UNWATCHED_SECONDS, look)

    def forget(self, job: Job) -> None:
        self._world.timers.cancel(job)

    def _look_again(self, job: Job, run: Run, attempt: Attempt, mirror: Mirror) -> None:
        if not _is_watched(job, attempt, mirror):
            run.outdated = True
            self._advance(job)

    def _replied(
        self, job: Job, run: Run, request: Request, generation: int | None, reply: Reply
    ) -> None:
        if job.run is not run:
            return
        run.busy, run.trouble = False, str(reply.error or "")
        if reply.copy:
            run.see(reply.copy)
        if reply.error:
            self._failed(job, run, request, reply.error)
        elif isinstance(request, Inspect):
            self._inspected(job, run, generation, reply)
        elif isinstance(request, Delete) and request.pods_first:
            run.outdated = True
            self._advance(job)
        elif isinstance(request, Delete):
            self._ended(job)
        else:
            if isinstance(request, Start):
                run.times[Milestone.COMMITTED] = reply.sent_at
                run.times[Milestone.STARTED] = self._world.now()
                if reply.copy and is_held(reply.copy, job.uid):
                    self._failed(job, run, request, _UNDONE)
            self._advance(job)

    def _failed(self, job: Job, run: Run, request: Request, error: Problem) -> None:
        code = error.code if isinstance(error, ApiError) else None
        run.outdated = code in (404, 409, 422)
        run.deactivated_version = run.kept_from = None
        self._pause(job, run)
        mirror = self._world.federation.mirror_of(run.cluster_id)
        if mirror and isinstance(request, Start) and code in (400, 403, 422):
            self._refused(job, mirror, error)

    def _inspected(self, job: Job, run: Run, generation: int | None, reply: Reply) -> None:
        run.outdated, run.gone = False, reply.copy is None
        if run.gone and not reply.live_pods:
            self._ended(job)
            return
        if reply.live_pods:
            self._pause(job, run)  # pods are not watched, so look again
        elif dig(reply.copy, "metadata", "generation") == generation:
            run.podless_generation = generation
        self._advance(job)

    def _ended(self, job: Job) -> None:
        attempt = job.record.open
        assert attempt
        if attempt.cause:
            self._end(job, attempt.cause, attempt.message)
        else:
            self._end(job, Cause.DELETED, "someone deleted it on the worker")

    def _pause(self, job: Job, run: Run) -> None:
        def resume() -> None:
            run.busy = False
            self._advance(job)

        run.busy, run.failures = True, run.failures + 1
        at = self._world.now() + backoff(run.failures, first=0.05, longest=2)
        self._world.timers.set(job, at, resume)


def _is_watched(job: Job, attempt: Attempt, mirror: Mirror) -> bool:
    seen = mirror.copies.get((job.kind, job.key))
    return seen is not None and seen["metadata"]["uid"] == attempt.copy_uid


def _next_request(job: Job, run: Run, attempt: Attempt, mirror: Mirror) -> Request | None:
    about, copy = (mirror.name, job.key, job.kind, attempt.copy_uid), run.copy
    gating = job.kind.gating
    if copy is None or run.gone or run.outdated:
        return Inspect(*about, pod_selector(job.kind, job.uid, attempt))
    if attempt.state is not State.STOPPING:
        if not is_held(copy, job.uid):
            return ended_pods.keeping(job, run, mirror.name, copy)
        queue, ticket = attempt.worker_queue, attempt.ticket[1] if attempt.ticket else None
        return Start(*about, queue, ticket, gating.release(copy, queue) if gating else None)
    # Controllers that stand between a job and its pods may lag, and make one more.
    is_indirect = job.kind.pod_owner_label is None
    if is_indirect and is_terminating(copy):
        return None
    if gating:
        return Delete(*about, None, pods_first=True)
    if not job.kind.is_suspended(copy):
        return _deactivation(about, run, mirror.workload_of(attempt))
    # The version fails the delete if the copy has changed at all, so also if it has started.
    version = copy["metadata"]["resourceVersion"]
    if not attempt.has_run(copy):
        return Delete(*about, version)
    if not job.kind.status.is_at_rest(copy):
        return None
    if copy["metadata"]["generation"] != run.podless_generation:
        return Inspect(*about, pod_selector(job.kind, job.uid, attempt))
    return Delete(*about, version, pods_first=is_indirect)


def _deactivation(
    about: tuple[str, Key, JobKind, str], run: Run, workload: Object | None
) -> Request | None:
    if workload is None or not is_active(workload):
        return None
    meta = workload["metadata"]
    if meta["resourceVersion"] == run.deactivated_version:
        return None
    run.deactivated_version = meta["resourceVersion"]
    return Deactivate(*about, meta["name"], meta["uid"])
