"""What a job holds in the global graph and in a worker's mirror."""

from collections.abc import Hashable

from multikueue.admission.holders import Holder
from multikueue.admission.queues import Queue
from multikueue.admission.tree import Usage
from multikueue.dispatch.jobs import Job
from multikueue.dispatch.mirror import Mirror
from multikueue.dispatch.placement import Placement, claim_token
from multikueue.dispatch.records import Attempt, Cause, Milestone, State, usage_of
from multikueue.dispatch.world import World
from multikueue.model.conditions import is_true


class Books:
    def __init__(self, world: World) -> None:
        self._world = world
        self._claims: dict[Job, Mirror] = {}

    def has_room(self, job: Job, placement: Placement) -> bool:
        """Whether the worker still has what was predicted, after others in the same cycle."""
        offer = placement.offer
        queue = offer.mirror.graph.route(offer.shape.local_queue)
        if offer.mirror.is_busy or not isinstance(queue, Queue):
            return False
        self.drop_claim(job)
        return offer.victims > 0 or queue.has_room(offer.assignment.usage)

    def take(self, job: Job, placement: Placement) -> None:
        """Before anything is prepared, so that a burst does not stampede one worker."""
        now, offer = self._world.now(), placement.offer
        self._world.graph.hold(_holder(job, job, placement.queue, usage_of(placement.charges), now))
        self._hold_room(job, job, offer.mirror, offer.assignment.usage)
        offer.mirror.began_starting(job, now)

    def charge(self, job: Job, attempt: Attempt) -> None:
        holder = _holder(
            job,
            job,
            attempt.cluster_queue,
            usage_of(attempt.charges),
            attempt.times[Milestone.PLACED],
            admitted=attempt.state is State.RUNNING,
            evicted=attempt.cause not in (None, Cause.WITHDRAWN),
        )
        self._world.graph.hold(holder)

    def keep_room(self, job: Job, attempt: Attempt, mirror: Mirror) -> None:
        """A copy is charged to the mirror for as long as its Workload is yet to hold quota."""
        reserved, workload = (
            mirror.holder_for(attempt.copy_uid),
            mirror.workload_of(attempt.copy_uid),
        )
        if reserved or attempt.state is State.RUNNING:
            mirror.ceased_starting(job, self._world.now(), admitted=True)
        out_of_line = workload and (
            is_true(workload, "Finished") or workload["spec"].get("active") is False
        )
        if reserved or out_of_line:
            mirror.release(job, replaced_by=reserved)
        elif job not in mirror.graph.holders:
            self._hold_room(job, job, mirror, usage_of(attempt.charges, on_worker=True))

    def release(self, job: Job, mirror: Mirror | None) -> None:
        self._world.graph.release(job)
        if mirror:
            mirror.release(job)
            mirror.ceased_starting(job, self._world.now())

    def claim(self, job: Job, placement: Placement) -> None:
        """Keeps other jobs out of the room that this one is about to get."""
        offer = placement.offer
        if self._claims.get(job) is not offer.mirror:
            self.drop_claim(job)
        self._claims[job] = offer.mirror
        self._hold_room(claim_token(job), job, offer.mirror, offer.assignment.usage)

    def drop_claim(self, job: Job) -> None:
        if mirror := self._claims.pop(job, None):
            mirror.release(claim_token(job))

    @property
    def claimants(self) -> list[Job]:
        return list(self._claims)

    def _hold_room(self, token: Hashable, job: Job, mirror: Mirror, usage: Usage) -> None:
        if local := mirror.graph.catalog.local_queues.get(job.ask.local_queue):
            mirror.graph.hold(_holder(token, job, local.cluster_queue, usage, self._world.now()))


def _holder(
    token: Hashable,
    job: Job,
    queue: str,
    usage: Usage,
    reserved_at: float,
    *,
    admitted: bool = False,
    evicted: bool = False,
) -> Holder:
    priority, queued_at = job.shape.priority if job.shape else 0, job.record.received_at
    return Holder(
        token,
        queue,
        job.ask.local_queue,
        usage,
        priority,
        queued_at,
        reserved_at,
        admitted,
        evicted,
    )
