"""One trace, over one set-up, under one dispatcher."""

from collections.abc import Callable
from functools import partial

from multikueue.admission.reasons import Barred
from multikueue.model.errors import Problem
from multikueue.sim.planner.dispatchers.base import Front, Stage
from multikueue.sim.planner.dispatchers.hub import Hub
from multikueue.sim.planner.dispatchers.manager import Manager
from multikueue.sim.planner.dispatchers.simple import FirstComeFirstServed, StaticSplit
from multikueue.sim.planner.ledger import Assumptions, Ledger, Task
from multikueue.sim.planner.report import Outcome, outcome_of
from multikueue.sim.planner.setup import Setup, graph_of
from multikueue.sim.planner.traces.trace import Trace
from multikueue.sim.planner.worker import Worker
from multikueue.sim.timeline import EPOCH, Dice, Timeline

HUB = "hub"
DISPATCHERS: dict[str, Callable[[Stage], Front]] = {
    HUB: Hub,
    "fcfs": FirstComeFirstServed,
    "static": StaticSplit,
    "all-at-once": partial(Manager, incremental=False),
    "incremental": partial(Manager, incremental=True),
}

_DAY = 24 * 3600
_DECADE = 3650 * _DAY


def check_trace(trace: Trace, setup: Setup) -> None:
    """A name that the hub lacks is a mistake. A job that is too large is a finding."""
    if not trace.jobs:
        raise Problem("; ".join([f"{trace.source} has no jobs to replay", *trace.notes]))
    queues, priorities = dict.fromkeys(setup.local_queues), graph_of(setup.hub).priorities
    start = min(job.at for job in trace.jobs)
    for job in trace.jobs:
        if job.at - start + job.duration > _DECADE:
            raise Problem(
                f"{job.place}: it ends over ten years into the trace; times are in seconds"
            )
        if (job.team, job.queue) not in queues:
            known = ", ".join(map("/".join, list(queues)[:20]))
            lack = f"{setup.name} has no LocalQueue {job.team}/{job.queue}"
            raise Problem(f"{job.place}: {lack}; it has {known}")
        if isinstance(missing := priorities.resolve(job.priority_class), Barred):
            raise Problem(f"{job.place}: {missing.message} in {setup.name}")


def replay(
    trace: Trace,
    setup: Setup,
    dispatcher: str,
    assumptions: Assumptions,
    progress: Callable[[int], None] = lambda _: None,
) -> Outcome:
    """`progress` is told how many jobs have finished."""
    stage, front = play(trace, setup, dispatcher, assumptions, progress)
    return outcome_of(stage.ledger, setup, front.why_unfinished)


def play(
    trace: Trace,
    setup: Setup,
    dispatcher: str,
    assumptions: Assumptions,
    progress: Callable[[int], None] = lambda _: None,
) -> tuple[Stage, Front]:
    """Until every job has finished, or none has for longer than any could take."""
    timeline, jobs = Timeline(Dice(0)), sorted(trace.jobs, key=lambda job: job.at)
    tasks = [Task(f"job-{n}", job, EPOCH + (job.at - jobs[0].at)) for n, job in enumerate(jobs)]
    ledger = Ledger(tasks, assumptions)
    workers = {each.name: Worker(timeline, ledger, setup, each) for each in setup.workers}
    stage = Stage(timeline, ledger, setup, workers)
    front = DISPATCHERS[dispatcher](stage)
    for task in tasks:
        timeline.at(task.submitted, partial(front.submit, task))
    patience, told = _patience(stage), 0
    while ledger.finished < len(tasks):
        if not timeline.step(max(tasks[-1].submitted, ledger.last_finish) + patience):
            break
        if ledger.finished > told:
            progress(told := ledger.finished)
    return stage, front


def _patience(stage: Stage) -> float:
    delays = [rule.after for rule in stage.setup.policy.capacity]
    delays += (worker.settings.spill_over_delay for worker in stage.workers.values())
    overheads = sum(filter(None, stage.ledger.assumptions))
    longest = max(task.work for task in stage.ledger.tasks)
    return 2 * (longest + overheads) + max(delays, default=0) + _DAY
