"""Small fleets and traces, whose outcomes can be worked out by hand."""

from multikueue.dispatch.policy import Policy
from multikueue.model import labels, resources
from multikueue.model.conditions import condition
from multikueue.model.decoding import decode
from multikueue.model.objects import key_of
from multikueue.sim.planner.ledger import Assumptions
from multikueue.sim.planner.replay import play, replay
from multikueue.sim.planner.setup import Setup, WorkerSetup
from multikueue.sim.planner.traces.trace import GPU, Submission, Trace
from multikueue.sim.timeline import EPOCH
from tests.hub.builders import manifest, queue

HOUR = 3600
FREE = Assumptions(startup=0, shutdown=0, checkpoint=None, provisioning=0)
PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority"}}
ON_REQUEST = {"admissionChecksStrategy": {"admissionChecks": [{"name": "cloud"}]}}


def fleet(workers, teams=None, *, hub=None, on=None, prices=None, models=None, **settings):
    """GPUs by worker, and by team. `hub` adds to its queues' specs, and `on` to a worker's."""
    teams = teams or {"red": sum(workers.values())}
    ours = _basics(teams, {})
    for team, gpus in teams.items():
        spec = queue(gpus={"gpus": gpus}, cohortName="all", **hub or {})
        ours += [(resources.CLUSTER_QUEUE, team, spec), _local_queue(team, team)]
    objects = _objects(ours)
    for name, price in (prices or {}).items():
        metadata = {"name": name, "annotations": {labels.CLUSTER_SETTINGS: f"price: {price}"}}
        objects[resources.MULTIKUEUE_CLUSTER, ("", name)] = {"metadata": metadata}
    theirs = [
        _worker(name, gpus, teams, (on or {}).get(name, {}), (models or {}).get(name))
        for name, gpus in workers.items()
    ]
    return Setup("test", decode(settings, Policy), objects, theirs, tuple(workers))


def job(at, hours, gpus, team="red", **more):
    """`at` is in hours too."""
    requests = {GPU: gpus}
    return Submission(
        place="test", at=at * HOUR, duration=hours * HOUR, team=team, requests=requests, **more
    )


def stints(setup, jobs, dispatcher="hub", assumptions=FREE):
    """For each job: the cluster, start and end of each time that it ran, in hours."""
    stage, _ = play(Trace("test", jobs), setup, dispatcher, assumptions)
    return [
        [(s.site.cluster, _hours(s.start), _hours(s.end)) for s in task.stints]
        for task in stage.ledger.tasks
    ]


def outcome(setup, jobs, dispatcher="hub", assumptions=FREE):
    return replay(Trace("test", jobs), setup, dispatcher, assumptions)


def _hours(moment):
    return round((moment - EPOCH) / HOUR, 2)


def _worker(name, gpus, teams, spec, model):
    found = _basics(teams, {"multikueue.dev/accelerator": model} if model else {})
    found.append((resources.CLUSTER_QUEUE, "shared", queue(gpus={"gpus": gpus}, **spec)))
    objects = _objects(found + [_local_queue(team, "shared") for team in teams])
    active = {"conditions": [condition("Active", True, "", "", 0)]}
    objects[resources.ADMISSION_CHECK, ("", "cloud")] = {"spec": {}, "status": active}
    return WorkerSetup(name, objects)


def _basics(teams, node_labels):
    flavor = resources.RESOURCE_FLAVOR, "gpus", {"nodeLabels": node_labels}
    return [flavor, *((resources.NAMESPACE, team, {}) for team in teams)]


def _local_queue(team, cluster_queue):
    return resources.LOCAL_QUEUE, f"{team}/default", {"clusterQueue": cluster_queue}


def _objects(found):
    objects = {(resources.WORKLOAD_PRIORITY_CLASS, ("", "high")): {"value": 10}}
    for resource, path, spec in found:
        namespace, _, name = path.rpartition("/")
        obj = manifest(resource, name, spec, namespace=namespace)
        objects[resource, key_of(obj)] = obj
    return objects
