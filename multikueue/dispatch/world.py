"""What the parts of the dispatcher share: the clock, the books, and the way out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.reasons import Barred
from multikueue.dispatch.actions import Action, Reply, Request, Save
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Cause, JobRecord
from multikueue.dispatch.observations import Observation, PredictionTested
from multikueue.dispatch.policy import Policy
from multikueue.dispatch.workers.federation import Federation
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.kinds.table import Kinds, kinds_with
from multikueue.model.objects import Key, Object, dig
from multikueue.model.timers import Timers


@dataclass
class World:
    hub_id: str
    policy: Policy
    now: Callable[[], float]
    emit: Callable[[Action], None]
    graph: QuotaGraph
    """The global cohort graph. Its holders' keys are `Job`s."""
    federation: Federation
    observe: Callable[[Observation], None] = lambda _: None
    jobs: dict[str, Job] = field(default_factory=dict)
    """By UID."""
    by_copy: dict[str, Job] = field(default_factory=dict)
    """Those with an open attempt, by the UID of its copy."""
    config_maps: dict[Key, str] = field(default_factory=dict)
    """The digests of the hub's own."""
    timers: Timers = field(default_factory=Timers)
    paused: bool = False
    """No job is placed or moved."""
    restored: bool = False
    """Paused, and nothing is changed on any worker or deleted on the hub."""
    out_of_space: bool = False
    """No job is placed, since the store could not hold its result."""
    has_news: bool = False
    """Whether a job that is placed already might now have a better place."""
    delays: list[float] = field(default_factory=list)
    """The spill-over delays of all workers and kinds of capacity, in order."""
    moving_queues: set[str] = field(default_factory=set)
    """The ClusterQueues that are marked `Move`."""
    among_natives: dict[Job, str] = field(default_factory=dict)
    """The jobs that are in line among a worker's natives, each with its queue."""
    _awaited: dict[str, dict[Request, Callable[[Reply], None]]] = field(default_factory=dict)

    @cached_property
    def kinds(self) -> Kinds:
        return kinds_with(self.policy.kinds)

    def stir(self) -> None:
        self.has_news = True

    def judge_prediction(self, job: Job, mirror: Mirror, *, admitted: bool) -> None:
        """The worker has admitted the job, or has refused it or left it stuck."""
        if mirror.promptness.is_starting(job):
            self.observe(PredictionTested(mirror.name, admitted))
            mirror.ceased_starting(job, self.now(), admitted=admitted)

    def tickets_left(self) -> int:
        pending = sum(len(mirror.requests) for mirror in self.federation.mirrors)
        return self.policy.races.pending_requests - pending

    def may_queue_among_natives(self, job: Job, queue: str) -> bool:
        others = sum(
            each == queue for other, each in self.among_natives.items() if other is not job
        )
        return others < self.policy.races.jobs_per_queue

    def priority_of(self, job: Job) -> int | Barred:
        return self.class_priority_of(job) if job.record.priority is None else job.record.priority

    def class_priority_of(self, job: Job) -> int | Barred:
        its = job.ask.constraints
        found = self.graph.priorities.resolve(its.workload_class, its.pod_classes)
        return found if isinstance(found, Barred) else found.value

    def may_move(self, job: Job) -> bool:
        """Whether it, or else its ClusterQueue, is marked `Move`."""
        if job.ask.handling.on_cluster_lost:
            return job.ask.handling.on_cluster_lost == "Move"
        local = self.graph.catalog.local_queues.get(job.ask.local_queue)
        return local is not None and local.cluster_queue in self.moving_queues

    def is_queue_drained(self, job: Job) -> bool:
        """For a job that has its global charge."""
        local = self.graph.catalog.local_queues.get(job.ask.local_queue)
        queue = self.graph.queues[self.graph.holders[job].queue]
        return "HoldAndDrain" in (queue.spec.stop_policy, local and local.stop_policy)

    def is_tied_down(self, job: Job) -> bool:
        """Once it has run, its volumes and its completed work are on that cluster."""
        run, attempt = job.run, job.record.open
        if run is None or attempt is None or (copy := run.copy) is None or self.may_move(job):
            return False
        if run.is_unstarted or attempt.cause is Cause.UNSTARTED or not attempt.has_run(copy):
            return False
        has_results = dig(copy, "status", "succeeded") or job.kind.reclaimable_pods(copy)
        return job.ask.handling.has_volumes or bool(has_results)

    def save(self, job: Job, record: JobRecord, status: Object) -> None:
        if (record, status) != (job.record, job.status):
            job.record, job.status = record, status
            self.emit(Save(job.kind, job.key, record, status))

    def send(self, request: Request, on_reply: Callable[[Reply], None]) -> None:
        self._awaited.setdefault(request.cluster, {})[request] = on_reply
        self.emit(request)

    def deliver(self, request: Request, reply: Reply) -> None:
        if on_reply := self._awaited.get(request.cluster, {}).pop(request, None):
            on_reply(reply)

    def forget_requests(self, cluster: str) -> None:
        self._awaited.pop(cluster, None)
