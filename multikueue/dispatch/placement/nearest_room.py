"""Where a job would go once the hub's other jobs had left."""

from collections.abc import Callable, Sequence

from multikueue.admission.quota.tree import Trial
from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.placement.books import ticket_holders
from multikueue.dispatch.placement.inquiry import Inquiry
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.placement.ranking import accelerators_left
from multikueue.dispatch.placement.vacated import Vacated

JobsOn = Callable[[str], Sequence[Job]]
"""Gives those that were sent to the cluster of that name."""


def nearest_room(inquiry: Inquiry, jobs_on: JobsOn) -> Placement | None:
    """On the cluster nearest to having room, of those where only hub jobs are in the way."""
    with Trial() as trial:
        trial.vacate(inquiry.queue)
        options = list(inquiry.options(preempt=False))
    jobs = (job for each in inquiry.mirrors for job in (*jobs_on(each.name), *ticket_holders(each)))
    ours = list(filter(None, map(inquiry.world.graph.holders.get, jobs)))
    offers = [offer for option in options for offer in Vacated(inquiry, option).offers(ours)]
    return inquiry.placement(max(offers, key=accelerators_left)) if offers else None
