"""A job that is over: the hub's own verdicts, and a finished job's time to live."""

from collections.abc import Callable

from msgspec.structs import replace

from multikueue.dispatch.actions import Expire
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.queueing.waiting import WaitingRoom
from multikueue.dispatch.world import World
from multikueue.model.text import clipped


class Endings:
    def __init__(self, world: World, waiting: WaitingRoom, forget: Callable[[str], None]) -> None:
        self._world = world
        self._waiting = waiting
        self._forget = forget

    def fail(self, job: Job, reason: str, message: str) -> None:
        """For a job that has no open attempt."""
        now = self._world.now()
        status = job.kind.status.failed(job.status, reason, clipped(message), now)
        self._world.save(job, replace(job.record, finished_at=now), status)
        self.finished(job)

    def finished(self, job: Job) -> None:
        assert job.record.finished_at is not None
        self._waiting.leave(job)
        self.cancel(job)
        if not self._world.restored:
            ttl = (
                self._world.policy.keep_finished
                if job.ask.handling.ttl is None
                else job.ask.handling.ttl
            )
            at = job.record.finished_at + ttl
            self._world.timers.set((job, Expire), at, self._expire, job)

    def cancel(self, job: Job) -> None:
        self._world.timers.cancel((job, Expire))

    def _expire(self, job: Job) -> None:
        self._world.emit(Expire(job.kind, job.key))
        self._forget(job.uid)
