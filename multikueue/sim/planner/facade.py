"""A light worker as the hub sees one: Jobs and Workloads behind a Kubernetes API."""

from collections.abc import Callable, Mapping
from functools import partial

from multikueue.admission.reasons import Barred
from multikueue.admission.workloads import admission_of, shape_of
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.kinds.builtin.batch_job import BATCH_JOB
from multikueue.model.kinds.workloads import workload_shape
from multikueue.model.objects import Key, Object, key_of, labels_of
from multikueue.model.resources import JOB, WORKLOAD, Resource
from multikueue.sim.planner.ledger import Task
from multikueue.sim.planner.worker import Entry, Listener, Worker
from multikueue.sim.timeline import Timeline
from multikueue.sim.worker.api import Api

Watcher = Callable[[Resource, Key, str, Object | None], None]
"""Gets the key and the UID of each object that is written, and what it now is."""


class Facade:
    def __init__(
        self, timeline: Timeline, worker: Worker, tasks: Mapping[str, Task], watcher: Watcher
    ) -> None:
        self.api = Api(timeline)
        self.timeline = timeline
        self._worker = worker
        self._tasks = tasks
        self._watcher = watcher
        self._workloads: dict[Key, _Workload] = {}
        self._of_job: dict[Key, Key] = {}
        for resource, react in ((JOB, self._job_changed), (WORKLOAD, self._workload_changed)):
            self.api.observers[resource] += partial(self._announce, resource), react

    def _announce(
        self, resource: Resource, key: Key, old: Object | None, new: Object | None
    ) -> None:
        self._watcher(resource, key, (new or old or {})["metadata"]["uid"], new)

    def _job_changed(self, key: Key, _: Object | None, job: Object | None) -> None:
        if job is None:
            if workload := self._of_job.pop(key, None):
                self.api.delete(WORKLOAD, workload)
        elif key not in self._of_job and labels.QUEUE_NAME in labels_of(job):
            owned = {"labels": {labels.JOB_UID: job["metadata"]["uid"]}}
            ticket = labels_of(job).get(labels.PREBUILT_WORKLOAD)
            its_key = self._of_job[key] = key[0], ticket or key[1]
            if ticket is None:
                self.api.create(WORKLOAD, self._workload_for(job, owned))
            elif its_key in self._workloads:
                self.api.patch(WORKLOAD, its_key, {"metadata": owned})
            else:
                del self._of_job[key]  # its ticket is gone, so it stays suspended
                return
            self._workloads[its_key].adopt(key)

    def _workload_for(self, job: Object, metadata: Object) -> Object:
        priority = self._worker.graph.priorities.of_job(BATCH_JOB, job)
        assert not isinstance(priority, Barred), "the hub sends no job where its class is missing"
        marks, (namespace, name) = labels_of(job), key_of(job)
        spec = {"queueName": marks[labels.QUEUE_NAME], "priority": priority.value}
        return {
            "metadata": metadata | {"namespace": namespace, "name": name},
            "spec": spec | workload_shape(BATCH_JOB, job),
        }

    def _workload_changed(self, key: Key, old: Object | None, new: Object | None) -> None:
        if new is None:
            self._worker.withdraw(self._workloads.pop(key).entry)
        elif old is None:
            task = self._tasks[labels_of(new).get(labels.ORIGIN_UID, key[1])]
            self._workloads[key] = _Workload(self, self._worker, task, new)
        elif old["spec"]["active"] and not new["spec"]["active"]:
            self._workloads[key].deactivate()


class _Workload(Listener):
    """Writes what Kueue and the Job controller would, as its entry goes its way."""

    def __init__(self, facade: Facade, worker: Worker, task: Task, obj: Object) -> None:
        self._api, self._timeline, self._key = facade.api, facade.timeline, key_of(obj)
        self._job: Key | None = None
        self._is_admitted, self._is_active = False, True
        self.entry = Entry(task, worker, self, shape_of(obj), self._timeline.now)
        worker.enqueue(self.entry)

    def adopt(self, job: Key) -> None:
        self._job = job
        if self._is_admitted:
            self._start()

    def deactivate(self) -> None:
        self._is_active = False
        if not self.entry.task.is_finished:
            self.entry.worker.evict(self.entry)

    def reserved(self, entry: Entry) -> None:
        self._show("QuotaReserved")

    def declined(self, entry: Entry) -> None:
        self._show()

    def admitted(self, entry: Entry) -> None:
        self._is_admitted = True
        self._show("QuotaReserved", "Admitted")
        if self._job:
            self._start()

    def stopping(self, entry: Entry) -> None:
        self._show("QuotaReserved", "Admitted", "Evicted")
        self._show_job({"terminating": entry.task.job.pods}, suspend=True)

    def released(self, entry: Entry) -> None:
        self._is_admitted = False
        if entry.task.is_finished:
            done = condition("Complete", True, "CompletionsReached", "", self._timeline.now)
            self._show_job({"succeeded": entry.task.job.pods, "conditions": [done]}, suspend=False)
            self._show("Finished")
            return
        self._show_job({}, suspend=True)
        self._show("Evicted")
        if self._is_active:
            entry.worker.enqueue(entry)

    def _start(self) -> None:
        pods = self.entry.task.job.pods
        self.entry.worker.start(self.entry)
        self._show_job({"active": pods, "ready": pods}, suspend=False)

    def _show(self, *holding: str) -> None:
        now, entry = self._timeline.now, self.entry
        truths = {"QuotaReserved": False} | dict.fromkeys(holding, True)
        reasons = {"Finished": "Succeeded", "Evicted": "Preempted"}
        status: Object = {
            "conditions": [condition(k, v, reasons.get(k, k), "", now) for k, v in truths.items()]
        }
        if entry.assignment:
            queue = entry.worker.graph.holders[entry].queue
            status["admission"] = admission_of(queue, entry.assignment)
        self._api.put_status(WORKLOAD, self._key, {"metadata": {}, "status": status})

    def _show_job(self, status: Object, *, suspend: bool) -> None:
        if self._job:
            gone = dict.fromkeys(("active", "ready", "terminating"))
            self._api.patch(JOB, self._job, {"spec": {"suspend": suspend}, "status": gone | status})
