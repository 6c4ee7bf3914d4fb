"""Requests by h11, which loads at once. For a command, most of which make only a few.

What takes a proxy, or many connections at a time, is passed on to aiohttp.
"""

import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from multikueue.kube import failures
from multikueue.kube.transports.connection import Broken, Connection
from multikueue.kube.transports.interface import Answer, Request, Route, Transport, pooled

_MOST_AT_ONCE = 4
_KEPT_SECONDS = 15.0  # as aiohttp: a server or a NAT may drop one that is idle for longer


class LightTransport:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._busy: set[Connection] = set()
        self._idle: dict[Connection, float] = {}  # each with the time of its last use
        self._pooled: Transport | None = None
        self._is_closed = False

    def send(self, request: Request) -> AbstractAsyncContextManager[Answer]:
        if self._is_closed:
            raise Broken(failures.CLOSED)
        if not self._pooled and (self._route.proxy or len(self._busy) == _MOST_AT_ONCE):
            self._pooled = pooled(self._route)
        return self._pooled.send(request) if self._pooled else self._send(request)

    @asynccontextmanager
    async def _send(self, request: Request) -> AsyncIterator[Answer]:
        self._busy.add(connection := self._free_connection())
        try:
            yield await connection.exchange(request)
        finally:
            self._busy.remove(connection)
            if connection.is_reusable:
                self._idle[connection] = time.monotonic()
            else:
                connection.close()

    def _free_connection(self) -> Connection:
        while self._idle:
            connection, used = self._idle.popitem()
            if connection.is_reusable and time.monotonic() - used < _KEPT_SECONDS:
                return connection
            connection.close()
        return Connection(self._route)

    def cause_of(self, error: Exception) -> str | None:
        if isinstance(error, Broken):
            return str(error)
        return self._pooled.cause_of(error) if self._pooled else None

    async def close(self) -> None:
        self._is_closed = True
        for connection in (*self._busy, *self._idle):
            connection.close()
        if self._pooled:
            await self._pooled.close()
