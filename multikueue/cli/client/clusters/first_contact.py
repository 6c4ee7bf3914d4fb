"""The last steps of `cluster add`, each of which waits for the hub to see the worker."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from multikueue.cli.client import terminal
from multikueue.cli.client.clusters.checking import read_check
from multikueue.cli.client.clusters.proposals import read_bootstrap
from multikueue.cli.client.clusters.worker_account import (
    as_administrator,
)
from multikueue.cli.client.connection import Hub
from multikueue.cli.client.progress import progress
from multikueue.dispatch.onboarding.reports import Check
from multikueue.kube.client import KubeClient
from multikueue.model.errors import ApiError
from multikueue.model.objects import key_of
from multikueue.model.resources import (
    BY_KIND,
)

T = TypeVar("T")

_CONNECT_SECONDS = 15
_LOOK_SECONDS = 0.25


async def bootstrap(hub: Hub, worker: KubeClient, name: str) -> Check:
    """Creates what the worker lacks, and returns once the hub has seen that."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    proposal = await _once_served(partial(read_bootstrap, hub, name))
    for obj in proposal.objects:
        resource, (namespace, its_name) = BY_KIND[obj["kind"]], key_of(obj)
        with as_administrator(worker):
            if await worker.find(resource.path(namespace, its_name)) is None:
                await worker.create(resource.path(namespace), obj)
                terminal.say(f"{resource.kind} {'/'.join(filter(None, key_of(obj)))} created")
    for note in proposal.notes:
        terminal.note(note)
    with progress("Waiting for the hub to see them"):
        while (report := await read_check(hub, name)).findings and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
    return report


async def _once_served(read: Callable[[], Awaitable[T]]) -> T:
    """The hub answers 503 about a worker until it has read that one."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            return await read()
        except ApiError as error:
            if error.code != 503 or time.monotonic() > deadline:
                raise
        await asyncio.sleep(_LOOK_SECONDS)


async def once_connected(hub: Hub, name: str) -> Check:
    """New rights take a moment to reach each of a worker's API servers."""
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        report = await _once_served(partial(read_check, hub, name))
        if not report.is_shut_out or time.monotonic() > deadline:
            return report
        await asyncio.sleep(_LOOK_SECONDS)
