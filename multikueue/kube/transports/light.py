"""Requests by http.client, each in a thread. For a small command, since it loads far sooner."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from http.client import HTTPResponse
from threading import Thread
from typing import TypeVar

from multikueue.kube.transports import causes
from multikueue.kube.transports.blocking import Connection, NoAnswer, naming_failures
from multikueue.kube.transports.interface import Request, Route

_PIECE_BYTES = 2**20

T = TypeVar("T")


class LightTransport:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._idle: list[Connection] = []

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator["_Answer"]:
        with naming_failures():
            connection = self._idle.pop() if self._idle else Connection(self._route)
        is_reusable = False
        try:
            async with asyncio.timeout(request.seconds):
                response = await _in_thread(partial(connection.ask, request))
                yield _Answer(response)
            is_reusable = response.isclosed()  # as it is once it has been read to its end
        finally:
            if is_reusable:
                self._idle.append(connection)
            else:  # to close it waits for any read that was abandoned
                Thread(target=connection.close, daemon=True).start()

    def cause_of(self, error: Exception) -> str | None:
        return causes.in_words(error) if isinstance(error, NoAnswer | TimeoutError) else None

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class _Answer:
    """It is also its own headers and body."""

    def __init__(self, response: HTTPResponse) -> None:
        self.status, self.reason = response.status, response.reason
        self.headers = self.content = self
        self._response = response

    def getall(self, key: str, default: list[str]) -> list[str]:
        found = self._response.headers.get_all(key, [])
        return [each.encode("latin-1").decode(errors="replace") for each in found] or default

    async def read(self) -> bytes:
        return await _in_thread(self._response.read)

    def iter_any(self) -> AsyncIterator[bytes]:
        return self._pieces(partial(self._response.read1, _PIECE_BYTES))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._pieces(self._response.readline)

    async def _pieces(self, read: Callable[[], bytes]) -> AsyncIterator[bytes]:
        while piece := await _in_thread(read):
            yield piece
        if self._response.length:  # http.client checks this only when all is read at once
            raise NoAnswer(causes.CLOSED)


async def _in_thread(call: Callable[[], T]) -> T:
    """After Ctrl-C, Python would wait for the threads of `asyncio.to_thread` before it exits."""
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
