"""A worker cluster, cut down to the real admission engine and a clock. It has no nodes or pods."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from multikueue.admission.assignment import Assignment, Shape
from multikueue.admission.fitting.needs import Veto
from multikueue.admission.fitting.nomination import Nomination, nominate
from multikueue.admission.queueing.decisions import Preempting, Reserved
from multikueue.admission.queueing.groups import Waiting
from multikueue.admission.queueing.scheduler import Scheduler
from multikueue.admission.quota.queues import Flavor
from multikueue.dispatch.jobs.ask import Constraints
from multikueue.dispatch.placement.flavors import hardware_of, why_unwanted
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.model.pods.pod_sets import PodSet
from multikueue.sim.planner.ledger import Ledger, Site, Stint, Task
from multikueue.sim.planner.setup import Setup, WorkerSetup, graph_of
from multikueue.sim.timeline import Alarm, Process, Timeline


class Listener:
    """Whoever put a job in a worker's line. Each call may act on the worker in turn."""

    def reserved(self, entry: "Entry") -> None:
        """It holds quota, and waits for nodes to be provisioned."""

    def declined(self, entry: "Entry") -> None:
        """It was tried, and stays in line."""

    def admitted(self, entry: "Entry") -> None:
        entry.worker.start(entry)

    def stopping(self, entry: "Entry") -> None:
        """It is evicted, and holds its quota until its pods are gone."""

    def released(self, entry: "Entry") -> None:
        """Its task is finished, or it was evicted. It is no longer in line."""


@dataclass(slots=True, eq=False)
class Entry:
    """A job's place on one worker: what a Workload is."""

    task: Task
    worker: "Worker"
    listener: Listener
    shape: Shape
    queued_at: float
    assignment: Assignment | None = None
    stint: Stint | None = None


class Worker:
    def __init__(self, timeline: Timeline, ledger: Ledger, setup: Setup, own: WorkerSetup) -> None:
        self.name = own.name
        self.setup = own
        self.settings = setup.settings(own.name)
        self.graph = graph_of(own.objects, fair_sharing=own.fair_sharing)
        self._timeline = timeline
        self._ledger = ledger
        self._scheduler = Scheduler(self.graph, nominator=self._nominate)
        self._alarm = Alarm(Process(timeline), self.settle)
        self._hardware = {
            name: hardware_of(flavor, self.settings, setup.policy)
            for name, flavor in self.graph.catalog.flavors.items()
        }

    def enqueue(self, entry: Entry) -> None:
        self._scheduler.backlog.add(entry, entry.shape, entry.queued_at)
        self._alarm.set(self._timeline.now)

    def withdraw(self, entry: Entry) -> None:
        """For one that does not run."""
        entry.assignment = entry.stint = None
        self._scheduler.backlog.remove(entry)
        self.graph.release(entry)
        self._alarm.set(self._timeline.now)

    def start(self, entry: Entry) -> None:
        stint = entry.stint = self._ledger.begin(entry.task, self._site(entry), self._timeline.now)
        self._timeline.at(stint.end, partial(self._finish, entry, stint))

    def evict(self, entry: Entry) -> None:
        if entry.stint is None:
            self._release(entry)
        elif not entry.stint.is_interrupted:
            self._ledger.interrupt(entry.stint, self._timeline.now)
            self._timeline.at(entry.stint.end, partial(self._release, entry))
            self.graph.mark_evicted(entry)
            entry.listener.stopping(entry)

    def settle(self) -> None:
        """Decides all that can be decided now. It also happens by itself."""
        while self._scheduler.has_work():
            for decision in self._scheduler.cycle(self._timeline.now):
                entry: Entry = decision.waiting.key
                if isinstance(decision, Reserved):
                    self._reserved(entry, decision.nomination.assignment)
                elif isinstance(decision, Preempting):
                    for victim in decision.evict:
                        self.evict(victim.holder.key)
                else:
                    entry.listener.declined(entry)

    def veto_for(self, shape: Shape) -> Veto | None:
        """A baseline's job keeps its constraints in its shape, as a node selector would."""
        return partial(self._veto, shape.extra) if isinstance(shape.extra, Constraints) else None

    def _veto(
        self, constraints: Constraints, pod_set: PodSet, amounts: Mapping[str, int], flavor: Flavor
    ) -> str | None:
        return why_unwanted(constraints, pod_set, amounts, self._hardware[flavor.name])

    def _nominate(self, waiting: Waiting) -> Nomination:
        veto = self.veto_for(waiting.shape)
        return nominate(self.graph, waiting.shape, queued_at=waiting.queued_at, veto=veto)

    def _reserved(self, entry: Entry, assignment: Assignment) -> None:
        if entry not in self.graph.holders:
            return  # a listener withdrew it earlier in this cycle
        entry.assignment = assignment
        if self._site(entry).is_provisioned:
            seconds = self._ledger.assumptions.provisioning
            self._timeline.after(seconds, partial(self._admit, entry, assignment))
            entry.listener.reserved(entry)
        else:
            self._admit(entry, assignment)

    def _admit(self, entry: Entry, assignment: Assignment) -> None:
        if entry.assignment is assignment:
            self.graph.mark_admitted(entry)
            entry.listener.admitted(entry)

    def _site(self, entry: Entry) -> Site:
        holder = self.graph.holders[entry]
        devices = (f for (f, name), x in holder.usage.items() if wants_accelerator({name: x}))
        prices = (cost[1] for flavor in devices if (cost := self._hardware[flavor].cost))
        checks = self.graph.queues[holder.queue].checks_for([f for f, _ in holder.usage])
        return Site(self.name, max(prices, default=0), bool(checks))

    def _finish(self, entry: Entry, stint: Stint) -> None:
        if not stint.is_interrupted:
            self._ledger.finish(entry.task, self._timeline.now)
            self._release(entry)

    def _release(self, entry: Entry) -> None:
        self.withdraw(entry)
        entry.listener.released(entry)
