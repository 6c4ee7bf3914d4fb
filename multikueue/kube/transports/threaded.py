"""The blocking transport for an event loop: each of its calls waits in a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from threading import Thread
from typing import TypeVar

from multikueue.kube.transports.blocking import BlockingTransport
from multikueue.kube.transports.connection import Connection, naming_failures
from multikueue.kube.transports.interface import Answer, Request

T = TypeVar("T")


class ThreadedTransport(BlockingTransport):
    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Answer]:
        async with asyncio.timeout(request.seconds), super().send(request) as answer:
            yield answer

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def _wait_for(self, call: Callable[[], T]) -> T:
        """After Ctrl-C, Python would wait for the threads of `asyncio.to_thread` to end."""
        outcome = Future[T]()
        outcome.set_running_or_notify_cancel()

        def run() -> None:
            try:
                with naming_failures():
                    outcome.set_result(call())
            except Exception as error:
                outcome.set_exception(error)

        Thread(target=run, daemon=True).start()
        return await asyncio.wrap_future(outcome)

    def _drop(self, connection: Connection) -> None:
        """To close it waits for any read that was abandoned."""
        Thread(target=connection.close, daemon=True).start()
