"""Two baselines with no quota at the front: one line for all, and a cluster for each team."""

from collections import Counter, deque
from collections.abc import Iterator

from multikueue.admission.fitting.nomination import nominate
from multikueue.dispatch.jobs.ask import Ask
from multikueue.model.hardware.accelerators import wants_accelerator
from multikueue.sim.planner.dispatchers.base import Baseline, Choices, Stage, ask_of
from multikueue.sim.planner.ledger import Task
from multikueue.sim.planner.worker import Entry, Worker
from multikueue.sim.timeline import Alarm, Process


class FirstComeFirstServed(Baseline):
    """No job passes the first in line, which takes the cluster that it fills best."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._line: deque[tuple[Task, Choices]] = deque()
        self._alarm = Alarm(Process(stage.timeline), self._serve)

    def accept(self, task: Task, ask: Ask, choices: Choices) -> None:
        self._line.append((task, choices))
        self._alarm.set(self.stage.timeline.now)

    def released(self, entry: Entry) -> None:
        if not entry.task.is_finished:  # a worker may prefer preemption to a later flavor
            self._line.appendleft((entry.task, self.choices_for(ask_of(entry.task))))
        self._alarm.set(self.stage.timeline.now)

    def _serve(self) -> None:
        while self._line:
            task, choices = self._line[0]
            fits = dict(_with_room(choices))
            if not fits:
                return
            self._line.popleft()
            worker = min(fits, key=fits.__getitem__)
            worker.enqueue(Entry(task, worker, self, choices[worker], task.submitted))
            worker.settle()


def _with_room(choices: Choices) -> Iterator[tuple[Worker, tuple[bool, int]]]:
    """Each with whether it must provision nodes, and the accelerators that it has free."""
    for worker, shape in choices.items():
        graph = worker.graph
        found = nominate(graph, shape, veto=worker.veto_for(shape), preempt=False).assignment
        if found.fits:
            queue = graph.queues[graph.catalog.local_queues[shape.local_queue].cluster_queue]
            pairs = (pair for pair, x in found.usage.items() if wants_accelerator({pair[1]: x}))
            free = sum(queue.account(pair).available() for pair in pairs)
            yield worker, (bool(queue.checks_for([flavor for flavor, _ in found.usage])), free)


class StaticSplit(Baseline):
    """Each team submits to its own cluster, and to the largest other only what that cannot hold."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage)
        self._homes = _homes(stage)

    def accept(self, task: Task, ask: Ask, choices: Choices) -> None:
        worker = self._homes[task.job.team]
        if worker not in choices:
            worker = max(choices, key=lambda each: each.setup.accelerators)
        worker.enqueue(Entry(task, worker, self, choices[worker], task.submitted))

    def released(self, entry: Entry) -> None:
        if not entry.task.is_finished:
            entry.worker.enqueue(entry)


def _homes(stage: Stage) -> dict[str, Worker]:
    """Chosen with hindsight: the busiest team first, each to the cluster left least loaded."""
    demand, given = Counter[str](), dict.fromkeys(stage.workers.values(), 0)
    for task in stage.ledger.tasks:
        demand[task.job.team] += round(task.job.size * task.work)
    homes = {}
    for team, work in demand.most_common():
        loads = {w: (has + work) / (w.setup.accelerators or 1e-9) for w, has in given.items()}
        homes[team] = min(loads, key=loads.__getitem__)
        given[homes[team]] += work
    return homes
