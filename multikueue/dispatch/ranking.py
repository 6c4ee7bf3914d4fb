"""The order among workers that would all admit a job."""

from multikueue.admission.queues import Queue
from multikueue.dispatch.prediction import Offer
from multikueue.model.accelerators import wants_accelerator

# Delays closer than this count as equal, so that noise does not overrule the listed order.
_DELAY_STEP_SECONDS = 2.0


def rank(offer: Offer, listed_place: int, now: float) -> tuple[int, ...]:
    """Lower is better: the earliest predicted start, then the listed order, then tight packing."""
    return (
        -sum(pod_set.count for pod_set in offer.assignment.pod_sets),
        offer.victims,
        int(offer.mirror.expected_delay(now) // _DELAY_STEP_SECONDS),
        offer.assignment.height,
        listed_place,
        _accelerators_left(offer),
    )


def _accelerators_left(offer: Offer) -> int:
    queue = offer.mirror.graph.route(offer.shape.local_queue)
    assert isinstance(queue, Queue)
    return sum(
        queue.account(pair).available() - amount
        for pair, amount in offer.assignment.usage.items()
        if wants_accelerator({pair[1]: amount})
    )
