"""Requests that block until they are answered, and so need no event loop."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from http.client import HTTPResponse
from typing import TypeVar

from multikueue.kube.transports import causes
from multikueue.kube.transports.connection import Connection, NoAnswer, naming_failures
from multikueue.kube.transports.interface import Answer, Request, Route

_PIECE_BYTES = 2**20

T = TypeVar("T")
_Read = Callable[[], bytes]


class BlockingTransport:
    """A request's `seconds` limit each wait for the server, not their sum."""

    def __init__(self, route: Route) -> None:
        self._route = route
        self._idle: list[Connection] = []

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator[Answer]:
        with naming_failures():
            connection = self._idle.pop() if self._idle else Connection(self._route)
        is_reusable = False
        try:
            response = await self._wait_for(partial(connection.ask, request))
            yield _Answer(response, self._wait_for)
            is_reusable = response.isclosed()  # as it is once it has been read to its end
        finally:
            if is_reusable:
                self._idle.append(connection)
            else:
                self._drop(connection)

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)

    def cause_of(self, error: Exception) -> str | None:
        return causes.in_words(error) if isinstance(error, NoAnswer | TimeoutError) else None

    async def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    async def _wait_for(self, call: Callable[[], T]) -> T:
        with naming_failures():
            return call()

    def _drop(self, connection: Connection) -> None:
        connection.close()


class _Answer:
    """It is also its own headers and body."""

    def __init__(
        self, response: HTTPResponse, wait_for: Callable[[_Read], Awaitable[bytes]]
    ) -> None:
        self.status, self.reason = response.status, _in_utf8(response.reason)
        self.headers = self.content = self
        self._response, self._wait_for = response, wait_for

    def getall(self, key: str, default: list[str]) -> list[str]:
        found = self._response.headers.get_all(key, [])
        return [_in_utf8(each) for each in found] or default

    async def read(self) -> bytes:
        return await self._wait_for(self._response.read)

    async def iter_any(self) -> AsyncIterator[bytes]:
        while piece := await self._wait_for(partial(self._response.read1, _PIECE_BYTES)):
            yield piece
        if self._response.length:  # http.client checks this only when all is read at once
            raise NoAnswer(causes.CLOSED)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """http.client's `readline` takes a cut between two chunks for the end."""
        rest = b""
        async for piece in self.iter_any():
            *lines, rest = (rest + piece).split(b"\n")
            for line in lines:
                yield line + b"\n"
        if rest:
            yield rest


def _in_utf8(header: str) -> str:
    return header.encode("latin-1").decode(errors="replace").strip()
