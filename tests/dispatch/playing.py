"""A `ScriptedFleet` on which a test plays the workers, step by step. Jobs go by their names."""

from itertools import count

from multikueue.dispatch import actions
from multikueue.dispatch.actions import Reply
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.dispatch.remote import copies
from multikueue.model import labels
from multikueue.model.conditions import condition
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import key_of, merge_patch
from multikueue.model.resources import CLUSTER_QUEUE, JOB, WORKLOAD
from tests.dispatch.scripted_fleet import ScriptedFleet
from tests.hub.builders import GPU, job, manifest, queue

DAY = 24 * 3600
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}


class Play(ScriptedFleet):
    def __init__(self, gpus=1000, spec=None, **options):
        super().__init__(**options)
        self.dispatcher, self.emitted = self._dispatcher, []
        self.dispatcher.world.emit = self.emitted.append
        self._manifests, self._copies, self._versions = {}, {}, count(1)
        ours = manifest(CLUSTER_QUEUE, "team", queue(gpus={"any": gpus}, **spec or {}))
        self.dispatcher.configure(CLUSTER_QUEUE, key_of(ours), ours)

    def queue(self, name, gpus, record=None, *, after=1, **constraints):
        obj = self._manifests[name] = job(name, gpus=gpus, **constraints)
        obj["metadata"] |= {"namespace": "team", "uid": name}
        self.wait(after)
        record = JobRecord(received_at=self._now, **record or {})
        self.dispatcher.job_changed(KINDS[JOB], obj, record)
        self.wait(0)

    def pending(self, kind):
        """Those that are unanswered: the cluster of each, by its job."""
        return {each.key[1]: each.cluster for each in self.emitted if isinstance(each, kind)}

    def take(self, kind, name):
        request = next(e for e in self.emitted if isinstance(e, kind) and e.key[1] == name)
        self.emitted.remove(request)
        return request

    def answer(self, kind, name, **reply):
        self.dispatcher.replied(self.take(kind, name), Reply(**reply))
        self.wait(0)

    def prepare(self, name):
        request = self.take(actions.Prepare, name)
        held = copies.held_copy(KINDS[JOB], self._manifests[name], request.plan)
        self._copies[name] = request.cluster, held
        made = {"metadata": {"uid": f"copy-{next(self._versions)}", "generation": 1}}
        self.dispatcher.replied(request, Reply(self.edit_copy(name, made)))

    def send(self, name):
        self.prepare(name)
        start = self.take(actions.Start, name)
        started = self.edit_copy(name, copies.start_patch(start.uid, start.queue, start.ticket))
        self.dispatcher.replied(start, Reply(started))

    def run(self, name, gpus, **options):
        self.queue(name, gpus, **options)
        self.start(name)

    def start(self, name):
        self.send(name)
        self.unsuspend(name)

    def make_workload(self, name, *, admitted=False):
        """For a job of one GPU."""
        cluster, copy = self._copies[name]
        marks = {labels.JOB_UID: copy["metadata"]["uid"]}
        self.native(cluster, name, 1, admitted=admitted, marks=marks)
        self.wait(0)

    def admit(self, name):
        self.make_workload(name, admitted=True)

    def unsuspend(self, name):
        self.edit_copy(name, {"metadata": {"generation": 2}, "spec": {"suspend": False}})
        self.wait(0)

    def edit_copy(self, name, patch):
        cluster, copy = self._copies[name]
        copy = merge_patch(copy, {"metadata": {"resourceVersion": str(next(self._versions))}})
        self._copies[name] = cluster, (copy := merge_patch(copy, patch))
        self.dispatcher.workers.changed(cluster, JOB, key_of(copy), copy)
        return copy

    def vanish(self, name):
        """Its copy and its pods are gone."""
        cluster, copy = self._copies.pop(name)
        self.dispatcher.workers.changed(cluster, JOB, key_of(copy), None)
        self.answer(actions.Inspect, name)

    def native(self, cluster, name, gpus, *, admitted=False, marks=()):
        pods = {"name": "main", "count": 1}
        template = job(name, gpus=gpus)["spec"]["template"]
        spec = {"queueName": "main", "priority": 100, "podSets": [pods | {"template": template}]}
        workload = manifest(WORKLOAD, name, spec, namespace="team")
        workload["metadata"] |= {"uid": name, "creationTimestamp": "1970-01-01T00:00:00Z"}
        workload["metadata"]["labels"] = dict(marks)
        if admitted:
            given = pods | {"flavors": {GPU: "gpus"}, "resourceUsage": {GPU: str(gpus)}}
            workload["status"] = {
                "admission": {"clusterQueue": "team", "podSetAssignments": [given]},
                "conditions": [condition(c, True, c, "", 0) for c in ("QuotaReserved", "Admitted")],
            }
        self.dispatcher.workers.changed(cluster, WORKLOAD, key_of(workload), workload)

    def set_quota(self, cluster, gpus):
        self.configure(cluster, manifest(CLUSTER_QUEUE, "team", queue(gpus={"gpus": gpus})))

    def summary(self, name):
        return self.dispatcher.explainer.summary(self.dispatcher.world.jobs[name])

    def states(self):
        return {name: self.summary(name).state for name in self.dispatcher.world.jobs}
