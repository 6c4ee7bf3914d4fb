"""A model of a MultiKueue v0.19.2 manager, with the hub's own manifests and admission engine.

It reserves global quota with no knowledge of the workers. It then puts the job in line on some of
them, and the first to admit it runs it. Where the real one is slower or more wasteful, this errs
in its favour: it takes no time, and the workers answer in turn, so that no two preempt for one job.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.nomination import Nomination, nominate
from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.queueing.scheduler import Scheduler
from multikueue.admission.quota.queues import Flavor, Queue
from multikueue.admission.reasons import Barred
from multikueue.dispatch.jobs.ask import Ask, Constraints, constraints_of
from multikueue.model.hardware.accelerators import accelerator_of, satisfies, wants_accelerator
from multikueue.model.pods.pod_sets import PodSet
from multikueue.sim.planner.dispatchers.base import Baseline, Choices, Stage
from multikueue.sim.planner.dispatchers.hub import connected_dispatcher
from multikueue.sim.planner.ledger import Task
from multikueue.sim.planner.worker import Entry
from multikueue.sim.timeline import Alarm, Process

_ROUND_SECONDS = 300
_WORKERS_IN_A_ROUND = 3


@dataclass(slots=True, eq=False)
class _Workload:
    task: Task
    shape: Shape
    choices: Choices
    clusters: list[str]
    """Its queue's, in order, whether they could run it or not."""
    queued_at: float
    remotes: list[Entry] = field(default_factory=list)
    """A new list for each reservation of quota."""
    is_admitted: bool = False
    is_preempted: bool = False


class Manager(Baseline):
    def __init__(self, stage: Stage, *, incremental: bool) -> None:
        super().__init__(stage)
        world = connected_dispatcher(
            stage, emit=lambda _: None
        ).world  # only as a reader of set-ups
        self._graph, self._federation = world.graph, world.federation
        self._incremental = incremental
        self._scheduler = Scheduler(self._graph, nominator=self._nominate)
        self._alarm = Alarm(Process(stage.timeline), self._settle)
        self._workloads: dict[Task, _Workload] = {}

    def accept(self, task: Task, ask: Ask, choices: Choices) -> None:
        queue = self._graph.route(ask.local_queue)
        priority = self._graph.priorities.resolve(ask.constraints.workload_class)
        if not isinstance(queue, Queue) or isinstance(priority, Barred):
            return
        places = self._federation.clusters_of(queue)
        clusters = sorted(places, key=places.__getitem__)
        if any(worker.name in places for worker in choices):
            shape = Shape(ask.local_queue, priority.value, ask.pod_sets, ask.constraints)
            self._workloads[task] = _Workload(task, shape, choices, clusters, task.submitted)
            self._enqueue(self._workloads[task])

    def admitted(self, entry: Entry) -> None:
        workload = self._workloads[entry.task]
        for other in workload.remotes:
            if other is not entry:
                other.worker.withdraw(other)
        workload.remotes, workload.is_admitted = [entry], True
        self._graph.mark_admitted(workload)
        entry.worker.start(entry)

    def released(self, entry: Entry) -> None:
        workload = self._workloads[entry.task]
        if entry.task.is_finished:
            self._graph.release(self._workloads.pop(entry.task))
            self._alarm.set(self.stage.timeline.now)
        elif not workload.is_admitted:
            entry.worker.enqueue(entry)  # it was still waiting for nodes there
        else:
            if not workload.is_preempted:  # a worker's eviction fails the admission check
                workload.queued_at = self.stage.timeline.now
            self._enqueue(workload)

    def _enqueue(self, workload: _Workload) -> None:
        workload.remotes, workload.is_admitted, workload.is_preempted = [], False, False
        self._graph.release(workload)
        self._scheduler.backlog.add(workload, workload.shape, workload.queued_at)
        self._alarm.set(self.stage.timeline.now)

    def _nominate(self, waiting: Waiting) -> Nomination:
        constraints = constraints_of(waiting.shape)
        veto = partial(self._veto, constraints) if constraints.accelerators else None
        return nominate(self._graph, waiting.shape, queued_at=waiting.queued_at, veto=veto)

    def _veto(
        self, constraints: Constraints, _: PodSet, amounts: Mapping[str, int], flavor: Flavor
    ) -> str | None:
        model = accelerator_of(flavor.labels, self.stage.setup.policy.accelerators)
        suits = any(satisfies(model, wanted) for wanted in constraints.accelerators)
        return f"it is {model}" if model and wants_accelerator(amounts) and not suits else None

    def _settle(self) -> None:
        while self._scheduler.has_work():
            for decision in self._scheduler.cycle(self.stage.timeline.now):
                if isinstance(decision, Reserved):
                    workload: _Workload = decision.waiting.key
                    self._send(workload, workload.remotes, workload.clusters)
                elif isinstance(decision, Preempting):
                    for victim in decision.evict:
                        self._preempt(victim.holder.key)

    def _send(self, workload: _Workload, remotes: list[Entry], clusters: list[str]) -> None:
        """Workers from earlier rounds keep the job in line."""
        if workload.remotes is not remotes:
            return
        timeline, step = self.stage.timeline, _WORKERS_IN_A_ROUND if self._incremental else None
        for worker in filter(None, map(self.stage.workers.get, clusters[:step])):
            if worker in workload.choices and not workload.is_admitted:
                remotes.append(
                    Entry(workload.task, worker, self, workload.choices[worker], timeline.now)
                )
                worker.enqueue(remotes[-1])
                worker.settle()
        if step and clusters[step:]:
            timeline.after(_ROUND_SECONDS, partial(self._send, workload, remotes, clusters[step:]))

    def _preempt(self, workload: _Workload) -> None:
        if workload.is_admitted:
            workload.is_preempted = True
            [entry] = workload.remotes
            entry.worker.evict(entry)
            return
        for entry in workload.remotes:
            entry.worker.withdraw(entry)
        self._enqueue(workload)
