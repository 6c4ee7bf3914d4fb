"""Runs a small command: a few requests, each after the last, with no event loop.

asyncio would add a tenth to its time. The work is still a coroutine, so that it shares the client
with all other code, but on a blocking transport nothing in it is ever suspended.
"""

from collections.abc import Coroutine
from typing import TypeVar

from click.exceptions import Exit

from multikueue.cli.client import connection
from multikueue.cli.client.connection import Command, Hub
from multikueue.cli.interrupts import cleaning_up_at_ctrl_c
from multikueue.kube.client import light
from multikueue.kube.transports.blocking import BlockingTransport
from multikueue.model.errors import ApiError

T = TypeVar("T")


def run(kubeconfig: str | None, context: str | None, namespace: str | None, work: Command) -> None:
    connection.prepare(namespace)
    config = connection.of_user(kubeconfig, context, read_once=True)
    is_plain = config.is_plain()

    async def connected() -> bool:
        async with connection.connected(config, BlockingTransport if is_plain else light) as client:
            return await _checking_if_refused(Hub(client, namespace), work)

    if is_plain:
        succeeded = run_without_loop(connected())
    else:
        from multikueue.cli.client.loop import run_until_ctrl_c

        succeeded = run_until_ctrl_c(connected())
    if not succeeded:
        raise Exit(1)


def run_without_loop(work: Coroutine[None, None, T]) -> T:
    try:
        with cleaning_up_at_ctrl_c():
            work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError(f"{work} needs an event loop")


async def _checking_if_refused(hub: Hub, work: Command) -> bool:
    """To ask first whether the server is a hub would cost a round trip."""
    try:
        with connection.advising_on_the_way_in(hub.client):
            return await work(hub)
    except ApiError:
        await connection.check_is_hub(hub.client)
        raise
