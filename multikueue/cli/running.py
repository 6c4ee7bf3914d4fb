"""Runs a long-lived command until it is told to stop."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvloop

from multikueue.telemetry.logs import LogFormat, start_logging


def run_service(serve: Callable[[], Awaitable[None]], log_format: LogFormat = "logfmt") -> None:
    """Ctrl-C and SIGTERM cancel it, so that it cleans up, and the exit status is then 0."""

    async def until_signalled() -> None:
        task = asyncio.ensure_future(serve())
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    start_logging(log_format)
    uvloop.run(until_signalled())
