"""In a settled fleet no job waits that could run, by arithmetic that is not the dispatcher's."""

from collections.abc import Iterable, Iterator

from multikueue.admission.workloads import holder_of
from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.jobs.job import Job
from multikueue.model import labels
from multikueue.model.hardware.accelerators import accelerator_of
from multikueue.model.objects import Object, dig, key_of, labels_of
from multikueue.model.resources import (
    CLUSTER_QUEUE,
    JOB,
    LOCAL_QUEUE,
    RESOURCE_FLAVOR,
    WORKLOAD,
    Resource,
)
from multikueue.sandbox.guarantees.evidence import is_running
from multikueue.sandbox.guarantees.quotas import QUOTA_RESOURCES, Quotas, Use
from multikueue.sim.checks.findings import Defect, Finding
from multikueue.sim.fleets import GPU
from multikueue.sim.hub.term import job_of
from multikueue.sim.universe import Universe
from multikueue.sim.worker.cluster import Cluster

_NO_REASONS = ("", "being placed", "next in line")


def needless_waits(universe: Universe) -> Iterator[Finding]:
    jobs = [job_of(entry) for entry in universe.committed_jobs()]
    waiting = [job for job in jobs if job.wants_to_run and not _is_running(universe, job)]
    strict_heads = [job for job in waiting if not job.record.open and _is_strict(universe, job)]
    for job in waiting:
        name, reason = job.key[1], universe.hubs.newest.explainer.summary(job).reason
        if reason in _NO_REASONS:
            yield Finding(Defect.NO_REASON, f"{name} says {reason!r}")
        # A StrictFIFO queue's head may hold up its own line, and keep quota from its cohort.
        is_held_up = not job.record.open and any(other is not job for other in strict_heads)
        if not (is_held_up or is_kept_out(universe, job)):
            for place in _places_for(universe, job, jobs):
                yield Finding(Defect.STAYS_WAITING, f"{name} fits {place}, but says: {reason}")


def copy_of(universe: Universe, job: Job) -> Object | None:
    """That of its open attempt."""
    attempt = job.record.open
    copy = attempt and universe.clusters[attempt.cluster].api.objects[JOB].get(job.key)
    return copy if attempt and copy and copy["metadata"]["uid"] == attempt.copy_uid else None


def racing_tickets(universe: Universe, job: Job) -> list[Object]:
    """Those that no copy has adopted."""
    selector = f"{labels.ORIGIN_UID}={job.uid}"
    tickets = (t for c in universe.clusters.values() for t in c.api.select(WORKLOAD, selector))
    adopted = job.record.open.ticket if job.record.open else None
    return [t for t in tickets if labels.JOB_UID not in labels_of(t) and key_of(t) != adopted]


def is_kept_out(universe: Universe, job: Job) -> bool:
    """By a reservation, which leaves room idle on purpose."""
    dispatcher = universe.hubs.newest.dispatcher
    return any(holder.uid != job.uid for holder in dispatcher.reservations.holders)


def _is_running(universe: Universe, job: Job) -> bool:
    copy = copy_of(universe, job)
    return copy is not None and is_running(copy)


def _is_strict(universe: Universe, job: Job) -> bool:
    queue = universe.etcd.entries[CLUSTER_QUEUE, ("", job.ask.local_queue[1])].obj
    return bool(queue["spec"]["queueingStrategy"] == "StrictFIFO")


def _places_for(universe: Universe, job: Job, jobs: list[Job]) -> Iterator[str]:
    if _is_tied_down(universe, job):
        return
    hub = _quotas((resource, entry.obj) for (resource, _), entry in universe.etcd.entries.items())
    charged = [use for other in jobs if other is not job for use in _charged(universe, other)]
    [pods], constraints, attempt = job.ask.pod_sets, job.ask.constraints, job.record.open
    amounts = {GPU: dict(pods.requests)[GPU] * (pods.min_count or pods.count)}
    known = universe.hubs.newest.dispatcher.world.jobs[job.uid]
    doubted = dict(constraints_of(known.shape).doubted) if known.shape and known.is_placed else {}
    home = None if job.ask.handling.on_cluster_lost == "Move" else job.record.home
    for name in constraints.clusters or ([home] if home else universe.clusters):
        cluster = universe.clusters[name]
        api = cluster.api
        if cluster.flaw or name in doubted or job.ask.local_queue not in api.objects[LOCAL_QUEUE]:
            continue
        # A copy is bound to the size and flavor that it was sent with, and a name can be taken.
        if job.key in api.objects[JOB] or (attempt and attempt.cluster == name):
            continue
        worker = _quotas((each, obj) for each in QUOTA_RESOURCES for obj in api.select(each))
        for flavor in api.select(RESOURCE_FLAVOR):
            use = Use(job.ask.local_queue, flavor["spec"]["nodeLabels"], amounts)
            model = accelerator_of(use.node_selector)
            excesses = (*hub.excesses([*charged, use]), *worker.excesses([*_held(cluster), use]))
            if not excesses and model in (constraints.accelerators or (model,)):
                yield f"{model} on {name}"


def _is_tied_down(universe: Universe, job: Job) -> bool:
    copy = copy_of(universe, job)
    if copy is None or not universe.history.copies[copy["metadata"]["uid"]].runs:
        return False
    if job.ask.handling.on_cluster_lost == "Move":
        return False
    return job.ask.handling.has_volumes or bool(dig(copy, "status", "succeeded"))


def _quotas(objects: Iterable[tuple[Resource, Object]]) -> Quotas:
    quotas = Quotas()
    for resource, obj in objects:
        if resource in QUOTA_RESOURCES:
            quotas.see(resource.kind, obj)
    return quotas


def _charged(universe: Universe, job: Job) -> Iterator[Use]:
    """By the hub's books, which `books` checks against the records and the tickets."""
    world = universe.hubs.newest.dispatcher.world
    holder = world.graph.holders.get(world.jobs[job.uid])
    for (name, resource), amount in holder.usage.items() if holder else ():
        flavor = universe.etcd.entries[RESOURCE_FLAVOR, ("", name)].obj
        yield Use(job.ask.local_queue, flavor["spec"]["nodeLabels"], {resource: amount})


def _held(cluster: Cluster) -> Iterator[Use]:
    for workload in cluster.api.select(WORKLOAD):
        if holder := holder_of(key_of(workload), workload):
            for (name, resource), amount in holder.usage.items():
                flavor = cluster.api.get(RESOURCE_FLAVOR, ("", name))
                yield Use(holder.local_queue, flavor["spec"]["nodeLabels"], {resource: amount})
