"""A server's open connections, kept to a number by closing those that have been idle longest.

Refusing new ones instead would let one client that leaks connections lock all the others out.
"""

import asyncio
import logging
import math
import socket
import ssl
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aiohttp import web

log = logging.getLogger(__name__)

_GRACE_SECONDS = 1.0  # for a new connection to shake hands and bring its first request
_PAUSE_SECONDS = 0.02
_WARN_EVERY_SECONDS = 60.0


class _Connection(asyncio.Protocol):
    """Stands in front of aiohttp's protocol, which tells no one that its connection has gone."""

    def __init__(self, handler: asyncio.Protocol, peer: str, gone: Callable[[Any], None]) -> None:
        self.handler = handler
        self.peer = peer
        self.spared_until = time.monotonic() + _GRACE_SECONDS
        self.is_new = True
        self.end: Callable[[], object]
        self._gone = gone

    def connection_made(self, transport: Any) -> None:
        self.end = transport.abort
        self.handler.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._gone(self.handler)
        self.handler.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self.handler.data_received(data)

    def pause_writing(self) -> None:
        self.handler.pause_writing()

    def resume_writing(self) -> None:
        self.handler.resume_writing()


class Connections:
    def __init__(self, most: int) -> None:
        self.most = most
        self._idle = OrderedDict[object, _Connection]()
        self._busy: dict[object, _Connection] = {}
        """Both are by aiohttp's protocol."""
        self._warned_at = -math.inf

    @property
    def spare(self) -> int:
        """How many more requests could be under way."""
        return self.most - len(self._busy)

    def take_if_new(self, request: web.Request) -> bool:
        """True once for each connection."""
        if not ((connection := self._idle.get(request.protocol)) and connection.is_new):
            return False
        connection.is_new = False
        return True

    @contextmanager
    def keeping(self, request: web.Request) -> Iterator[None]:
        """Meanwhile its connection is not idle."""
        handler = request.protocol
        if connection := self._idle.pop(handler, None):
            connection.spared_until, self._busy[handler] = 0, connection
        try:
            yield
        finally:
            if connection := self._busy.pop(handler, None):
                self._idle[handler] = connection

    async def accept(
        self, listener: socket.socket, server: web.Server, tls: ssl.SSLContext | None
    ) -> None:
        """Until cancelled. The loop's own server would give no hold on a handshake."""
        async with asyncio.TaskGroup() as handshakes:
            while True:
                try:
                    sock, (peer, *_) = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:
                    self._warn(f"cannot accept a connection: {error.strerror}")
                    await asyncio.sleep(_PAUSE_SECONDS)
                    continue
                connection = _Connection(server(), peer, self._forget)
                connection.end = handshakes.create_task(self._greet(connection, sock, tls)).cancel
                self._idle[connection.handler] = connection
                await self._make_room()

    async def _greet(
        self, connection: _Connection, sock: socket.socket, tls: ssl.SSLContext | None
    ) -> None:
        try:
            loop = asyncio.get_running_loop()
            await loop.connect_accepted_socket(lambda: connection, sock, ssl=tls)
        except Exception:  # no one client may end the accepting
            self._forget(connection.handler)

    async def _make_room(self) -> None:
        """Meanwhile new connections wait in the kernel's backlog."""
        while len(self._idle) > self.spare:
            oldest = next(iter(self._idle.values()), None)
            if oldest is None or time.monotonic() < oldest.spared_until:
                await asyncio.sleep(_PAUSE_SECONDS)
                continue
            why = f"all {self.most} connections are open, so idle ones are being closed"
            self._warn(f"{why}, such as one from {oldest.peer}")
            self._forget(oldest.handler)
            oldest.end()

    def _forget(self, handler: object) -> None:
        self._idle.pop(handler, None)
        self._busy.pop(handler, None)

    def _warn(self, message: str) -> None:
        if time.monotonic() >= self._warned_at + _WARN_EVERY_SECONDS:
            self._warned_at = time.monotonic()
            log.warning(message)
