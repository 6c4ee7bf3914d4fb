"""The hub's state machine. Tell it what happened, call `settle`, and carry out what it emits."""

from collections.abc import Callable, Sequence

from multikueue.admission.decisions import Failed, Preempting
from multikueue.admission.graph import CONFIGURATION, QuotaGraph
from multikueue.admission.lines import Waiting
from multikueue.admission.nomination import Nomination
from multikueue.admission.scheduler import Scheduler
from multikueue.dispatch.actions import Action, Reply, Request
from multikueue.dispatch.attempts import Attempts
from multikueue.dispatch.books import Books
from multikueue.dispatch.collector import Collector
from multikueue.dispatch.endings import Endings
from multikueue.dispatch.federation import Federation
from multikueue.dispatch.jobs import Job, read_ask
from multikueue.dispatch.placement import Placer
from multikueue.dispatch.policy import Policy
from multikueue.dispatch.records import Cause, JobRecord
from multikueue.dispatch.setup import Setup
from multikueue.dispatch.waiting import WaitingRoom
from multikueue.dispatch.world import World
from multikueue.model import resources
from multikueue.model.errors import Problem
from multikueue.model.kinds import JobKind
from multikueue.model.kinds_table import KINDS
from multikueue.model.objects import Key, Object, key_of
from multikueue.model.resources import Resource

_CYCLES_AT_A_TIME = 16
_PRIORITY_CLASSES = (resources.WORKLOAD_PRIORITY_CLASS, resources.PRIORITY_CLASS)


class Dispatcher:
    def __init__(
        self,
        hub_id: str,
        policy: Policy,
        *,
        now: Callable[[], float],
        emit: Callable[[Action], None],
        preferred: Sequence[str] = (),
    ) -> None:
        graph = QuotaGraph(fair_sharing=policy.fair_sharing)
        self.world = world = World(hub_id, policy, now, emit, graph, Federation(preferred))
        self._scheduler = Scheduler(graph, nominator=self._nominate, confirm=self._confirm)
        self.backlog = self._scheduler.backlog
        self.setup = Setup(world, self.backlog)
        self._placer = Placer(world)
        self._books = Books(world)
        self._collector = Collector(world)
        self._waiting = WaitingRoom(world, self.backlog)
        self._endings = Endings(world, self._waiting, self.job_deleted)
        self._attempts = Attempts(
            world, self._placer, self._books, self._waiting, self._collector, self._endings
        )

    # From the hub's own API.

    def configure(
        self, resource: Resource, key: Key, obj: Object | None, cluster_id: str | None = None
    ) -> None:
        """For every object but a job. A MultiKueueCluster comes with its id, if that is known."""
        if resource is resources.MULTIKUEUE_CLUSTER and obj is None:
            self.worker_lost(key[1], "it was removed")
        if not self.setup.apply(resource, key, obj, cluster_id):
            return
        self._attempts.patience.has_news = True
        if resource in _PRIORITY_CLASSES:
            for job in list(self.world.jobs.values()):
                self._reconsider(job)

    def job_changed(self, kind: JobKind, obj: Object, record: JobRecord) -> None:
        """It is new, loaded or edited. Only a user's part of the record may have changed."""
        uid, ask = obj["metadata"]["uid"], read_ask(kind, obj)
        job = self.world.jobs.get(uid)
        if job is None:
            status = obj.get("status") or {}
            job = self.world.jobs[uid] = Job(kind, key_of(obj), uid, ask, record, status)
            if record.open:
                self._waiting.reshape(job)
                self._attempts.recover(job, record.open)
        elif job.run and not job.record.open and ask != job.ask:
            self._attempts.abandon(job)  # its copy was made from the old manifest
        job.ask, job.record = ask, record
        self._reconsider(job)

    def job_deleted(self, uid: str) -> None:
        job = self.world.jobs.pop(uid)
        self._attempts.abandon(job)
        self._waiting.leave(job)
        self._endings.cancel(job)
        last = job.record.last
        if last and (mirror := self.world.federation.mirror_of(last.cluster_id)):
            self._collector.review(mirror, job.kind, job.key)

    def jobs_on(self, cluster: str) -> int:
        worker = self.world.federation.workers.get(cluster)
        return len(self._attempts.by_cluster.get(worker.cluster_id or "", ())) if worker else 0

    # From a worker's connection, in this order.

    def worker_found(self, name: str, cluster_id: str) -> None:
        """Raises a Problem to refuse the connection."""
        if name not in self.world.federation.workers:
            raise Problem("it was removed")
        self.setup.identify(name, cluster_id)

    def worker_changed(self, name: str, resource: Resource, key: Key, obj: Object | None) -> None:
        worker = self.world.federation.workers.get(name)
        if worker is None or (mirror := worker.mirror) is None:
            return
        if resource in CONFIGURATION:
            if mirror.graph.apply(resource, key, obj) and worker.live:
                self._fleet_changed(name)
        elif resource is resources.WORKLOAD:
            if copy_uid := mirror.apply_workload(key, obj):
                self._attempts.workload_changed(copy_uid)
        elif (copy := mirror.apply_copy(KINDS[resource], key, obj)) and worker.live:
            self._attempts.copy_changed(copy, gone=obj is None)
            self._collector.review(mirror, KINDS[resource], key)

    def worker_synced(self, name: str) -> None:
        worker = self.world.federation.workers.get(name)
        if worker is None or (mirror := worker.mirror) is None:
            return
        worker.trouble = None
        self._attempts.worker_synced(mirror)
        for kind, key in list(mirror.copies):
            self._collector.review(mirror, kind, key)
        self._fleet_changed(name)

    def replied(self, request: Request, reply: Reply) -> None:
        self.world.deliver(request, reply)

    def worker_lost(self, name: str, trouble: str) -> None:
        worker = self.world.federation.workers.get(name)
        if worker is None or (worker.mirror is None and worker.trouble == trouble):
            return
        worker.mirror, worker.trouble = None, trouble
        self.world.forget_requests(name)
        if worker.cluster_id:
            self._attempts.worker_lost(worker.cluster_id)
        self._fleet_changed(name)

    # From the clock.

    def settle(self) -> float | None:
        """Does a bounded amount of work. Returns when to call again, even if nothing happens."""
        now = self.world.now()
        self.world.timers.fire(now)
        self._notice_room()
        if self._attempts.patience.has_news:
            self._attempts.move_stuck()
        for _ in range(_CYCLES_AT_A_TIME):
            if not self._scheduler.has_work():
                return self.world.timers.next_due()
            self._cycle(now)
            self._notice_room()
        return now

    def _cycle(self, now: float) -> None:
        for decision in self._scheduler.cycle(now):
            job: Job = decision.waiting.key
            if isinstance(decision, Failed):
                self._books.drop_claim(job)
            elif isinstance(decision, Preempting):
                self._books.claim(job, decision.nomination.payload)
                for victim in decision.evict:
                    why = f"preempted by {'/'.join(job.key)} ({victim.reason})"
                    self._attempts.stop(victim.holder.key, Cause.PREEMPTED, why)

    def _nominate(self, waiting: Waiting) -> Nomination:
        return self._placer.nominate(waiting.key, waiting.shape)

    def _confirm(self, waiting: Waiting, nomination: Nomination) -> bool:
        if has_room := self._books.has_room(waiting.key, nomination.payload):
            self._attempts.begin(waiting.key, nomination.payload)
        return has_room

    def _notice_room(self) -> None:
        for job in self._books.claimants:
            if job.run is None and job not in self.backlog:
                self._books.drop_claim(job)
        for worker in self.world.federation.workers.values():
            if (mirror := worker.live) and mirror.has_more_room:
                mirror.has_more_room = False
                self._attempts.patience.has_news = True
                for queue in self._placer.awaiting_room.pop(worker.name, ()):
                    self.backlog.wake_queue(queue, hopeless=False)

    def _fleet_changed(self, name: str) -> None:
        self.setup.worker_changed(name)
        self._attempts.patience.has_news = True

    def _reconsider(self, job: Job) -> None:
        if job.record.finished_at is not None:
            self._endings.finished(job)
            return
        self._waiting.enter(job)
        if job.run and not job.wants_to_run:
            self._attempts.stop(job, Cause.SUSPENDED, "it was suspended on the hub")
        else:
            self._attempts.advance(job)
