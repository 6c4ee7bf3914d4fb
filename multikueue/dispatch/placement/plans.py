"""A decision to try a job on one worker, and the copy that follows from it."""

from collections.abc import Collection
from dataclasses import dataclass

from multikueue.dispatch.jobs.job import Job
from multikueue.dispatch.jobs.records import Charge
from multikueue.dispatch.placement.charges import charges_for
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.remote.copies import CopyPlan
from multikueue.dispatch.workers.mirror import Mirror


@dataclass(frozen=True, slots=True)
class Placement:
    queue: str
    charges: tuple[Charge, ...]
    offer: Offer
    plan: CopyPlan
    by_ticket: bool
    starts_at_once: bool
    node_lifetime: float | None
    """How long the nodes that are provisioned for it will last."""
    waived: Collection[Job]
    """The holders of the reservations whose quota it may take."""

    @property
    def mirror(self) -> Mirror:
        return self.offer.mirror


def placement_for(
    hub_id: str,
    job: Job,
    queue: str,
    offer: Offer,
    waived: Collection[Job],
    *,
    starts_at_once: bool,
) -> Placement:
    """One that cannot start at once goes by ticket, unless a worker has rejected such a match."""
    predictor, constraints = offer.predictor, job.ask.constraints
    assert offer.terms.charged
    charges = charges_for(job.ask.pod_sets, offer.terms.charged, offer.assignment)
    hardware = {
        each.name: [predictor.hardware[name] for name in dict.fromkeys(each.flavors.values())]
        for each in offer.assignment.pod_sets
    }
    plan = CopyPlan(
        hub_id=hub_id,
        cluster=offer.mirror.name,
        attempt=job.record.next_number,
        pins=predictor.pins(offer),
        counts={charge.pod_set: charge.pods for charge in charges},
        queue=predictor.shape.local_queue[1],
        class_names=offer.mirror.settings.priority_class_names,
        patches={
            name: list(filter(None, (each.settings.pod_template_patch for each in its)))
            for name, its in hardware.items()
        },
    )
    limits = (
        constraints.node_lifetime,
        *(each.longest_run for its in hardware.values() for each in its),
    )
    # A plain float, since it is stored and a `Duration` has no encoding.
    lifetime = min(map(float, filter(None, limits)), default=None) if offer.is_provisioned else None
    by_ticket = not (starts_at_once or constraints.direct_only or job.record.direct_only)
    return Placement(queue, charges, offer, plan, by_ticket, starts_at_once, lifetime, waived)
