"""The order among the ways in which a job could be admitted."""

from multikueue.dispatch.jobs import wishes_of
from multikueue.dispatch.outlook import Offer, size_of
from multikueue.model.accelerators import satisfies, wants_accelerator

# Delays closer than this count as equal, so that noise does not overrule price or the listed order.
_DELAY_STEP_SECONDS = 2.0


def rank(offer: Offer, flavor_place: int, cluster_place: int, now: float) -> tuple[object, ...]:
    """Lower is better: the earliest predicted start, price, the listed orders, tight packing."""
    _, *price = offer.cost
    delay = offer.mirror.promptness.expected(now, provisioned=offer.is_provisioned)
    return (
        -size_of(offer),
        offer.is_provisioned,
        offer.victims,
        delay // _DELAY_STEP_SECONDS,
        offer.assignment.height,
        price,
        _wanted_place(offer),
        flavor_place,
        cluster_place,
        accelerators_left(offer),
    )


def accelerators_left(offer: Offer) -> int:
    queue = offer.outlook.queue
    return sum(
        queue.account(pair).available() - amount
        for pair, amount in offer.assignment.usage.items()
        if wants_accelerator({pair[1]: amount})
    )


def _wanted_place(offer: Offer) -> int:
    wanted = wishes_of(offer.outlook.shape).accelerators
    models = [offer.outlook.hardware[flavor].model for flavor, _ in offer.assignment.usage]
    places = (i for i, name in enumerate(wanted) if any(satisfies(m, name) for m in models))
    return next(places, 0)
