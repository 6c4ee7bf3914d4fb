"""What each kind's operator makes and reports, as far as queueing can tell. All are simulated.

They read a job by themselves, and not through the product's description of its kind.
"""

from collections.abc import Callable
from typing import NamedTuple

from multikueue.model.conditions import condition
from multikueue.model.objects import dig, merge_patch

JOB, POD, JOB_SET, RAY_CLUSTER = "Job", "Pod", "JobSet", "RayCluster"


class Seen(NamedTuple):
    """Of the pods below a job."""

    suspended: bool
    active: int
    ready: bool
    done: bool


class StandIn(NamedTuple):
    suspend: tuple[str, ...]
    children: Callable
    """Each as its kind, the end of its name and its body."""
    status: Callable


def _pods(role, template, count):
    return [(POD, f"{role.lower()}-{index}", template) for index in range(count)]


def _conditions(**held):
    return [condition(name, True, name, name.lower(), 0) for name in held if held[name]]


def _jobs_of_set(job, _):
    for each in job["spec"]["replicatedJobs"]:
        pods = dig(each, "template", "spec", "parallelism") or 1
        spec = {"completions": pods, "template": {"spec": {"restartPolicy": "Never"}}}
        for index in range(each.get("replicas", 1)):
            yield JOB, f"{each['name']}-{index}", merge_patch(each["template"], {"spec": spec})


def _counts(members, seen):
    states = {"active": bool(seen.active), "ready": seen.ready, "succeeded": seen.done}
    states |= {"failed": False, "suspended": seen.suspended}
    return [
        {"name": each["name"]} | {name: each.get("replicas", 1) * states[name] for name in states}
        for each in members
    ]


def _set_status(job, seen, _):
    counts = _counts(job["spec"]["replicatedJobs"], seen)
    return {"replicatedJobsStatus": counts, "conditions": _conditions(Completed=seen.done)}


def _members_of_train_job(job, runtimes):
    members, trainer = [], job["spec"]["trainer"]
    for each in runtimes[job["spec"]["runtimeRef"]["name"]]["template"]["spec"]["replicatedJobs"]:
        member = each
        for patch in job["spec"].get("runtimePatches", ()):
            patches = dig(patch, "trainingRuntimeSpec", "template", "spec", "replicatedJobs") or ()
            for its in (p for p in patches if p["name"] == each["name"]):
                member = merge_patch(member, its)
        if each["name"] == "node":
            [container] = member["template"]["spec"]["template"]["spec"]["containers"]
            own = {"resources": trainer["resourcesPerNode"], "env": trainer.get("env", [])}
            pod = {"spec": {"containers": [container | own]}}
            spec = {"parallelism": trainer["numNodes"], "template": pod}
            member = merge_patch(member, {"template": {"spec": spec}})
        members.append(member)
    return members


def _set_of_train_job(job, runtimes):
    return [(JOB_SET, "set", {"spec": {"replicatedJobs": _members_of_train_job(job, runtimes)}})]


def _train_status(job, seen, runtimes):
    counts = _counts(_members_of_train_job(job, runtimes), seen)
    done = _conditions(Complete=seen.done, Suspended=seen.suspended)
    return {"jobsStatus": counts} | ({"conditions": done} if done else {})


def _replicas(job, _):
    [specs] = (value for name, value in job["spec"].items() if name.endswith("ReplicaSpecs"))
    for role, each in specs.items():
        yield from _pods(role, each["template"], each.get("replicas", 1))


def _training_status(_, seen, __):
    conditions = _conditions(Created=True, Running=seen.ready, Succeeded=seen.done)
    return {"replicaStatuses": {"Worker": {"active": seen.active}}, "conditions": conditions}


def _ray_pods(job, _):
    yield from _pods("head", job["spec"]["headGroupSpec"]["template"], 1)
    for each in job["spec"].get("workerGroupSpecs", ()):
        yield from _pods(each["groupName"], each["template"], each["replicas"])


def _ray_cluster(job, spec):
    """KubeRay gives it all of its owner's labels, and a name that may be cut short."""
    return RAY_CLUSTER, "ray", {"metadata": {"labels": job["metadata"]["labels"]}, "spec": spec}


def _parts_of_ray_job(job, _):
    submitter = {"spec": {"template": job["spec"]["submitterPodTemplate"]}}
    return [_ray_cluster(job, job["spec"]["rayClusterSpec"]), (JOB, "submitter", submitter)]


def _ray_state(seen):
    return (
        {"state": "suspended" if seen.suspended else "ready"}
        if seen.ready or seen.suspended
        else {}
    )


def _ray_job_status(_, seen, __):
    if seen.done:
        return {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
    stopped = "Suspending" if seen.active else "Suspended"
    deployment = stopped if seen.suspended else "Running"
    return {"jobDeploymentStatus": deployment, "rayClusterStatus": _ray_state(seen)}


def _sweep_pods(job, _):
    yield from _pods("tuner", job["spec"]["tuner"], 1)
    for each in job["spec"]["trials"]:
        yield from _pods(each["name"], each["template"], each["copies"])


def _sweep_status(_, seen, __):
    phase = "Done" if seen.done else "Searching" if seen.ready else "Idle"
    return {"phase": phase, "runningPods": seen.active}


_TRAINING = StandIn(("runPolicy", "suspend"), _replicas, _training_status)
STAND_INS = {
    JOB_SET: StandIn(("suspend",), _jobs_of_set, _set_status),
    **dict.fromkeys(("PyTorchJob", "TFJob", "PaddleJob", "XGBoostJob", "JAXJob"), _TRAINING),
    "MPIJob": _TRAINING,
    "TrainJob": StandIn(("suspend",), _set_of_train_job, _train_status),
    "RayJob": StandIn(("suspend",), _parts_of_ray_job, _ray_job_status),
    RAY_CLUSTER: StandIn(("suspend",), _ray_pods, lambda _, seen, __: _ray_state(seen)),
    "RayService": StandIn(
        ("rayClusterConfig", "suspend"),
        lambda job, _: [_ray_cluster(job, job["spec"]["rayClusterConfig"])],
        lambda _, seen, __: {"conditions": _conditions(Ready=seen.ready)},
    ),
    "Sweep": StandIn(("paused",), _sweep_pods, _sweep_status),
}
