"""Runs the work of a command that Ctrl-C may end."""

import asyncio
import signal
import threading
from collections.abc import Awaitable
from types import FrameType
from typing import TypeVar

from multikueue.cli.interrupts import cleaning_up_at_ctrl_c

T = TypeVar("T")


def run_until_ctrl_c(work: Awaitable[T]) -> T:
    """Ctrl-C cancels it, and is raised as KeyboardInterrupt once it has cleaned up."""
    with cleaning_up_at_ctrl_c():
        return asyncio.run(_cancelled_between_callbacks(work))


async def _cancelled_between_callbacks(work: Awaitable[T]) -> T:
    """asyncio's own handler cancels at any instruction, which breaks a callback that is running."""
    loop, cancel = asyncio.get_running_loop(), signal.getsignal(signal.SIGINT)
    if not callable(cancel) or threading.current_thread() is not threading.main_thread():
        return await work

    def put_off(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, cancel)  # so that more of them end a loop that is stuck
        loop.call_soon_threadsafe(cancel, number, frame)

    signal.signal(signal.SIGINT, put_off)
    try:
        return await work
    finally:
        signal.signal(signal.SIGINT, cancel)
