"""The hub's state machine. Tell it what happened, call `settle`, and carry out what it emits."""

from collections.abc import Callable, Sequence

from multikueue.admission.queueing.scheduler import Scheduler
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.dispatch.actions import Action, Reply, Request
from multikueue.dispatch.attempts.collector import Collector
from multikueue.dispatch.attempts.deliveries import Deliveries
from multikueue.dispatch.attempts.endings import Endings
from multikueue.dispatch.attempts.lifecycle import Attempts
from multikueue.dispatch.explaining.explain import Explainer
from multikueue.dispatch.jobs.ask import Ask, read_ask
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Attempt, Cause, JobRecord
from multikueue.dispatch.launch.launcher import Launcher
from multikueue.dispatch.placement.books import Books
from multikueue.dispatch.placement.candidates import CandidateCache
from multikueue.dispatch.placement.placer import Placer
from multikueue.dispatch.placement.reservations import Reservations
from multikueue.dispatch.policy import Mode, Policy
from multikueue.dispatch.queueing.families import JobFamilies
from multikueue.dispatch.queueing.rechecks import Rechecks
from multikueue.dispatch.queueing.waiting import WaitingRoom, has_home
from multikueue.dispatch.relocation.departures import Departures
from multikueue.dispatch.relocation.evacuation import rehearse
from multikueue.dispatch.relocation.moves import Moves
from multikueue.dispatch.relocation.recycling import Recycling
from multikueue.dispatch.relocation.restoration import Restoration
from multikueue.dispatch.reports.fleet_reports import FLEET, Evacuation
from multikueue.dispatch.setup import Setup
from multikueue.dispatch.turns import Turns
from multikueue.dispatch.worker_events import WorkerEvents
from multikueue.dispatch.workers.federation import Federation
from multikueue.dispatch.world import World
from multikueue.model import resources
from multikueue.model.kinds.kind import JobKind
from multikueue.model.objects import Key, Object, dig, key_of
from multikueue.model.pods.references import digest_of
from multikueue.model.resources import Resource

_TRIES_AT_A_TIME = 16
_TIMERS_AT_A_TIME = 16
_NO_STATUS: Object = {}  # one for all, since a status is replaced and never edited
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
        books, candidates, self._collector = Books(world), CandidateCache(world), Collector(world)
        scheduler = Scheduler(
            graph,
            nominator=lambda waiting: self._turns.nominate(waiting),
            confirm=lambda waiting, nomination: self._turns.confirm(waiting, nomination),
            claim=lambda waiting, nomination: self._turns.claim(waiting, nomination),
            families=JobFamilies(policy),
        )
        self.backlog = backlog = scheduler.backlog
        self.reservations = reservations = Reservations(world, backlog, candidates, self.jobs_on)
        self.setup = Setup(world, backlog, candidates, reservations)
        self._placer = placer = Placer(world, candidates, books, reservations, self.setup.arrivals)
        self._waiting = waiting = WaitingRoom(world, backlog, candidates, reservations)
        self._endings = endings = Endings(world, waiting, self.job_deleted)
        self._deliveries = deliveries = Deliveries(world, outdated=self.setup.worker_changed)
        self._attempts = attempts = Attempts(
            world, books, self._collector, deliveries, followed=self._followed, ended=self._ended
        )
        self._launcher = launcher = Launcher(
            world, books, waiting, self._collector, attempts, endings, called_off=self._called_off
        )
        self._moves = moves = Moves(world, placer, books, waiting, attempts, launcher, endings)
        self._recycling = Recycling(world, placer, launcher, moves)
        self._departures = Departures(world, attempts, launcher, moves, endings)
        self._turns: Turns = Turns(world, scheduler, placer, books, launcher, reservations)
        self.restoration = Restoration(world, attempts, waiting, self.job_changed)
        self.workers = WorkerEvents(
            world,
            self.setup,
            self._collector,
            attempts,
            launcher,
            self._departures,
            self.restoration,
        )
        self.explainer = Explainer(world, backlog, candidates, launcher.races, reservations.kept)
        self._rechecks = Rechecks(world, self._reconsider)
        waiting.follow_workers()

    # From the hub's own API.

    def configure(
        self, resource: Resource, key: Key, obj: Object | None, cluster_id: str | None = None
    ) -> None:
        """For every object but a job. A MultiKueueCluster comes with its id, if that is known."""
        if resource is resources.CONFIG_MAP:
            self._config_map_changed(key, obj)
        else:
            self._reconfigure(resource, key, obj, cluster_id)

    def _reconfigure(
        self, resource: Resource, key: Key, obj: Object | None, cluster_id: str | None
    ) -> None:
        is_cluster, was_restored = resource is resources.MULTIKUEUE_CLUSTER, self.world.restored
        if is_cluster and obj is None:
            self.workers.lost(key[1], "it was removed")
        moving_queues = set(self.world.moving_queues)
        if not self.setup.apply(resource, key, obj, cluster_id):
            return
        if is_cluster or resource is FLEET:
            self._close_doors()
        if was_restored and not self.world.restored:
            self.restoration.close()
        tests = self._waiting.follow_workers() if is_cluster else []
        if resource in _PRIORITY_CLASSES:
            tests.append(self._waiting.has_old_priority)
        if moving_queues != self.world.moving_queues:
            tests += has_home, _is_placed
        if was_restored != self.world.restored:
            tests += _is_finished, _is_placed
        if tests:
            self._rechecks.begin(*tests)
        if dig(obj, "spec", "stopPolicy") == "HoldAndDrain":
            for job in list(self.world.graph.holders):
                self._reconsider(job)
        for mirror in self.world.federation.mirrors if is_cluster or was_restored else ():
            self._collector.review_all(mirror)
            self._deliveries.review_all(mirror)

    def ask_of(self, kind: JobKind, obj: Object) -> Ask:
        return read_ask(kind, obj, self.world.policy.colocation_profiles)

    def job_changed(
        self,
        kind: JobKind,
        obj: Object,
        record: JobRecord,
        key: Key | None = None,
        ask: Ask | None = None,
    ) -> None:
        """It is new, loaded or edited. Only a user's part of the record may have changed.

        A caller that keeps the job's key anyway can give it, so that there is one copy.
        """
        uid = obj["metadata"]["uid"]
        ask = ask or self.ask_of(kind, obj)
        job = self.world.jobs.get(uid)
        if job is None:
            status = obj.get("status") or _NO_STATUS
            job = self.world.jobs[uid] = Job(kind, key or key_of(obj), uid, ask, record, status)
            if record.open:
                self._waiting.reshape(job)
                self._attempts.recover(job, record.open)
        elif not job.record.open and ask != job.ask:
            self._launcher.call_off(job)  # its copy or tickets were made from the old manifest
        elif ask != job.ask:
            self.world.stir()
        job.ask, job.record = ask, record
        self._reconsider(job)

    def job_deleted(self, uid: str) -> None:
        job = self.world.jobs.pop(uid)
        self._launcher.call_off(job)
        self._waiting.leave(job)
        self._endings.cancel(job)
        if isinstance(queue := self.world.graph.route(job.ask.local_queue), Queue):
            self.world.graph.loops[queue.root].forget(job)
        last = job.record.last
        if last and (mirror := self.world.federation.mirror_of(last.cluster_id)):
            self._collector.review(mirror, job.kind, job.key)

    def jobs_on(self, cluster: str) -> Sequence[Job]:
        worker = self.world.federation.workers.get(cluster)
        return list(self._attempts.by_cluster.get(worker.cluster_id or "", ())) if worker else ()

    def rehearse_loss_of(self, cluster: str) -> Evacuation:
        return rehearse(self.world, self._placer, cluster, self.jobs_on(cluster))

    # From the workers. All else that they tell goes to `workers`.

    def replied(self, request: Request, reply: Reply) -> None:
        self.world.deliver(request, reply)

    # From the clock.

    def settle(self) -> float | None:
        """Does a bounded amount of work. Returns when to call again, even if nothing happens."""
        world, now = self.world, self.world.now()
        self.keep_up()
        if self._rechecks.is_under_way:
            return now  # no job may have a turn that the change gives to another
        self._turns.notice_room()
        if world.has_news:
            world.has_news = False
            self._departures.review()
            self._moves.to_free_room()
        is_done = self._turns.take(_TRIES_AT_A_TIME, now)
        return world.timers.next_due() if is_done and not world.has_news else now

    def keep_up(self) -> bool:
        """The part of `settle` that places no job. Returns whether there is more of it to do."""
        self._rechecks.go_on()
        is_behind = self.world.timers.fire(self.world.now(), most=_TIMERS_AT_A_TIME)
        return is_behind or self._rechecks.is_under_way

    def _config_map_changed(self, key: Key, obj: Object | None) -> None:
        self.world.config_maps.pop(key, None)
        if obj:
            self.world.config_maps[key] = digest_of(obj)
        for mirror in self.world.federation.mirrors:
            self._deliveries.review(mirror, key)

    def _close_doors(self) -> None:
        """Takes back what was about to start where no new work may."""
        for worker in self.world.federation.workers.values():
            if worker.live and (self.world.paused or worker.mode is not Mode.OPEN):
                self._launcher.take_back_from(worker.live)

    def _reconsider(self, job: Job) -> None:
        if job.record.finished_at is not None:
            self._endings.finished(job)
            return
        self._waiting.enter(job)
        if job.is_placed and not job.wants_to_run:
            self._launcher.stop(
                job, Cause.SUSPENDED, job.ask.handling.lack or "it was suspended on the hub"
            )
        elif job.is_placed and self.world.is_queue_drained(job):
            self._launcher.stop(job, Cause.DRAINED, "its queue's stopPolicy is HoldAndDrain")
        else:
            self._attempts.advance(job)

    def _followed(self, job: Job, attempt: Attempt) -> None:
        self._moves.followed(job, attempt)
        self._recycling.follow(job, attempt)

    def _ended(self, job: Job, attempt: Attempt) -> None:
        self._recycling.forget(job)
        self._moves.after(job, attempt)

    def _called_off(self, job: Job) -> None:
        self._recycling.forget(job)
        self._moves.cancel(job)


def _is_placed(job: Job) -> bool:
    return job.is_placed


def _is_finished(job: Job) -> bool:
    return job.record.finished_at is not None
