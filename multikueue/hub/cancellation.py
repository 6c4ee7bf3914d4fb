"""For loops that outlast the failures of a task group."""

import asyncio


def raise_if_cancelled() -> None:
    """A group that is cancelled as one of its tasks fails raises only that failure."""
    task = asyncio.current_task()
    if task and task.cancelling():
        raise asyncio.CancelledError
