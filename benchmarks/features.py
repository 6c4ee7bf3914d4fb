"""What people do with a hub, as each interface does it. `interfaces.py` times them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from kubernetes import client

from multikueue.dispatch.reports.fleet_reports import FLEET, FLEET_NAME
from multikueue.dispatch.reports.job_reports import JOB_REPORTS, JOB_SUMMARY
from multikueue.model import labels
from multikueue.model.resources import CLUSTER_QUEUE, MULTIKUEUE_CLUSTER, POD
from tests.dispatch import instant_fleet

TEAM, SWEEPER = "team-0", "team-1"
REAL = "real"
"""The worker that is not simulated."""
RUNNING, WAITING = "running", "waiting"
FAILED, SWEEP, NEEDLE = "sweep=failed", "sweep=new", f"sweep={WAITING}"
_COMPLETING = "_MULTIKUEUE_COMPLETE=bash_complete"


@dataclass(frozen=True)
class Feature:
    title: str
    kubectl: str | None = None
    cli: str | None = None
    python: Callable[[client.ApiClient], object] | None = None
    dashboard: tuple[str, ...] = ()
    """The requests of a view, which the page sends together."""


def gpu_job(name, **constraints):
    """The Python client takes a quantity only as text, which is how the API would store it."""
    return instant_fleet.gpu_job(name, "1", **constraints)


def single_job():
    job = gpu_job("")
    return job | {"metadata": {"generateName": "one-", "labels": job["metadata"]["labels"]}}


def sweep_jobs(size, name="new"):
    return [gpu_job(f"{name}-{n:05}", priority="low", marks={"sweep": name}) for n in range(size)]


def everyday(pod):
    """`pod` is that of the running job. Each can be repeated."""
    ours, values = f"-n {TEAM}", count(1)
    explain = JOB_REPORTS.path(TEAM, WAITING, "explain")
    trace = JOB_REPORTS.path(TEAM, RUNNING, "trace")
    jobs, pods = client.BatchV1Api, client.CoreV1Api
    its_pods = f"{POD.path(TEAM)}?labelSelector={labels.JOB_NAME}={RUNNING},{labels.JOB_KIND}=job"
    return [
        Feature(
            "One job",
            f"get job {WAITING} {ours}",
            f"get {WAITING} {ours}",
            lambda api: jobs(api).read_namespaced_job(WAITING, TEAM),
            (JOB_SUMMARY.path(TEAM, f"{WAITING}.job"),),
        ),
        Feature(
            "A team's jobs",
            f"get jobs {ours}",
            f"get {ours}",
            lambda api: jobs(api).list_namespaced_job(TEAM),
            (_fleet(f"jobs?namespace={TEAM}"),),
        ),
        Feature(
            "Every team's jobs",
            "get jobs -A",
            "get -A",
            lambda api: jobs(api).list_job_for_all_namespaces(),
            (_fleet("jobs"),),
        ),
        Feature("The same, in one page", "get jobs -A --chunk-size=0"),
        Feature(
            "One of them all",
            f"get jobs -A -l {NEEDLE}",
            f"get -A -l {NEEDLE}",
            lambda api: jobs(api).list_job_for_all_namespaces(label_selector=NEEDLE),
            (_fleet(f"jobs?search={WAITING}"),),
        ),
        Feature(
            "Why it waits",
            f"get --raw {explain}",
            f"explain {WAITING} {ours}",
            lambda api: _custom(api, JOB_REPORTS, f"{WAITING}/explain", TEAM),
            (explain,),
        ),
        Feature(
            "Its trace",
            f"get --raw {trace}",
            f"trace {RUNNING} {ours}",
            lambda api: _custom(api, JOB_REPORTS, f"{RUNNING}/trace", TEAM),
            (trace,),
        ),
        Feature(
            "Its logs",
            f"logs job/{RUNNING} {ours}",
            f"logs {RUNNING} {ours}",
            lambda api: pods(api).read_namespaced_pod_log(pod, TEAM),
            (its_pods, POD.path(TEAM, pod, "log")),
        ),
        Feature(
            "Queues",
            "get clusterqueues",
            "tree",
            lambda api: _custom(api, CLUSTER_QUEUE),
            (_fleet("tree"),),
        ),
        Feature(
            "Clusters",
            "get multikueueclusters",
            "top",
            lambda api: _custom(api, MULTIKUEUE_CLUSTER),
            (_fleet("top"),),
        ),
        Feature(
            "Latency by stage",
            f"get --raw {_fleet('latency')}",
            "trace",
            lambda api: _custom(api, FLEET, f"{FLEET_NAME}/latency"),
            (_fleet("latency?since=24h"),),
        ),
        Feature("Check every worker", cli="cluster check"),
        Feature("Import their queues", cli="cluster import --all"),
        Feature("Rehearse a loss", cli=f"drill --evacuate {REAL}"),
        Feature("Help", "--help", "--help"),
        Feature(
            "Complete a job's name",
            f"__complete get job {ours} wait",
            f"{_COMPLETING} COMP_CWORD=4 COMP_WORDS='multikueue get {ours} wait'",
        ),
        Feature(
            "Submit one",
            f"create -f one.yaml {ours}",
            f"submit one.yaml {ours}",
            lambda api: jobs(api).create_namespaced_job(TEAM, single_job()),
        ),
        Feature(
            "Reprioritize one",
            f"label --overwrite job {WAITING} {labels.PRIORITY_CLASS}=high {ours}",
            f"reprioritize {WAITING} --to low {ours}",
            lambda api: _reprioritize(api, TEAM, WAITING, ("low", "high")[next(values) % 2]),
        ),
    ]


def sweep(size):
    """In this order, by one interface at a time."""
    ours, jobs = f"-n {SWEEPER} -l {SWEEP}", client.BatchV1Api
    names = [each["metadata"]["name"] for each in sweep_jobs(size)]
    return [
        Feature(
            "Submit",
            f"create -f sweep.yaml -n {SWEEPER}",
            f"submit sweep.yaml -n {SWEEPER}",
            lambda api: [jobs(api).create_namespaced_job(SWEEPER, j) for j in sweep_jobs(size)],
        ),
        Feature(
            "List",
            f"get jobs {ours}",
            f"get {ours}",
            lambda api: jobs(api).list_namespaced_job(SWEEPER, label_selector=SWEEP),
            (_fleet(f"jobs?namespace={SWEEPER}&search=new-"),),
        ),
        Feature("Sum up by reason", cli=f"get --summary {ours}"),
        Feature(
            "Reprioritize",
            f"label --overwrite jobs {ours} {labels.PRIORITY_CLASS}=high",
            f"reprioritize --to high {ours}",
            lambda api: [_reprioritize(api, SWEEPER, name, "high") for name in names],
        ),
        Feature(
            "Cancel",
            f"delete jobs --wait=false {ours}",
            f"cancel {ours}",
            lambda api: jobs(api).delete_collection_namespaced_job(SWEEPER, label_selector=SWEEP),
        ),
        Feature("Retry as many", cli=f"retry -n {SWEEPER} -l {FAILED}"),
    ]


def _fleet(report):
    return f"{FLEET.path(name=FLEET_NAME)}/{report}"


def _custom(api, resource, name=None, namespace=None):
    """`name` may end in a subresource."""
    objects, group = client.CustomObjectsApi(api), (resource.group, resource.version)
    if name is None:
        return objects.list_cluster_custom_object(*group, resource.plural)
    api.configuration.safe_chars_for_path_param = "/"
    if namespace is None:
        return objects.get_cluster_custom_object(*group, resource.plural, name)
    return objects.get_namespaced_custom_object(*group, namespace, resource.plural, name)


def _reprioritize(api, namespace, name, priority):
    patch = {"metadata": {"labels": {labels.PRIORITY_CLASS: priority}}}
    return client.BatchV1Api(api).patch_namespaced_job(name, namespace, patch)
