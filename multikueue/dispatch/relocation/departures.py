"""Jobs on a worker that is lost, declared dead or being drained, and that worker's return."""

from msgspec.structs import replace

from multikueue.dispatch.attempts.endings import Endings
from multikueue.dispatch.attempts.lifecycle import Attempts
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Cause, Milestone
from multikueue.dispatch.launch.launcher import Launcher
from multikueue.dispatch.policy import Mode
from multikueue.dispatch.relocation.moves import Moves
from multikueue.dispatch.workers.federation import Worker
from multikueue.dispatch.world import World
from multikueue.model.durations import format_duration
from multikueue.model.objects import Object


class Departures:
    def __init__(
        self, world: World, attempts: Attempts, launcher: Launcher, moves: Moves, endings: Endings
    ) -> None:
        self._world = world
        self._attempts = attempts
        self._launcher = launcher
        self._moves = moves
        self._endings = endings

    def note_silence(self, worker: Worker, silent: bool) -> None:
        """Only this leader's own watch counts, so time while the hub was down never does."""
        if not silent:
            worker.silent_since = None
        elif worker.silent_since is None:
            worker.silent_since = self._world.now()
            at = worker.silent_since + self._world.policy.worker_lost_timeout
            self._world.timers.set((worker.name, Departures), at, self._world.stir)

    def review(self) -> None:
        federation = self._world.federation
        for worker in [federation.workers[name] for name in federation.ailing]:
            if worker.mode is Mode.DEAD and worker.live is None:
                for job in self._jobs_on(worker):
                    self._attempts.end(job, Cause.LOST, "its cluster was declared dead")
            elif self._world.paused or worker.mode is Mode.CORDONED:
                continue
            elif self._is_lost(worker):
                self._move_from(worker)
            elif worker.live and worker.mode is not Mode.OPEN:
                self._drain(worker)

    def take_late_result(self, job: Job, copy: Object) -> None:
        """A copy that was given up for lost has the job's result, if it succeeded first."""
        uid, result, now = copy["metadata"]["uid"], job.kind.result(copy), self._world.now()
        if job.record.finished_at or not (result and result.succeeded):
            return
        late = next((each for each in job.record.attempts if each.copy_uid == uid), None)
        if late is None or late.cause is not Cause.LOST:
            return
        if job.record.open:
            self._attempts.end(job, Cause.SUPERSEDED, f"it succeeded on {late.cluster}")
        self._launcher.call_off(job)
        others = [each for each in job.record.attempts if each is not late]
        times = late.times | {Milestone.ENDED: now}
        late = replace(late, cause=Cause.SUCCEEDED, message=result.message, times=times)
        status = job.kind.status.mirrored(job.status, copy, 0, now)
        self._world.save(
            job, replace(job.record, attempts=(*others, late), finished_at=now), status
        )
        self._endings.finished(job)

    def _jobs_on(self, worker: Worker) -> list[Job]:
        jobs = self._attempts.by_cluster.get(worker.cluster_id or "", ())
        return [job for job in jobs if job.record.open]

    def _is_lost(self, worker: Worker) -> bool:
        since, timeout = worker.silent_since, self._world.policy.worker_lost_timeout
        return since is not None and self._world.now() >= since + timeout

    def _move_from(self, worker: Worker) -> None:
        world = self._world
        jobs = [job for job in self._jobs_on(worker) if job.wants_to_run and world.may_move(job)]
        why = f"its cluster was silent for {format_duration(world.policy.worker_lost_timeout)}"
        for job, placement in self._moves.with_room(jobs):
            self._moves.expect(job, placement, Cause.LOST)
            self._attempts.end(job, Cause.LOST, why)

    def _drain(self, worker: Worker) -> None:
        for job in self._jobs_on(worker):
            if job.run and job.run.copy and not self._world.is_tied_down(job):
                self._launcher.stop(job, Cause.DRAINED, "its cluster is being drained")
