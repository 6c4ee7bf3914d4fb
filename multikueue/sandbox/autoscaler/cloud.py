"""How the simulated cloud treats a request, read from annotations on it and on its namespace."""

from dataclasses import dataclass

from multikueue.sandbox.nodes.script import annotated, seconds_in

DELAY_SECONDS = "multikueue.dev/simulated-delay-seconds"
STOCK = "multikueue.dev/simulated-stock"
BOOKING_SECONDS = "multikueue.dev/simulated-booking-seconds"
NODE_SECONDS = "multikueue.dev/simulated-node-seconds"
NOTICE_SECONDS = "multikueue.dev/simulated-notice-seconds"


@dataclass(frozen=True)
class Cloud:
    delay_seconds: float
    """From accepting a request to answering it."""
    in_stock: bool
    booking_seconds: float
    """For how long new nodes wait for their pods."""
    node_seconds: float
    """When it takes the nodes back, if that is sooner than the request says."""
    notice_seconds: float
    """How long pods have to leave nodes that were revoked."""


def cloud_of(annotations: dict[str, str]) -> Cloud:
    return Cloud(
        delay_seconds=seconds_in(annotations, DELAY_SECONDS, 2),
        in_stock=annotated(annotations, STOCK, "in|out", "in or out") != "out",
        booking_seconds=seconds_in(annotations, BOOKING_SECONDS, 600),
        node_seconds=seconds_in(annotations, NODE_SECONDS, float("inf")),
        notice_seconds=seconds_in(annotations, NOTICE_SECONDS, 30),
    )
