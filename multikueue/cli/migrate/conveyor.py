"""Takes many jobs through three steps, of which only the second goes one by one and in order."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import TypeVar

from multikueue.cli.client.progress import progress_bar
from multikueue.model.objects import Object

_AT_ONCE = 32

Read = TypeVar("Read")
Begun = TypeVar("Begun")


async def convey(
    jobs: Sequence[Object],
    read: Callable[[Object], Awaitable[Read]],
    begin: Callable[[Object, Read], Awaitable[Begun]],
    end: Callable[[Object, Begun], Coroutine[None, None, None]],
) -> None:
    """After an error or Ctrl-C it begins no more, and ends those that it has begun."""
    endings, room, stop = [], asyncio.Semaphore(_AT_ONCE), asyncio.Event()

    def ended(ending: asyncio.Task[None]) -> None:
        room.release()
        advance()
        if ending.cancelled() or ending.exception():
            stop.set()

    async def begin_each() -> None:
        for start in range(0, len(jobs), _AT_ONCE):
            some = jobs[start : start + _AT_ONCE]
            for job, found in zip(some, await asyncio.gather(*map(read, some)), strict=True):
                await room.acquire()
                if stop.is_set():
                    return
                endings.append(asyncio.create_task(end(job, await begin(job, found))))
                endings[-1].add_done_callback(ended)

    with progress_bar("Moving", len(jobs)) as advance:
        beginning = asyncio.create_task(begin_each())
        try:
            await asyncio.wait([beginning])
        finally:
            stop.set()
            await asyncio.wait([beginning])
            errors = await asyncio.gather(beginning, *endings, return_exceptions=True)
    for error in filter(None, errors):
        raise error
