"""What every dispatcher is given, and what the baselines share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from multikueue.admission.assignment import Shape
from multikueue.admission.fitting.feasibility import why_never
from multikueue.admission.reasons import Barred
from multikueue.dispatch.jobs.ask import Ask, read_ask
from multikueue.dispatch.placement.flavors import why_no_node
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.sim.planner.ledger import Ledger, Task
from multikueue.sim.planner.setup import Setup
from multikueue.sim.planner.traces.trace import manifest_of
from multikueue.sim.planner.worker import Listener, Worker
from multikueue.sim.timeline import Timeline


@dataclass(frozen=True)
class Stage:
    timeline: Timeline
    ledger: Ledger
    setup: Setup
    workers: dict[str, Worker]


class Front(ABC):
    """Where jobs are submitted."""

    @abstractmethod
    def submit(self, task: Task) -> None: ...

    @abstractmethod
    def why_unfinished(self, task: Task) -> str: ...


Choices = dict[Worker, Shape]
"""The workers that could ever run a job, each with the job in that worker's own terms."""


class Baseline(Front, Listener):
    """Each is spared the jobs that no worker could run, which would block it for ever."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage
        self._choices: dict[Ask, Choices] = {}

    def submit(self, task: Task) -> None:
        ask = ask_of(task)
        if choices := self.choices_for(ask):
            self.accept(task, ask, choices)

    @abstractmethod
    def accept(self, task: Task, ask: Ask, choices: Choices) -> None: ...

    def why_unfinished(self, task: Task) -> str:
        is_possible = self.choices_for(ask_of(task))
        return "it never got its turn" if is_possible else "no cluster could ever run it"

    def choices_for(self, ask: Ask) -> Choices:
        if ask not in self._choices:
            names, workers = ask.constraints.clusters, self.stage.workers.values()
            shapes = ((w, _shape_on(w, ask)) for w in workers if not names or w.name in names)
            self._choices[ask] = {worker: shape for worker, shape in shapes if shape}
        return self._choices[ask]


def ask_of(task: Task) -> Ask:
    return read_ask(BATCH_JOB, manifest_of(task.job, task.name))


def _shape_on(worker: Worker, ask: Ask) -> Shape | None:
    graph, settings, (team, queue) = worker.graph, worker.settings, ask.local_queue
    named = ask.constraints.workload_class
    priority = graph.priorities.resolve(named and settings.priority_class_names.get(named, named))
    if isinstance(priority, Barred) or any(why_no_node(each, graph) for each in ask.pod_sets):
        return None
    local_queue = team, settings.queue_names.get(queue, queue)
    shape = Shape(local_queue, priority.value, ask.pod_sets, ask.constraints)
    return None if why_never(graph, shape, veto=worker.veto_for(shape)) else shape
