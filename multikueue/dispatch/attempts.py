"""An attempt from placement to its end: prepare, commit, and what the evidence then means.

`docs/architecture.md` has the state table, and `steps` the requests that move an attempt along.
"""

from collections import defaultdict
from functools import partial

from msgspec.structs import replace

from multikueue.dispatch.actions import Prepare, Reply
from multikueue.dispatch.books import Books
from multikueue.dispatch.charges import as_admitted
from multikueue.dispatch.collector import Collector
from multikueue.dispatch.copies import CopyPlan
from multikueue.dispatch.endings import Endings
from multikueue.dispatch.jobs import Job, Run
from multikueue.dispatch.mirror import Mirror
from multikueue.dispatch.placement import Placement, Placer
from multikueue.dispatch.records import Attempt, Cause, Milestone, State
from multikueue.dispatch.stages import queued_since
from multikueue.dispatch.steps import Steps
from multikueue.dispatch.stuck import Patience
from multikueue.dispatch.waiting import WaitingRoom
from multikueue.dispatch.world import World
from multikueue.model.conditions import find_condition
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object

_ATTEMPTS_KEPT = 16
_RETRY_PREPARE_SECONDS = 0.5
_RETRY_INVALID_SECONDS = 60
_AVOID_AFTER_WITHDRAWAL_SECONDS = 30
_MOST_DELETIONS = 5


class Attempts:
    def __init__(
        self,
        world: World,
        placer: Placer,
        books: Books,
        waiting: WaitingRoom,
        collector: Collector,
        endings: Endings,
    ):
        self._world = world
        self._placer = placer
        self._waiting = waiting
        self._collector = collector
        self._endings = endings
        self._books = books
        self._steps = Steps(world, advance=self.advance, refused=self._refused, end=self._end)
        self.patience = Patience(world)
        self.by_cluster: defaultdict[str, dict[Job, None]] = defaultdict(dict)
        self._by_copy: dict[str, Job] = {}
        self._moving: set[Job] = set()

    def begin(self, job: Job, placement: Placement) -> None:
        mirror, last = placement.offer.mirror, job.record.last
        run = self._attach(job, mirror.cluster_id)
        run.times[Milestone.PLACED] = self._world.now()
        self._books.take(job, placement)
        counts = {charge.pod_set: charge.pods for charge in placement.charges}
        number = last.number + 1 if last else 1
        plan = CopyPlan(self._world.hub_id, mirror.name, number, placement.pins, counts)
        request = Prepare(mirror.name, job.kind, job.key, plan)
        self._world.send(request, partial(self._prepared, job, run, placement, number))

    def recover(self, job: Job, attempt: Attempt) -> None:
        self._attach(job, attempt.cluster_id)
        self._by_copy[attempt.copy_uid] = job
        self._books.charge(job, attempt)

    def stop(self, job: Job, cause: Cause, message: str) -> None:
        """Commits the intent. A withdrawal is the one stop that another may overrule."""
        attempt = job.record.open
        if attempt is None:
            self.abandon(job)
            self._waiting.enter(job)
        elif attempt.cause in (None, Cause.WITHDRAWN):
            self._cancel_move(job)
            self._save(job, replace(attempt, state=State.STOPPING, cause=cause, message=message))
            self.advance(job)

    def move_stuck(self) -> None:
        """Only if another worker has room, since a withdrawn copy loses its place in line."""
        hopeless = set()
        for job, why in self.patience.movable():
            attempt = job.record.open
            assert attempt
            if (case := (job.shape, attempt.cluster)) in hopeless:
                continue
            if placement := self._placer.free_room_for(job, away_from=attempt.cluster):
                self._books.claim(job, placement)  # or several would be withdrawn for one place
                self._moving.add(job)
                stopping = replace(
                    attempt, state=State.STOPPING, cause=Cause.WITHDRAWN, message=why
                )
                self._save(job, stopping)
                self.advance(job)
            else:
                hopeless.add(case)

    def abandon(self, job: Job) -> None:
        """Lets go of all that the job holds. The collector takes any copy that is left."""
        if (run := job.run) is None:
            return
        job.run = None
        del self.by_cluster[run.cluster_id][job]
        self._by_copy.pop(job.record.last.copy_uid if job.record.last else "", None)
        self._cancel_move(job)
        self._steps.forget(job)
        self.patience.forget(job)
        mirror = self._world.federation.mirror_of(run.cluster_id)
        self._books.release(job, mirror)
        if mirror:
            self._collector.review(mirror, job.kind, job.key)

    def copy_changed(self, copy: Object, *, gone: bool) -> None:
        job = self._by_copy.get(copy["metadata"]["uid"])
        if job and job.run:
            job.run.see(copy)
            job.run.gone |= gone
            self.advance(job)

    def workload_changed(self, copy_uid: str) -> None:
        if job := self._by_copy.get(copy_uid):
            self.advance(job)

    def worker_lost(self, cluster_id: str) -> None:
        """A copy that was only prepared can never start, so its job is free to go elsewhere."""
        for job in list(self.by_cluster[cluster_id]):
            if job.record.open is None:
                self.abandon(job)
                self._waiting.enter(job)
            else:
                self._steps.forget(job)
                self.patience.forget(job)
                job.run = Run(cluster_id, job.run.times if job.run else {})

    def worker_synced(self, mirror: Mirror) -> None:
        for job in list(self.by_cluster[mirror.cluster_id]):
            self._look_in(mirror, job)
            self.advance(job)

    def advance(self, job: Job) -> None:
        """Takes in all that is known of the open attempt, and then takes its next step."""
        run, attempt = job.run, job.record.open
        if run is None or attempt is None:
            return
        mirror = self._world.federation.mirror_of(attempt.cluster_id)
        if mirror and run.copy and (result := job.kind.result(run.copy)):
            cause = Cause.SUCCEEDED if result.succeeded else Cause.FAILED
            self._end(job, cause, result.message)
            return
        if mirror and run.copy:
            attempt = self._follow(job, attempt, mirror, run.copy)
        self._books.charge(job, attempt)
        if mirror:
            self._books.keep_room(job, attempt, mirror)
            self.patience.follow(job, attempt, mirror)
            self._steps.take_next(job, run, attempt, mirror)

    def _attach(self, job: Job, cluster_id: str) -> Run:
        job.run = Run(cluster_id)
        self.by_cluster[cluster_id][job] = None
        return job.run

    def _prepared(
        self, job: Job, run: Run, placement: Placement, number: int, reply: Reply
    ) -> None:
        if job.run is not run:
            return
        mirror = placement.offer.mirror
        if reply.copy is None:
            self.abandon(job)
            self._not_prepared(job, mirror.name, reply.error)
            return
        attempt = Attempt(
            number=number,
            cluster=mirror.name,
            cluster_id=mirror.cluster_id,
            copy_uid=reply.copy["metadata"]["uid"],
            held_generation=reply.copy["metadata"]["generation"],
            worker_queue=job.ask.local_queue[1],
            cluster_queue=placement.queue,
            charges=placement.charges,
            queued_at=queued_since(job.record),
            times=run.times | {Milestone.PREPARED: self._world.now()},
        )
        attempts = (*job.record.attempts[1 - _ATTEMPTS_KEPT :], attempt)
        self._world.save(job, replace(job.record, attempts=attempts), job.status)
        self._by_copy[attempt.copy_uid] = job
        run.see(reply.copy)
        self._look_in(mirror, job)
        self.advance(job)

    def _not_prepared(self, job: Job, cluster: str, error: Problem | None) -> None:
        code = error.code if isinstance(error, ApiError) else None
        invalid = code in (400, 422)
        message = f"it has another {job.kind.resource.kind} of this name" if code == 409 else error
        seconds = _RETRY_INVALID_SECONDS if invalid else _RETRY_PREPARE_SECONDS
        self._waiting.avoid(job, cluster, str(message), seconds=seconds, invalid=invalid)
        if invalid and self._waiting.is_invalid_everywhere(job):
            self._endings.fail(job, "InvalidOnEveryCluster", f"cluster {cluster}: {error}")
        else:
            self._waiting.enter(job)

    def _look_in(self, mirror: Mirror, job: Job) -> None:
        copy = mirror.copies.get((job.kind, job.key))
        if job.run and copy and self._by_copy.get(copy["metadata"]["uid"]) is job:
            job.run.see(copy)

    def _follow(self, job: Job, attempt: Attempt, mirror: Mirror, copy: Object) -> Attempt:
        assert job.run
        now, running = self._world.now(), not job.kind.is_suspended(copy)
        if running and attempt.cause in (None, Cause.WITHDRAWN):  # one that runs is left alone
            self._cancel_move(job)
            attempt = replace(attempt, state=State.RUNNING, cause=None, message="")
        elif attempt.state is State.RUNNING:
            attempt = replace(attempt, state=State.SENT)
        if running:
            job.run.times.setdefault(Milestone.ADMITTED, now)
            if job.kind.pods_ready(copy):
                job.run.times.setdefault(Milestone.READY, now)
        if mirror.holder_for(attempt.copy_uid):
            charges = as_admitted(self._world.graph, mirror, job, attempt, copy)
            attempt = replace(attempt, charges=charges)
        if attempt.cause is None and _ran_out_of_time(mirror.workload_of(attempt.copy_uid)):
            # Elsewhere its clock would start again, so it stays off until a user says otherwise.
            self._world.save(job, replace(job.record, active=False), job.status)
            why = "it ran past its maximum execution time"
            attempt = replace(attempt, state=State.STOPPING, cause=Cause.SUSPENDED, message=why)
        status = job.kind.status.mirrored(job.status, copy, job.record.failed_pods, now)
        if attempt != job.record.open or status != job.status:
            self._save(job, attempt, status)
        return attempt

    def _save(self, job: Job, attempt: Attempt, status: Object | None = None) -> None:
        self._world.save(job, job.with_attempt(attempt), job.status if status is None else status)

    def _refused(self, job: Job, cluster: str, error: Problem) -> None:
        self._waiting.avoid(job, cluster, str(error), seconds=_AVOID_AFTER_WITHDRAWAL_SECONDS)
        self.stop(job, Cause.REFUSED, str(error))

    def _end(self, job: Job, cause: Cause, message: str) -> None:
        """With a result, or once the copy and its pods are known to be gone."""
        assert job.run
        assert job.record.open
        now, copy, moving = self._world.now(), job.run.copy, job in self._moving
        job.run.times[Milestone.ENDED] = now
        attempt = replace(job.record.open, state=State.ENDED, cause=cause, message=message)
        record = job.with_attempt(attempt)
        finished = cause in (Cause.SUCCEEDED, Cause.FAILED)
        last_seen = copy if finished else None
        status = job.kind.status.mirrored(job.status, last_seen, record.failed_pods, now)
        record = replace(
            record,
            failed_pods=status.get("failed", 0),
            deletions=record.deletions + (cause is Cause.DELETED),
            finished_at=now if finished else None,
        )
        self._world.save(job, record, status)
        if mirror := self._world.federation.mirror_of(attempt.cluster_id):
            mirror.copy_ended(attempt.copy_uid)
        if cause is Cause.WITHDRAWN:
            seconds = _AVOID_AFTER_WITHDRAWAL_SECONDS
            self._waiting.avoid(job, attempt.cluster, message, seconds=seconds)
        self.abandon(job)
        if finished:
            self._endings.finished(job)
        elif record.deletions >= _MOST_DELETIONS:
            self._endings.fail(
                job, "DeletedOnWorker", f"its copy was deleted {record.deletions} times"
            )
        elif moving and job.wants_to_run and (placement := self._placer.free_room_for(job)):
            self.begin(job, placement)  # in the same breath, so no one else gets its quota
        else:
            self._waiting.enter(job)

    def _cancel_move(self, job: Job) -> None:
        if job in self._moving:
            self._moving.remove(job)
            self._books.drop_claim(job)


def _ran_out_of_time(workload: Object | None) -> bool:
    evicted = find_condition(workload or {}, "Evicted") or {}
    return evicted.get("status") == "True" and "MaximumExecutionTime" in evicted["reason"]
