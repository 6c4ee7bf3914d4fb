"""An open attempt, from its commit to its end: what the evidence from its worker means.

`docs/architecture.md` has the state table, and `steps` the requests that move an attempt along.
"""

from collections import defaultdict
from collections.abc import Callable

from msgspec.structs import replace

from multikueue.dispatch.attempts.collector import Collector
from multikueue.dispatch.attempts.deliveries import Deliveries
from multikueue.dispatch.attempts.pod_starts import PodStarts, without_holdup
from multikueue.dispatch.attempts.post_mortems import PostMortems
from multikueue.dispatch.attempts.setbacks import loss_of_pods, setback_of
from multikueue.dispatch.attempts.steps import Steps
from multikueue.dispatch.attempts.stuck import StuckDetector
from multikueue.dispatch.jobs.job import Job, Run
from multikueue.dispatch.jobs.records import Attempt, Cause, JobRecord, Milestone, State
from multikueue.dispatch.placement.books import Books
from multikueue.dispatch.placement.charges import as_admitted
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.dispatch.workers.promptness import REFUSAL_SECONDS
from multikueue.dispatch.world import World
from multikueue.model.errors import Problem
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Object

_ATTEMPTS_KEPT = 16


class Attempts:
    def __init__(
        self,
        world: World,
        books: Books,
        collector: Collector,
        deliveries: Deliveries,
        *,
        followed: Callable[[Job, Attempt], None],
        ended: Callable[[Job, Attempt], None],
    ) -> None:
        self._world = world
        self._books = books
        self._collector = collector
        self._followed = followed
        self._ended = ended
        self._steps = Steps(world, advance=self.advance, refused=self._refused, end=self.end)
        self.deliveries = deliveries
        self.post_mortems = PostMortems(world)
        self.stuck_detector = StuckDetector(world)
        self.starts = PodStarts(world, stop=self.stop)
        self.by_cluster: defaultdict[str, dict[Job, None]] = defaultdict(dict)
        self._by_copy = world.by_copy

    def attach(self, job: Job, run: Run) -> None:
        job.run = run
        self.by_cluster[run.cluster_id][job] = None
        self.deliveries.hold(job, run.cluster_id)

    def commit(self, job: Job, attempt: Attempt, mirror: Mirror, copy: Object) -> None:
        """From here on its copy may start."""
        assert job.run
        attempts = (*job.record.attempts[1 - _ATTEMPTS_KEPT :], attempt)
        self._world.save(job, replace(job.record, attempts=attempts), job.status)
        self._by_copy[attempt.copy_uid] = job
        job.run.see(copy)
        self._look_in(mirror, job)
        self.advance(job)

    def recover(self, job: Job, attempt: Attempt) -> None:
        self.attach(job, Run(attempt.cluster_id, ticket=attempt.ticket))
        job.tickets = (attempt.ticket,) if attempt.ticket else ()
        self._by_copy[attempt.copy_uid] = job
        self._books.charge(job, attempt)

    def stop(self, job: Job, cause: Cause, message: str) -> None:
        """Commits the intent. A withdrawal is the one stop that another may overrule."""
        attempt = job.record.open
        if attempt and attempt.cause in (None, Cause.WITHDRAWN):
            self._save(job, replace(attempt, state=State.STOPPING, cause=cause, message=message))
            self.advance(job)

    def end(self, job: Job, cause: Cause, message: str) -> None:
        """With a result, or once the copy and its pods are known or declared to be gone."""
        assert job.run
        assert job.record.open
        now, finished = self._world.now(), cause in (Cause.SUCCEEDED, Cause.FAILED)
        job.run.times[Milestone.ENDED] = now
        attempt = replace(job.record.open, state=State.ENDED, cause=cause, message=message)
        if cause is Cause.FAILED:
            self.post_mortems.examine_once(job, job.run, attempt, has_failed=True)
        elif cause is Cause.SUCCEEDED:
            attempt = replace(attempt, remains=None)
        record, last_seen = job.with_attempt(attempt), job.run.copy if finished else None
        status = job.kind.status.mirrored(job.status, last_seen, record.failed_pods, now)
        record = replace(
            record,
            failed_pods=job.kind.status.failed_pods(status),
            deletions=record.deletions + (cause is Cause.DELETED),
            failed_starts=record.failed_starts + (cause is Cause.UNSTARTED),
            home=attempt.cluster if self._world.is_tied_down(job) else record.home,
            finished_at=now if finished else None,
        )
        self._world.save(job, record, without_holdup(status))
        if mirror := self._world.federation.mirror_of(attempt.cluster_id):
            mirror.copy_ended(attempt.copy_uid)
        self.abandon(job)
        self._ended(job, attempt)

    def abandon(self, job: Job) -> None:
        """Lets go of all that the job holds for its run. The collector takes what is left."""
        if (run := job.run) is None:
            return
        job.run = None
        job.drop_ticket(run.ticket)
        del self.by_cluster[run.cluster_id][job]
        self.deliveries.release(job)
        self._by_copy.pop(job.record.last.copy_uid if job.record.last else "", None)
        self._forget(job)
        self._books.release_quota(job)
        if mirror := self._world.federation.mirror_of(run.cluster_id):
            self._books.release_room(job, mirror)
            self._collector.review(mirror, job.kind, job.key)
            if run.ticket:
                self._collector.review_ticket(mirror, run.ticket)

    def copy_changed(self, copy: Object, *, gone: bool) -> None:
        job = self._by_copy.get(copy["metadata"]["uid"])
        if job and (run := job.run):
            known = run.copy
            run.see(copy)
            run.gone |= gone
            if gone or run.copy is not known:  # the watch repeats what each reply has told
                self.advance(job)

    def workload_changed(self, copy_uid: str) -> None:
        if job := self._by_copy.get(copy_uid):
            self.advance(job)

    def lose_sight_of(self, job: Job) -> None:
        """What was seen over a connection that has ended is no longer evidence."""
        assert job.run
        self._forget(job)
        job.run = Run(job.run.cluster_id, job.run.times, job.run.ticket)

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
            self.end(job, Cause.SUCCEEDED if result.succeeded else Cause.FAILED, result.message)
            return
        if mirror and run.copy:
            before, attempt = attempt, self._follow(job, attempt, mirror, run.copy)
            self.post_mortems.follow(job, run, before, attempt, run.copy)
        self._books.charge(job, attempt)
        if mirror:
            self._books.keep_room(job, attempt, mirror, is_stuck=job in self.stuck_detector.stuck)
        if mirror and not self._world.restored:
            self.stuck_detector.follow(job, attempt, mirror)
            self.starts.follow(job, run, attempt)
            self._followed(job, attempt)
            self._steps.take_next(job, run, attempt, mirror)

    def review_stuck(self) -> None:
        """After room has come or gone on a worker."""
        for job in self.stuck_detector.stuck:
            attempt = job.record.open
            if attempt and (mirror := self._world.federation.mirror_of(attempt.cluster_id)):
                self._books.keep_room(job, attempt, mirror, is_stuck=True)

    def _look_in(self, mirror: Mirror, job: Job) -> None:
        copy = mirror.copies.get((job.kind, job.key))
        if job.run and copy and self._by_copy.get(copy["metadata"]["uid"]) is job:
            job.run.see(copy)

    def _follow(self, job: Job, attempt: Attempt, mirror: Mirror, copy: Object) -> Attempt:
        assert job.run
        now, record, workload = self._world.now(), job.record, mirror.workload_of(attempt)
        running = job.kind.runs(copy, workload)
        # One that runs is left alone, unless its withdrawal would not fail for that.
        is_spared = attempt.cause is Cause.WITHDRAWN and not job.kind.gating
        if running and (attempt.cause is None or is_spared):
            attempt = replace(attempt, state=State.RUNNING, cause=None, message="")
        elif attempt.state is State.RUNNING:
            attempt = replace(attempt, state=State.SENT)
        if running:
            job.run.times.setdefault(Milestone.ADMITTED, now)
            if job.kind.pods_ready(copy):
                job.run.times.setdefault(Milestone.READY, now)
        if mirror.holder_for(attempt):
            attempt = replace(attempt, charges=as_admitted(self._world, mirror, job, attempt, copy))
        if attempt.state is State.SENT:
            attempt, record = _after_setback(job.kind, attempt, record, workload, copy)
        status = job.status
        if copy is not job.run.mirrored:  # a large group's Workload changes with each pod that ends
            status = job.kind.status.mirrored(status, copy, record.failed_pods, now)
            job.run.mirrored = copy
        if Milestone.READY in job.run.times or not running:
            status = without_holdup(status)
        if attempt != job.record.open or status != job.status:
            self._save(job, attempt, status, record)
        return attempt

    def _save(
        self,
        job: Job,
        attempt: Attempt,
        status: Object | None = None,
        record: JobRecord | None = None,
    ) -> None:
        record = replace(record or job.record, attempts=job.with_attempt(attempt).attempts)
        self._world.save(job, record, job.status if status is None else status)

    def _refused(self, job: Job, mirror: Mirror, error: Problem) -> None:
        mirror.promptness.note(REFUSAL_SECONDS, self._world.now())
        self._world.judge_prediction(job, mirror, admitted=False)
        self.stop(job, Cause.REFUSED, str(error))

    def _forget(self, job: Job) -> None:
        self._steps.forget(job)
        self.stuck_detector.forget(job)
        self.starts.forget(job)


def _after_setback(
    kind: JobKind, attempt: Attempt, record: JobRecord, workload: Object | None, copy: Object
) -> tuple[Attempt, JobRecord]:
    setback = setback_of(attempt, workload, copy) or loss_of_pods(kind, workload, copy)
    if setback is None:
        return attempt, record
    stopping = replace(attempt, state=State.STOPPING, cause=setback.cause, message=setback.message)
    return stopping, replace(
        record,
        active=record.active and setback.cause is not Cause.SUSPENDED,
        direct_only=record.direct_only or setback.is_mismatch,
    )
