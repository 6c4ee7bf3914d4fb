"""From a placement to a committed attempt, directly or through a race."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from multikueue.dispatch.actions import Prepare, Reply
from multikueue.dispatch.attempts.collector import Collector
from multikueue.dispatch.attempts.endings import Endings
from multikueue.dispatch.attempts.lifecycle import Attempts
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.dispatch.jobs.loans import is_optional_loan
from multikueue.dispatch.jobs.records import Attempt, Cause, Milestone
from multikueue.dispatch.launch.races import Races, Ticket
from multikueue.dispatch.observations import CopyRefused
from multikueue.dispatch.placement.books import Books, ticket_token
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.queueing.waiting import WaitingRoom
from multikueue.dispatch.reports.stages import queued_since
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.workers.promptness import REFUSAL_SECONDS
from multikueue.dispatch.world import World
from multikueue.model.errors import ApiError, Problem

_RETRY_PREPARE_SECONDS = 0.5
_RETRY_TICKET_SECONDS = 5
_RETRY_PROVISIONING_SECONDS = 60
_RETRY_INVALID_SECONDS = 60


class Launcher:
    def __init__(
        self,
        world: World,
        books: Books,
        waiting: WaitingRoom,
        collector: Collector,
        attempts: Attempts,
        endings: Endings,
        *,
        called_off: Callable[[Job], None],
    ) -> None:
        self._world = world
        self._books = books
        self._waiting = waiting
        self._attempts = attempts
        self._endings = endings
        self._called_off = called_off
        self.races = Races(
            world, books, collector, won=self._won, turned_down=self._turned_down, lost=self._lost
        )

    def launch(self, job: Job, placements: Sequence[Placement]) -> None:
        placed_at = self._books.take_quota(job, placements[0])
        self.races.leave(job)
        if placements[0].by_ticket:
            self.races.enter(job, placements)
        else:
            self._prepare(job, placements[0], placed_at, None)

    def carry_on_race(self, job: Job) -> None:
        """For a job with no run. Its race may have been won while its last attempt was stopping."""
        race = self.races.of[job]
        self._books.take_quota(job, *race.placements)
        if race.is_won:
            self._won(job)

    def stop(self, job: Job, cause: Cause, message: str) -> None:
        """Takes its place from it, wherever it has got to."""
        if job.record.open:
            self.races.leave(job)
            self._attempts.stop(job, cause, message)
        else:
            self.call_off(job)
            self._waiting.enter(job)

    def call_off(self, job: Job) -> None:
        """Lets go of all that it holds, with no thought for whether it runs."""
        self.races.leave(job)
        self._attempts.abandon(job)
        self._books.release_quota(job)
        self._called_off(job)

    def worker_lost(self, cluster_id: str, mirror: Mirror | None) -> None:
        """A copy that was only prepared can never start, so its job is free to go elsewhere."""
        if mirror:
            self.take_back_from(mirror)
        for job in self._attempts.by_cluster[cluster_id]:
            self._attempts.lose_sight_of(job)
            self.races.leave(job)  # it may never get to its next place, so let others have that
            self._called_off(job)

    def take_back_from(self, mirror: Mirror) -> None:
        """Its tickets, and the copies that it was sent and that are not committed."""
        self.races.withdraw_from(mirror)
        for job in list(self._attempts.by_cluster[mirror.cluster_id]):
            if job.record.open is None:
                self.call_off(job)
                self._waiting.enter(job)

    def _prepare(self, job: Job, placement: Placement, at: float, ticket: Ticket | None) -> None:
        mirror = placement.mirror
        run = Run(mirror.cluster_id, {Milestone.PLACED: at}, ticket.key if ticket else None)
        self._attempts.attach(job, run)
        if ticket:
            mirror.release(ticket_token(job))
            run.times[Milestone.RACED] = self._world.now()
        else:
            self._books.take_room(job, placement)
        send = partial(self._send, job, run, placement)
        self._attempts.deliveries.once_in_place(job, mirror, send)

    def _send(self, job: Job, run: Run, placement: Placement, problem: Problem | None) -> None:
        if problem:
            self._prepared(job, run, placement, Reply(error=problem, sent_at=self._world.now()))
        else:
            plan = replace(placement.plan, is_kept=self._world.policy.keep_remote > 0)
            request = Prepare(placement.mirror.name, job.key, job.kind, plan)
            self._world.send(request, partial(self._prepared, job, run, placement))

    def _prepared(self, job: Job, run: Run, placement: Placement, reply: Reply) -> None:
        if job.run is not run:
            return
        mirror = placement.mirror
        if reply.copy is None:
            assert reply.error
            self._world.observe(CopyRefused(job, mirror.name, reply.sent_at))
            self._world.judge_prediction(job, mirror, admitted=False)
            is_loan = is_optional_loan(job, placement.charges)
            self._avoid(job, mirror, reply.error, _RETRY_PREPARE_SECONDS, is_loan=is_loan)
            self.call_off(job)
            self._wait_or_fail(job)
            return
        attempt = Attempt(
            number=placement.plan.attempt,
            cluster=mirror.name,
            cluster_id=mirror.cluster_id,
            copy_uid=reply.copy["metadata"]["uid"],
            held_generation=reply.copy["metadata"]["generation"],
            worker_queue=placement.offer.predictor.shape.local_queue[1],
            cluster_queue=placement.queue,
            charges=placement.charges,
            queued_at=queued_since(job.record),
            times=run.times | {Milestone.PREPARED: self._world.now()},
            ticket=run.ticket,
            node_lifetime=placement.node_lifetime,
            config_maps=self._attempts.deliveries.sources(job, mirror),
        )
        self._attempts.commit(job, attempt, mirror, reply.copy)

    def _won(self, job: Job) -> None:
        if job.record.open:
            self._attempts.stop(job, Cause.RECYCLED, "it has new nodes, as its own will expire")
        else:
            ticket, began_at = self.races.take_winner(job)
            self._prepare(job, ticket.placement, began_at, ticket)

    def _turned_down(self, job: Job, placement: Placement, error: Problem) -> None:
        if placement.offer.is_provisioned and not isinstance(error, ApiError):
            cluster, seconds = placement.mirror.name, _RETRY_PROVISIONING_SECONDS
            self._waiting.avoid(job, cluster, str(error), seconds=seconds, only_provisioning=True)
        else:
            self._avoid(job, placement.mirror, error, _RETRY_TICKET_SECONDS)

    def _lost(self, job: Job) -> None:
        if job.run is None:
            self._books.release_quota(job)
            self._wait_or_fail(job)

    def _avoid(
        self, job: Job, mirror: Mirror, error: Problem, seconds: float, *, is_loan: bool = False
    ) -> None:
        code, message = error.code if isinstance(error, ApiError) else None, str(error)
        if invalid := code in (400, 422):
            seconds = _RETRY_INVALID_SECONDS
        elif code == 409:
            message = f"it has another {job.kind.resource.kind} of this name"
        else:  # the fault is not this job's own
            mirror.promptness.note(REFUSAL_SECONDS, self._world.now())
        only_lent = is_loan and code == 403  # a LimitRange may forbid its pods only as borrowers
        self._waiting.avoid(
            job, mirror.name, message, seconds=seconds, invalid=invalid, only_lent=only_lent
        )

    def _wait_or_fail(self, job: Job) -> None:
        if message := self._waiting.why_invalid_everywhere(job):
            self._endings.fail(job, "InvalidOnEveryCluster", message)
        else:
            self._waiting.enter(job)
