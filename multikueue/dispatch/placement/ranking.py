"""The order among the ways in which a job could be admitted."""

from collections.abc import Sequence
from typing import NamedTuple

from multikueue.dispatch.jobs.ask import constraints_of
from multikueue.dispatch.placement.prediction import Offer
from multikueue.dispatch.workers.mirror import Mirror
from multikueue.model.hardware.accelerators import satisfies, wants_accelerator

# Delays closer than this count as equal, so that noise does not overrule price or the listed order.
_DELAY_STEP_SECONDS = 2.0


class Rank(NamedTuple):
    """Lower is better: the earliest predicted start, price, the listed orders, tight packing."""

    minus_size: int
    provisioned: bool
    victims: int
    delay: float
    height: int
    price: tuple[int, float]
    wanted_place: int
    flavor_place: int
    cluster_place: int
    accelerators_left: int


def rank(offer: Offer, flavor_place: int, cluster_place: int, now: float) -> Rank:
    models = [offer.predictor.hardware[flavor].model for flavor, _ in offer.assignment.usage]
    return Rank(
        -offer.size,
        offer.is_provisioned,
        offer.victims,
        delay_step(offer.mirror, now, provisioned=offer.is_provisioned),
        offer.height,
        (offer.cost.place, offer.cost.price),
        wanted_place(constraints_of(offer.predictor.shape).accelerators, models),
        flavor_place,
        cluster_place,
        accelerators_left(offer),
    )


def delay_step(mirror: Mirror, now: float, *, provisioned: bool) -> float:
    return mirror.promptness.expected(now, provisioned=provisioned) // _DELAY_STEP_SECONDS


def accelerators_left(offer: Offer) -> int:
    queue = offer.predictor.queue
    return sum(
        queue.account(pair).available() - amount
        for pair, amount in offer.assignment.usage.items()
        if wants_accelerator({pair[1]: amount})
    )


def wanted_place(wanted: Sequence[str], models: Sequence[str | None]) -> int:
    places = (i for i, name in enumerate(wanted) if any(satisfies(m, name) for m in models))
    return next(places, 0)
