"""One HTTP connection: h11, which has no I/O of its own, on asyncio's streams."""

import asyncio
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import SplitResult, quote, urlencode, urlsplit

import h11
from aiohappyeyeballs import start_connection

from multikueue.kube import failures
from multikueue.kube.transports.interface import CONNECT_SECONDS, Request, Route

_READ_BYTES = 2**20
_NEXT_ADDRESS_SECONDS = 0.25  # as RFC 8305
_PORTS = {"http": 80, "https": 443}


class Broken(Exception):
    """Not an OSError, which the code that reads an answer may raise for reasons of its own."""


class Connection:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._http = h11.Connection(h11.CLIENT, max_incomplete_event_size=_READ_BYTES)
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._deadline: float | None = None
        self._idle_seconds: float | None = None
        self._is_closed = False

    @property
    def is_reusable(self) -> bool:
        if not self._streams or self._streams[0].at_eof() or self._streams[0].exception():
            return False
        return self._http.our_state is self._http.their_state is h11.DONE

    def close(self) -> None:
        self._is_closed = True
        if self._streams:
            self._streams[1].transport.abort()

    async def exchange(self, request: Request) -> "Answer":
        self._deadline = request.seconds and time.monotonic() + request.seconds
        self._idle_seconds = request.idle_seconds
        async with self._step(CONNECT_SECONDS):
            url = urlsplit(request.url)
            if self._streams:
                self._http.start_next_cycle()
            else:
                self._streams = await self._connect(url)
            if self._is_closed:
                raise Broken(failures.CLOSED)
            self._streams[1].write(
                b"".join(self._http.send(e) or b"" for e in _events(request, url))
            )
        while not isinstance(event := await self.next_event(), h11.Response):
            pass  # such as 100 Continue
        return Answer(event, self)

    async def _connect(self, url: SplitResult) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        host, port = url.hostname or "", url.port or _PORTS[url.scheme]
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        opened = await start_connection(found, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS)
        if url.scheme == "http":
            return await asyncio.open_connection(sock=opened, limit=_READ_BYTES)
        name = (self._route.tls_server_name or host).rstrip(".")
        return await asyncio.open_connection(
            sock=opened, limit=_READ_BYTES, ssl=self._route.tls, server_hostname=name
        )

    async def next_event(self) -> object:
        assert self._streams
        async with self._step(self._idle_seconds):
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(await self._streams[0].read(_READ_BYTES))
            return event

    @asynccontextmanager
    async def _step(self, seconds: float | None) -> AsyncIterator[None]:
        """h11's own texts are left out, as they may quote a credential."""
        left = seconds if self._deadline is None else self._deadline - time.monotonic()
        try:
            async with asyncio.timeout(left):
                yield
        except OSError as error:
            raise Broken(failures.in_words(error)) from error
        except h11.RemoteProtocolError:
            _, has_ended = self._http.trailing_data
            raise Broken(failures.CLOSED if has_ended else failures.NOT_HTTP) from None
        except (h11.LocalProtocolError, ValueError):
            raise Broken(failures.BAD_URL) from None


def _events(request: Request, url: SplitResult) -> list[h11.Event]:
    data, query = request.data or b"", urlencode(request.query or {})
    headers = [
        (b"Host", url.netloc.encode("idna")),
        *((name.encode(), value.strip().encode()) for name, value in request.headers),
        *([] if request.method == "GET" else [(b"Content-Length", b"%d" % len(data))]),
    ]
    target = quote(url.path, safe="/%:@") + (query and f"?{query}")
    head = h11.Request(method=request.method, target=target, headers=headers)
    return [head, h11.Data(data=data), h11.EndOfMessage()]


class Answer:
    """It is also its own headers and body."""

    def __init__(self, head: h11.Response, connection: Connection) -> None:
        self.status, self.reason = head.status_code, head.reason.decode(errors="replace")
        self.headers = self.content = self
        self._head, self._connection = head, connection

    def getall(self, key: str, default: list[str]) -> list[str]:
        found = (value for name, value in self._head.headers if name == key.lower().encode())
        return [value.decode(errors="replace") for value in found] or default

    async def iter_any(self) -> AsyncIterator[bytes]:
        while isinstance(event := await self._connection.next_event(), h11.Data):
            yield bytes(event.data)

    async def read(self) -> bytes:
        return b"".join([piece async for piece in self.iter_any()])

    async def __aiter__(self) -> AsyncIterator[bytes]:
        rest = b""
        async for piece in self.iter_any():
            *lines, rest = (rest + piece).split(b"\n")
            for line in lines:
                yield line + b"\n"
        if rest:
            yield rest
