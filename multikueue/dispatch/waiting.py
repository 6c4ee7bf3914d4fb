"""Jobs that have no attempt: their place in line, the workers they avoid, and their end."""

from functools import partial

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.backlog import Backlog
from multikueue.admission.queues import Queue
from multikueue.admission.reasons import Barred
from multikueue.dispatch.jobs import Job, Refusal
from multikueue.dispatch.survey import survey
from multikueue.dispatch.timers import backoff
from multikueue.dispatch.world import World

_LONGEST_AVOIDANCE_SECONDS = 600


class WaitingRoom:
    def __init__(self, world: World, backlog: Backlog) -> None:
        self._world = world
        self._backlog = backlog

    def reshape(self, job: Job) -> None:
        """After a change to its manifest, its priority or the workers that it avoids."""
        wishes, priority = job.ask.wishes, job.record.priority
        if priority is None:
            found = self._world.graph.priorities.resolve(wishes.workload_class, wishes.pod_classes)
            priority = None if isinstance(found, Barred) else found.value
        if job.refusals:
            now = self._world.now()
            avoided = ((name, r.message) for name, r in job.refusals.items() if r.until > now)
            wishes = replace(wishes, avoided=tuple(sorted(avoided)))
        ask = job.ask
        job.shape = (
            None if priority is None else Shape(ask.local_queue, priority, ask.pod_sets, wishes)
        )

    def enter(self, job: Job) -> None:
        """Puts it in line at its original place, or takes it out, as its state now says."""
        self.reshape(job)
        if job.run is not None or job.record.finished_at is not None:
            return
        status = job.kind.status.suspended(job.status, job.ask.suspended, self._world.now())
        self._world.save(job, job.record, status)
        if job.shape and job.wants_to_run and not job.ask.gated_by:
            self._backlog.add(job, job.shape, job.record.received_at)
        else:
            self._backlog.remove(job)

    def leave(self, job: Job) -> None:
        self._backlog.remove(job)
        for cluster in job.refusals or ():
            self._world.timers.cancel((job, cluster))
        job.refusals = None

    def avoid(
        self, job: Job, cluster: str, message: str, *, seconds: float, invalid: bool = False
    ) -> None:
        """For `seconds` at first, and twice as long each time after."""
        job.refusals = job.refusals or {}
        times = job.refusals[cluster].times + 1 if cluster in job.refusals else 1
        until = self._world.now() + backoff(
            times, first=seconds, longest=_LONGEST_AVOIDANCE_SECONDS
        )
        job.refusals[cluster] = Refusal(message, invalid, times, until)
        self._world.timers.set((job, cluster), until, partial(self.enter, job))
        self.reshape(job)

    def is_invalid_everywhere(self, job: Job) -> bool:
        queue = self._world.graph.route(job.ask.local_queue)
        if not (job.shape and job.refusals and isinstance(queue, Queue)):
            return False
        found = survey(self._world, queue, job.shape)
        names = [*(m.name for m in found.usable), *(each.cluster for each in found.unavailable)]
        return bool(names) and all(n in job.refusals and job.refusals[n].invalid for n in names)
