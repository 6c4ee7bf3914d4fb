"""Watches on jobs that outlast a restart of the hub."""

import asyncio
import select
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import asynccontextmanager, suppress

from multikueue.dispatch.reports.job_reports import JOB_SUMMARY
from multikueue.kube.client import KubeClient
from multikueue.kube.informer import Handler, Informer
from multikueue.model.objects import Key

_STDOUT = 1
_READER_LOOK_SECONDS = 0.25
REFRESH_SECONDS = 2.0
"""Reasons are worked out when asked for, so no watch tells of a new one."""

_MOST_WATCHED_BY_NAME = 16


def informers_for(client: KubeClient, keys: Collection[Key], handler: Handler) -> list[Informer]:
    """Of the summaries of the jobs of these names, and maybe others. No name stands for any."""
    if len(keys) > _MOST_WATCHED_BY_NAME or not all(name for _, name in keys):
        return [
            Informer(client, JOB_SUMMARY, handler, namespace=each) for each in {k[0] for k in keys}
        ]
    return [
        Informer(
            client,
            JOB_SUMMARY,
            handler,
            namespace=space,
            query={"fieldSelector": f"job.name={name}"},
        )
        for space, name in set(keys)
    ]


@asynccontextmanager
async def running(informers: Collection[Informer]) -> AsyncIterator[None]:
    """Enters once they have listed what exists."""
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(informer.run_forever()) for informer in informers]
        for informer in informers:
            await informer.synced.wait()
        yield
        cancel_all(tasks)


@asynccontextmanager
async def while_output_is_read() -> AsyncIterator[None]:
    """A job may be quiet for hours, and until the next write nothing would say that `head` left."""

    async def look() -> None:
        output = select.poll()
        output.register(_STDOUT, select.POLLERR)
        while not output.poll(0):
            await asyncio.sleep(_READER_LOOK_SECONDS)
        raise BrokenPipeError

    async with asyncio.TaskGroup() as group:
        looking = group.create_task(look())
        yield
        looking.cancel()


def cancel_all(tasks: Iterable[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()


async def pause_until(changed: asyncio.Event) -> None:
    """Or until it is time to refresh."""
    with suppress(TimeoutError):
        async with asyncio.timeout(REFRESH_SECONDS):
            await changed.wait()
    changed.clear()
