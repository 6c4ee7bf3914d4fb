"""A job on a worker's lent capacity. Its copy is pinned to that, so falling back takes another."""

from collections.abc import Iterable

from multikueue.dispatch.jobs import Job
from multikueue.dispatch.records import Charge
from multikueue.model.colocation import LENT_FLAVORS, opted_out


def is_optional_loan(job: Job, charges: Iterable[Charge]) -> bool:
    """Whether it was given lent capacity, and could as well have other."""
    flavors = {name for charge in charges for name in charge.worker_flavors.values()}
    is_lent = not flavors.isdisjoint(LENT_FLAVORS.values())
    return is_lent and opted_out(job.ask.pod_sets) != job.ask.pod_sets


def is_kept_from_loans(job: Job) -> bool:
    return job.shape is not None and job.shape.pod_sets != job.ask.pod_sets
