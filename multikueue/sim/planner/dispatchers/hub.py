"""The hub's real dispatcher. Its commits, requests and watches take no time, and never fail."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from multikueue.admission.quota.graph import CONFIGURATION
from multikueue.dispatch.actions import Action, Creation, Request
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.model.durations import Duration
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.objects import Key, Object
from multikueue.model.resources import MULTIKUEUE_CLUSTER, Resource
from multikueue.sim.hub.calls import perform
from multikueue.sim.hub.term import HUB_ID
from multikueue.sim.planner.dispatchers.base import Front, Stage
from multikueue.sim.planner.facade import Facade
from multikueue.sim.planner.ledger import Task
from multikueue.sim.planner.traces.trace import manifest_of
from multikueue.sim.timeline import Alarm, Process
from multikueue.sim.worker.rest import serve


def connected_dispatcher(stage: Stage, emit: Callable[[Action], None]) -> Dispatcher:
    """It has read the set-up and its workers. It forgets a job as soon as that has finished."""
    setup, timeline = stage.setup, stage.timeline
    policy = replace(setup.policy, keep_remote=Duration(0), keep_finished=Duration(0))
    dispatcher = Dispatcher(
        HUB_ID, policy, now=lambda: timeline.now, emit=emit, preferred=setup.preferred
    )
    for (resource, key), obj in setup.hub.items():
        dispatcher.configure(resource, key, obj)
    for worker in setup.workers:
        dispatcher.configure(MULTIKUEUE_CLUSTER, ("", worker.name), setup.cluster(worker.name))
        dispatcher.workers.found(worker.name, worker.name)
        for (resource, key), obj in worker.objects.items():
            if resource in CONFIGURATION:
                dispatcher.workers.changed(worker.name, resource, key, obj)
        dispatcher.workers.synced(worker.name)
    for (resource, key), obj in setup.hub.items():
        if summed := dispatcher.setup.spec_of(resource, obj):
            dispatcher.configure(resource, key, obj | {"spec": summed})
    return dispatcher


class Hub(Front):
    def __init__(self, stage: Stage) -> None:
        self._timeline = stage.timeline
        self._alarm = Alarm(Process(stage.timeline), self._settle)
        self._dispatcher = connected_dispatcher(stage, self._carry_out)
        self._tasks = {task.name: task for task in stage.ledger.tasks}
        self._changes: dict[str, tuple[str, Resource, Key, Object | None]] = {}
        self._facades = {
            name: Facade(stage.timeline, worker, self._tasks, partial(self._changed, name))
            for name, worker in stage.workers.items()
        }

    def submit(self, task: Task) -> None:
        record = JobRecord(received_at=self._timeline.now)
        self._dispatcher.job_changed(BATCH_JOB, manifest_of(task.job, task.name), record)
        self._alarm.set(self._timeline.now)

    def why_unfinished(self, task: Task) -> str:
        job = self._dispatcher.world.jobs.get(task.name)
        return self._dispatcher.explainer.summary(job).reason if job else "the hub failed it"

    def _changed(
        self, name: str, resource: Resource, key: Key, uid: str, obj: Object | None
    ) -> None:
        """Of an object's changes in one instant, the hub is shown only the last."""
        self._changes[uid] = name, resource, key, obj
        self._alarm.set(self._timeline.now)

    def _settle(self) -> None:
        changes, self._changes = self._changes, {}
        for change in changes.values():
            self._dispatcher.workers.changed(*change)
        self._alarm.set(self._dispatcher.settle())

    def _carry_out(self, action: Action) -> None:
        if isinstance(action, Request):
            self._timeline.after(0, partial(self._call, action))

    def _call(self, request: Request) -> None:
        api, name = self._facades[request.cluster].api, request.key[1]
        job = manifest_of(self._tasks[name].job, name) if isinstance(request, Creation) else None
        replied = partial(self._dispatcher.replied, request)
        perform(request, job, lambda call, answered: answered(serve(api, call)), replied)
        self._alarm.set(self._timeline.now)
