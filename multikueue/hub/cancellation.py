"""For loops that outlast the failures of a task group."""

import asyncio
from collections.abc import Coroutine


def raise_if_cancelled() -> None:
    """A group that is cancelled as one of its tasks fails raises only that failure."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError


def start_in(
    tasks: asyncio.TaskGroup, work: Coroutine[object, None, None]
) -> asyncio.Task[None] | None:
    """None if one of the group's tasks has just failed, of which its owner is yet to hear."""
    try:
        return tasks.create_task(work)
    except RuntimeError:
        work.close()
        return None
