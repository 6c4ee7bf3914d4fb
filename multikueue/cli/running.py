"""Runs a long-lived command until it is told to stop."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NoReturn

import uvloop
from click.exceptions import Exit

from multikueue.cli.interrupts import cleaning_up_at_ctrl_c
from multikueue.host.heap import collect_regularly, keep_pauses_short
from multikueue.telemetry.logs import LogFormat, start_logging

_INTERRUPTED = 130


def run_service(serve: Callable[[], Awaitable[None]], log_format: LogFormat = "logfmt") -> None:
    """Ctrl-C, SIGTERM and a closed terminal cancel it, so that it cleans up, and exits with 0."""

    async def until_signalled() -> None:
        collect_regularly()
        task = asyncio.ensure_future(serve())
        is_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        for number in (signal.SIGINT, signal.SIGTERM, *(() if is_nohup else (signal.SIGHUP,))):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    start_logging(log_format)
    keep_pauses_short()
    with cleaning_up_at_ctrl_c():
        uvloop.run(until_signalled())


def run_to_exit(work: Callable[[], Awaitable[bool]]) -> NoReturn:
    """For a command that ends by itself. `work` returns whether all went well."""
    code = _INTERRUPTED

    async def main() -> None:
        nonlocal code
        code = 0 if await work() else 1

    run_service(main)
    raise Exit(code)
