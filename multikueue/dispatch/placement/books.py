"""What a job holds in the global graph and in a worker's mirror."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.holders import Holder
from multikueue.admission.quota.queues import Queue
from multikueue.admission.quota.tree import Trial, Usage
from multikueue.admission.workloads import shape_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Cause, Milestone, State, usage_of
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.workers.domains import lacks_domain
from multikueue.dispatch.workers.federation import Federation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.world import World
from multikueue.model.objects import Object
from multikueue.model.workload_states import in_play


def claim_token(job: Hashable) -> Hashable:
    """The key under which a mirror keeps room for a job that cannot take it just yet."""
    return job, "claim"


def ticket_token(job: Job) -> Hashable:
    """The key under which a mirror is charged for a ticket that is yet to hold quota."""
    return job, "ticket"


def ids_under(federation: Federation, job: Job) -> Sequence[str]:
    """Of the clusters where a job that has its global charge may hold room."""
    if job.tickets or not job.run:
        return [mirror.cluster_id for mirror in federation.mirrors]
    return (job.run.cluster_id,)


def ticket_holders(mirror: Mirror) -> list[Job]:
    """The jobs for which it is charged under a `ticket_token`."""
    pairs = (key for key in mirror.graph.holders if isinstance(key, tuple))
    return [key[0] for key in pairs if key == ticket_token(key[0])]


def holders_on(mirror: Mirror, jobs: Iterable[Job], *, leaving: bool = True) -> Iterator[Holder]:
    """What these jobs hold there, and what jobs that have ended still do."""
    holders = mirror.graph.holders
    for job in jobs:
        attempt = job.record.open
        reserved = mirror.holder_for(attempt) if attempt else None
        if holder := reserved or holders.get(job) or holders.get(ticket_token(job)):
            yield holder
    if leaving:
        yield from (holders[key] for key in sorted(mirror.leaving))


def discount(trial: Trial, graph: QuotaGraph, tokens: Iterable[Hashable]) -> None:
    for holder in filter(None, map(graph.holders.get, tokens)):
        trial.charge(graph.queues[holder.queue], holder.usage, -1)


class Books:
    def __init__(self, world: World) -> None:
        self._world = world
        self._claims: dict[Job, Placement] = {}

    def take_quota(self, job: Job, placement: Placement, *others: Placement) -> float:
        """Enough for whichever of them it comes to. Returns the time from which it is held."""
        usage, now = dict(usage_of(placement.charges)), self._world.now()
        for other in others:
            for pair, amount in usage_of(other.charges).items():
                usage[pair] = max(amount, usage.get(pair, 0))
        self._world.graph.hold(_holder(job, job, placement.queue, usage, now))
        return now

    def release_quota(self, job: Job) -> None:
        if not job.is_placed:
            self._world.graph.release(job)
            self._world.among_natives.pop(job, None)

    def take_room(self, job: Job, placement: Placement) -> None:
        """Before anything is prepared, so that a burst does not stampede one worker."""
        mirror = placement.mirror
        self.hold_room(job, job, mirror, placement.offer.assignment.usage)
        # It may be the victim that a job needs, which lost this room to it.
        mirror.has_news |= mirror.graph.has_preemption
        if placement.starts_at_once:
            mirror.promptness.began(job, self._world.now())
        elif placement.offer.is_provisioned:  # sent directly, it counts as its ticket would
            mirror.requests.add(job.key)
        else:
            self._world.among_natives[job] = placement.queue

    def charge(self, job: Job, attempt: Attempt) -> None:
        holder = _holder(
            job,
            job,
            attempt.cluster_queue,
            usage_of(attempt.charges),
            attempt.times[Milestone.PLACED],
            admitted=attempt.state is State.RUNNING,
            evicted=attempt.cause not in (None, Cause.WITHDRAWN, Cause.RECYCLED),
        )
        self._world.graph.hold(holder)

    def keep_room(self, job: Job, attempt: Attempt, mirror: Mirror, *, is_stuck: bool) -> None:
        """A copy is charged to the mirror for as long as its Workload is yet to hold quota.

        But one that is stuck for want of room keeps no smaller job out of what is left.
        """
        reserved, workload = mirror.holder_for(attempt), mirror.workload_of(attempt)
        awaits_checks = reserved and not reserved.admitted
        if awaits_checks or attempt.state is State.RUNNING:
            self._world.judge_prediction(job, mirror, admitted=True)
        if attempt.state is State.RUNNING:
            self._leave_line(job, mirror)
        if reserved or (workload and not in_play(workload)):
            mirror.release(job, replaced_by=reserved)
        elif is_stuck and workload and _is_passed_over(job, workload, mirror):
            mirror.release(job)
        elif job not in mirror.graph.holders:
            self.hold_room(job, job, mirror, usage_of(attempt.charges, on_worker=True))

    def release_room(self, job: Job, mirror: Mirror) -> None:
        mirror.release(job)
        mirror.ceased_starting(job, self._world.now())
        self._leave_line(job, mirror)

    def claim(self, job: Job, placement: Placement, victims: Sequence[Job] = ()) -> None:
        """Keeps other jobs out of the room that this one is about to get."""
        if job in self._claims and self._claims[job].mirror is not placement.mirror:
            self.drop_claim(job)
        self._claims[job], placement.mirror.making_room[job] = placement, victims
        self.hold_room(claim_token(job), job, placement.mirror, placement.offer.assignment.usage)

    def drop_claim(self, job: Job) -> None:
        if claim := self._claims.pop(job, None):
            claim.mirror.release(claim_token(job))
            del claim.mirror.making_room[job]

    def claim_of(self, job: Job) -> Placement | None:
        return self._claims.get(job)

    @property
    def claimants(self) -> list[Job]:
        return list(self._claims)

    def hold_room(self, token: Hashable, job: Job, mirror: Mirror, usage: Usage) -> None:
        if local := mirror.graph.catalog.local_queues.get(mirror.queue_for(job.ask.local_queue)):
            mirror.graph.hold(_holder(token, job, local.cluster_queue, usage, self._world.now()))

    def _leave_line(self, job: Job, mirror: Mirror) -> None:
        mirror.end_request(job.key)
        if not job.tickets and job in self._world.among_natives:
            del self._world.among_natives[job]
            mirror.has_news = True


def _is_passed_over(job: Job, workload: Object, mirror: Mirror) -> bool:
    graph, shape = mirror.graph, shape_of(workload)
    with Trial() as trial:
        discount(trial, graph, [job])
        queue = graph.route(shape.local_queue)
        is_strict = isinstance(queue, Queue) and queue.is_strict
        return not is_strict and (lacks_domain(workload) or not nominate(graph, shape).succeeds)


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
