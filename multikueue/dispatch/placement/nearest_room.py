"""Where a job would go once the hub's other jobs had left."""

from multikueue.admission.quota.tree import Trial
from multikueue.dispatch.placement.books import holders_among
from multikueue.dispatch.placement.inquiry import Inquiry
from multikueue.dispatch.placement.plans import Placement
from multikueue.dispatch.placement.ranking import accelerators_left
from multikueue.dispatch.placement.vacated import Vacated


def nearest_room(inquiry: Inquiry) -> Placement | None:
    """On the cluster nearest to having room, of those where only hub jobs are in the way."""
    with Trial() as trial:
        trial.vacate(inquiry.queue)
        options = list(inquiry.options(preempt=False))
    ours = holders_among(inquiry.world.graph, inquiry.mirrors)
    offers = [offer for option in options for offer in Vacated(inquiry, option).offers(ours)]
    return inquiry.placement(max(offers, key=accelerators_left)) if offers else None
