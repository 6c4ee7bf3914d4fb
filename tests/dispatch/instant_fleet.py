"""The real dispatcher on a virtual clock, with simulated workers that start at once what it sends.

Each worker has one flavor, and a LocalQueue for every team. One that preempts deletes its victims.
"""

import time
from collections import Counter, deque
from dataclasses import dataclass
from itertools import count
from operator import attrgetter

from multikueue.admission.fitting.nomination import nominate
from multikueue.admission.quota.tree import Trial
from multikueue.dispatch import actions
from multikueue.dispatch.dispatcher import Dispatcher
from multikueue.dispatch.jobs.records import JobRecord
from multikueue.dispatch.placement.books import discount
from multikueue.dispatch.policy import Policy
from multikueue.dispatch.remote import copies
from multikueue.model import labels, resources
from multikueue.model.conditions import condition
from multikueue.model.decoding import decode
from multikueue.model.kinds.table import KINDS
from multikueue.model.objects import key_of, merge_patch
from multikueue.model.resources import BY_KIND, JOB, WORKLOAD
from tests.hub.builders import GPU, job, manifest

PREEMPTING = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}


@dataclass(frozen=True)
class Quota:
    """For all teams, in GPUs."""

    each: int = 0
    shared: int | None = None
    """That of each cohort, if there are any."""
    preemption: dict | None = None
    strategy: str = "BestEffortFIFO"
    cohorts: int = 1
    pools: tuple[str, ...] = ()
    """The values of the node label `pool`. Each is a flavor with this much quota."""
    is_nested: bool = False
    """The cohorts have a common parent, and so lend to one another."""
    queues: int | None = None
    """The teams share that many ClusterQueues. By default each has its own."""

    def queue_of(self, team):
        return f"shared-{int(team.split('-')[-1]) % self.queues}" if self.queues else team


def gpu_job(name, gpus=1, *, memory=1024, **more):
    """`memory` is in MiB."""
    built = job(name, gpus=gpus, parallelism=1, completions=1, suspend=False, **more)
    limits = built["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
    limits["memory"] = f"{memory}Mi"
    return built


def setup(teams, quota, *, one_queue=False):
    """Each team has a namespace with the LocalQueue `main`. Memory is never short."""

    flavors = {pool: {"pool": pool} for pool in quota.pools} or {"gpus": {}}

    def groups(gpus):
        amounts = [{"name": GPU, "nominalQuota": gpus}, {"name": "memory", "nominalQuota": "1Pi"}]
        quotas = [{"name": name, "resources": amounts} for name in flavors]
        return {"resourceGroups": [{"coveredResources": [GPU, "memory"], "flavors": quotas}]}

    for name, marks in flavors.items():
        yield manifest(resources.RESOURCE_FLAVOR, name, {"nodeLabels": marks})
    for name, value in (("low", -1), ("high", 1)):
        yield manifest(resources.WORKLOAD_PRIORITY_CLASS, name, value=value)
    spec = {"namespaceSelector": {}, "preemption": quota.preemption or {}} | groups(quota.each)
    spec["queueingStrategy"] = quota.strategy
    cohorts = [] if quota.shared is None else [f"cohort-{n}" for n in range(quota.cohorts)]
    for name in cohorts:
        parent = {"parentName": "root"} if quota.is_nested else {}
        yield manifest(resources.COHORT, name, groups(quota.shared) | parent)
    routes = {team: "all" if one_queue else quota.queue_of(team) for team in teams}
    for number, name in enumerate(dict.fromkeys(routes.values())):
        parent = {"cohortName": cohorts[number % len(cohorts)]} if cohorts else {}
        yield manifest(resources.CLUSTER_QUEUE, name, spec | parent)
    for team in teams:
        yield manifest(resources.NAMESPACE, team)
        yield manifest(
            resources.LOCAL_QUEUE, "main", {"clusterQueue": routes[team]}, namespace=team
        )


class InstantFleet:
    def __init__(self, teams, quota, *, listed=(), **config):
        self.teams = [f"team-{number}" for number in range(teams)]
        self.now = 1000.0
        self.running = {}
        """The cluster and the copy of each job, by its name."""
        self.started = []
        """Each job's name and cluster, in order."""
        self.seconds = Counter()
        """Of CPU, by the dispatcher's method."""
        self._jobs, self._held, self._requests, self._serials = {}, {}, deque(), count(1)
        self._flavors = {}
        self.dispatcher = Dispatcher(
            "hub", decode(config, Policy), now=lambda: self.now, emit=self._note, preferred=listed
        )
        for obj in setup(self.teams, quota):
            self.configure(obj)

    def configure(self, obj):
        self._tell("configure", BY_KIND[obj["kind"]], key_of(obj), obj)

    def add_worker(self, name, quota, *, one_queue=True, settings=""):
        cluster = manifest(resources.MULTIKUEUE_CLUSTER, name, {})
        cluster["metadata"]["annotations"] = {labels.CLUSTER_SETTINGS: settings}
        self.configure(cluster)
        [self._flavors[name]] = quota.pools or ["gpus"]
        self.dispatcher.workers.found(name, f"id-of-{name}")
        for obj in setup(self.teams, quota, one_queue=one_queue):
            self.dispatcher.workers.changed(name, BY_KIND[obj["kind"]], key_of(obj), obj)
        self.dispatcher.workers.synced(name)

    def submit(self, team, gpus=1, **more):
        """Returns its name. Call `settle` next."""
        self.now += 0.001
        obj = gpu_job(name := f"job-{next(self._serials)}", gpus, **more)
        obj["metadata"] |= {"namespace": team, "uid": name}
        self._jobs[name] = obj
        self._tell("job_changed", KINDS[JOB], obj, JobRecord(received_at=self.now))
        return name

    def reprioritize(self, name, priority):
        job = self._jobs[name] = merge_patch(
            self._jobs[name], {"metadata": {"labels": {labels.PRIORITY_CLASS: priority}}}
        )
        self._tell("job_changed", KINDS[JOB], job, self.dispatcher.world.jobs[name].record)

    def finish(self, name):
        cluster, copy = self.running.pop(name)
        done = [condition("Complete", True, "Done", "", self.now)]
        self._show(cluster, copy | {"status": {"succeeded": 1, "conditions": done}})
        self._tell("workers.changed", cluster, WORKLOAD, key_of(copy), None)

    def reason(self, name):
        return self.dispatcher.explainer.summary(self.dispatcher.world.jobs[name]).reason

    def settle(self):
        while True:
            due = self._tell("settle")
            if not self._requests and (due is None or due > self.now):
                return
            while self._requests:
                self._answer(self._requests.popleft())

    def _answer(self, request):
        cluster, name, reply = request.cluster, request.key[1], actions.Reply()
        match request:
            case actions.Prepare(kind=kind, plan=plan):
                held = copies.held_copy(kind, self._jobs[name], plan) | {"status": {}}
                held["metadata"] |= {"uid": f"copy-{next(self._serials)}", "generation": 1}
                self._held[cluster, name] = copy = self._show(cluster, held)
                reply = actions.Reply(copy)
            case actions.Start(uid=uid, queue=queue):
                copy = merge_patch(
                    self._held.pop((cluster, name)), copies.start_patch(uid, queue, None)
                )
                self._make_room(cluster, self.dispatcher.world.jobs[name])
                self._show(cluster, self._workload(cluster, copy))
                running = {"metadata": {"generation": 2}, "spec": {"suspend": False}}
                copy = self._show(cluster, merge_patch(copy, running | {"status": {"ready": 1}}))
                self.running[name], reply = (cluster, copy), actions.Reply(copy)
                self.started.append((name, cluster))
            case actions.Deactivate():
                stopped = {"spec": {"suspend": True}, "status": {"ready": 0}}
                self._held[cluster, name] = self._show(
                    cluster, merge_patch(self.running.pop(name)[1], stopped)
                )
                self._tell("workers.changed", cluster, WORKLOAD, request.key, None)
            case actions.Inspect():
                reply = actions.Reply(self._held.get((cluster, name)))
            case actions.Delete():
                self._held.pop((cluster, name), None)
                self._tell("workers.changed", cluster, JOB, request.key, None)
        self._tell("replied", request, reply)

    def _graph_of(self, cluster):
        return self.dispatcher.world.federation.workers[cluster].live.graph

    def _make_room(self, cluster, job):
        graph = self._graph_of(cluster)
        if not graph.route(job.shape.local_queue).can_preempt:
            return
        with Trial() as trial:
            discount(trial, graph, [job])
            found = nominate(graph, job.shape, eligible=lambda each: isinstance(each.key, tuple))
        for key in (victim.holder.key for victim in found.victims):
            self.running.pop(key[1], None)
            self._tell("workers.changed", cluster, WORKLOAD, key, None)
            self._tell("workers.changed", cluster, JOB, key, None)

    def _workload(self, cluster, copy):
        namespace, name = key_of(copy)
        live = self.dispatcher.world.jobs[name]
        usage = copy["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
        flavors = dict.fromkeys(usage, self._flavors[cluster])
        assigned = {"name": "main", "count": 1, "flavors": flavors, "resourceUsage": usage}
        queue = self._graph_of(cluster).route((namespace, "main")).name
        spec = {"queueName": "main", "priority": live.shape.priority, "podSets": []}
        made = manifest(WORKLOAD, name, spec, namespace=namespace)
        made["metadata"] |= {
            "uid": f"workload-{name}",
            "creationTimestamp": "2027-01-01T00:00:00Z",
            "labels": {labels.JOB_UID: copy["metadata"]["uid"]},
        }
        holds = [
            condition(each, True, each, "", self.now) for each in ("QuotaReserved", "Admitted")
        ]
        admission = {"clusterQueue": queue, "podSetAssignments": [assigned]}
        return made | {"status": {"admission": admission, "conditions": holds}}

    def _show(self, cluster, obj):
        obj = merge_patch(obj, {"metadata": {"resourceVersion": str(next(self._serials))}})
        self._tell("workers.changed", cluster, BY_KIND[obj["kind"]], key_of(obj), obj)
        return obj

    def _note(self, action):
        if isinstance(action, actions.Request):
            self._requests.append(action)

    def _tell(self, method, *arguments):
        began = time.thread_time()
        answer = attrgetter(method)(self.dispatcher)(*arguments)
        self.seconds[method] += time.thread_time() - began
        return answer
