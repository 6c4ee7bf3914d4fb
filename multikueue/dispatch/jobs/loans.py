"""A job on a worker's lent capacity. Its copy is pinned to that, so falling back takes another."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from multikueue.admission.assignment import Shape
from multikueue.admission.quota.graph import QuotaGraph
from multikueue.admission.quota.queues import Queue
from multikueue.admission.reasons import Reason, Remark
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Charge
from multikueue.model.hardware.colocation import LENT_FLAVORS, opted_out, why_no_tier


def is_optional_loan(job: Job, charges: Iterable[Charge]) -> bool:
    """Whether it was given lent capacity, and could as well have other."""
    flavors = {name for charge in charges for name in charge.worker_flavors.values()}
    is_lent = not flavors.isdisjoint(LENT_FLAVORS.values())
    return is_lent and opted_out(job.ask.pod_sets) != job.ask.pod_sets


def is_kept_from_loans(job: Job) -> bool:
    return job.shape is not None and job.shape.pod_sets != job.ask.pod_sets


@contextmanager
def as_if_kept_from_loans(job: Job) -> Iterator[None]:
    shape = job.shape
    job.shape = shape and replace(shape, pod_sets=opted_out(shape.pod_sets))
    try:
        yield
    finally:
        job.shape = shape


def why_never_lent(worker: QuotaGraph, shape: Shape) -> tuple[Reason, ...]:
    """Only a worker's queue must have the tier that a job selects. The hub's counts it as plain."""
    queue = any(each.tier for each in shape.pod_sets) and worker.route(shape.local_queue)
    why = isinstance(queue, Queue) and why_no_tier(shape.pod_sets, queue.name, queue.flavors)
    return (Remark(why),) if why else ()
