"""In a settled fleet, what the hub has on its books is what the workers hold."""

from collections.abc import Iterator

from multikueue.admission.workloads import holder_of
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import State, usage_of
from multikueue.model import labels
from multikueue.model.objects import key_of, labels_of
from multikueue.model.resources import JOB, WORKLOAD
from multikueue.sandbox.guarantees.evidence import is_running
from multikueue.sim.checks.findings import Defect, Finding
from multikueue.sim.checks.waiting import copy_of, racing_tickets
from multikueue.sim.fleets import Flaw
from multikueue.sim.hub.term import job_of
from multikueue.sim.universe import Universe
from multikueue.sim.worker.cluster import Cluster


def disagreements(universe: Universe) -> Iterator[Finding]:
    jobs = [job_of(entry) for entry in universe.committed_jobs()]
    for job in jobs:
        if why := _why_out_of_step(universe, job):
            yield Finding(Defect.OUT_OF_STEP, f"{job.key[1]} {why}")
    holders = universe.hubs.newest.dispatcher.world.graph.holders
    booked = {job.key[1]: dict(holder.usage) for job, holder in holders.items()}
    charged = {job.key[1]: usage_of(job.record.open.charges) for job in jobs if job.record.open}
    racing = {job.key[1] for job in jobs if racing_tickets(universe, job)}
    for name in racing - booked.keys():
        yield Finding(Defect.STRAY, f"a ticket of {name}, which has no global quota")
    if {name: usage for name, usage in booked.items() if name not in racing} != charged:
        yield Finding(Defect.WRONG_BOOKS, f"the global graph has {booked}, for attempts {charged}")
    for cluster in universe.clusters.values():
        yield from _strays(cluster, jobs)
        yield from _wrong_mirror(universe, cluster, jobs)


def _why_out_of_step(universe: Universe, job: Job) -> str | None:
    attempt, copy = job.record.open, copy_of(universe, job)
    if attempt is None:
        return "has active pods but no attempt" if job.status.get("active") else None
    if copy is None or not job.wants_to_run:
        return f"is still {attempt.state} on {attempt.cluster}"
    if attempt.state is not (State.RUNNING if is_running(copy) else State.SENT):
        return f"is {attempt.state} on the hub, which its copy is not"
    if job.status.get("active", 0) != copy["status"].get("active", 0):
        return "has other active pods on the hub than on its worker"
    return None


def _strays(cluster: Cluster, jobs: list[Job]) -> Iterator[Finding]:
    attempts = (job.record.last if job.record.finished_at else job.record.open for job in jobs)
    wanted = {attempt.copy_uid for attempt in attempts if attempt}
    for copy in cluster.api.select(JOB, labels.HUB_ID):
        if copy["metadata"]["uid"] not in wanted:
            yield Finding(Defect.STRAY, f"Job {key_of(copy)[1]} on {cluster.name}")


def _wrong_mirror(universe: Universe, cluster: Cluster, jobs: list[Job]) -> Iterator[Finding]:
    mirror = universe.hubs.newest.dispatcher.world.federation.mirror_of(cluster.id)
    if mirror is None:
        yield Finding(Defect.OUT_OF_STEP, f"the hub is not connected to {cluster.name}")
        return
    here = [(j, j.record.open) for j in jobs if j.record.open]
    here = [(job, attempt) for job, attempt in here if attempt.cluster_id == cluster.id]
    charges = {attempt.copy_uid: usage_of(attempt.charges, on_worker=True) for _, attempt in here}
    booked = dict(mirror.graph.holders)
    for key, workload in cluster.api.objects[WORKLOAD].items():
        holder = holder_of(key, workload)
        if booked.pop(key, None) != holder:
            yield Finding(Defect.WRONG_BOOKS, f"the mirror of {cluster.name} is wrong on {key[1]}")
        charge = charges.get(labels_of(workload).get(labels.JOB_UID, ""))
        if holder and charge is not None and charge != holder.usage:
            yield Finding(Defect.WRONG_BOOKS, f"{key[1]} holds {holder.usage}, charged {charge}")
    on_their_way = {job.uid for job, attempt in here if attempt.state is State.SENT}
    for token, holder in booked.items():
        is_ticket = cluster.flaw is Flaw.NEVER_ADMITS and isinstance(token, tuple)
        if not (is_ticket or (isinstance(token, Job) and token.uid in on_their_way)):
            detail = f"the mirror of {cluster.name} keeps {holder.usage} for no copy"
            yield Finding(Defect.WRONG_BOOKS, detail)
