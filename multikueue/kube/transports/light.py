"""Requests by urllib3, each in a thread. For a small command, since it loads far sooner."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import cached_property, partial
from http.client import BadStatusLine, IncompleteRead, RemoteDisconnected
from threading import Thread
from typing import Any, TypeVar
from urllib.parse import unquote, urlencode

import urllib3
from urllib3 import exceptions

from multikueue.kube.transports import causes
from multikueue.kube.transports.interface import CONNECT_SECONDS, Request, Route

_KEPT_CONNECTIONS = 64  # urllib3 logs a warning for each one beyond
_PIECE_BYTES = 2**20

T = TypeVar("T")


class LightTransport:
    def __init__(self, route: Route) -> None:
        self._route = route
        urllib3.disable_warnings(exceptions.InsecureRequestWarning)  # the kubeconfig asks for it

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        tls, name, proxy = self._route
        settings: dict[str, Any] = {"ssl_context": tls, "server_hostname": name}
        settings |= {"maxsize": _KEPT_CONNECTIONS, "retries": False}
        if not proxy:
            return urllib3.PoolManager(**settings)
        user = urllib3.util.parse_url(proxy).auth
        signed = urllib3.make_headers(proxy_basic_auth=user and unquote(user, "latin-1"))
        return urllib3.ProxyManager(proxy, proxy_headers=signed, proxy_ssl_context=tls, **settings)

    @asynccontextmanager
    async def send(self, request: Request) -> AsyncIterator["_Answer"]:
        headers = urllib3.HTTPHeaderDict()
        for name, value in request.headers:
            headers.add(name, value.encode().decode("latin-1"))  # so that UTF-8 is sent
        query = f"?{urlencode(request.query, errors='replace')}" if request.query else ""
        ask = partial(
            self._pool.urlopen,
            request.method,
            request.url + query,
            body=request.data,
            headers=headers,
            timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=request.idle_seconds),
            redirect=False,
            preload_content=False,
        )
        async with asyncio.timeout(request.seconds):
            response = await _in_thread(ask)
            try:
                yield _Answer(response)
            finally:
                if not response.closed:  # to close it waits for any read that was abandoned
                    Thread(target=response.close, daemon=True).start()

    def cause_of(self, error: Exception) -> str | None:
        return _in_words(error) if isinstance(error, exceptions.HTTPError | TimeoutError) else None

    async def close(self) -> None:
        if "_pool" in vars(self):
            for key in self._pool.pools.keys():  # noqa: SIM118, as it refuses to be iterated
                self._pool.pools[key].close()


class _Answer:
    """It is also its own headers and body."""

    def __init__(self, response: urllib3.BaseHTTPResponse) -> None:
        self.status, self.reason = response.status, response.reason
        self.headers = self.content = self
        self._response = response

    def getall(self, key: str, default: list[str]) -> list[str]:
        found = self._response.headers.getlist(key)
        return [each.encode("latin-1").decode(errors="replace") for each in found] or default

    async def read(self) -> bytes:
        return await _in_thread(self._response.read)

    def iter_any(self) -> AsyncIterator[bytes]:
        return _each_in_thread(self._response.stream(_PIECE_BYTES))

    def __aiter__(self) -> AsyncIterator[bytes]:
        return _each_in_thread(iter(self._response))


async def _each_in_thread(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
    while (piece := await _in_thread(partial(next, pieces, None))) is not None:
        yield piece


async def _in_thread(call: Callable[[], T]) -> T:
    """After Ctrl-C, Python would wait for the threads of `asyncio.to_thread` before it exits."""
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


def _in_words(error: Exception) -> str:
    """urllib3's own text for the first quotes a proxy's URL, password and all."""
    if isinstance(error, exceptions.LocationValueError):
        return causes.BAD_URL
    if isinstance(error, exceptions.ProxyError):
        return causes.AT_PROXY + _in_words(error.original_error)
    if isinstance(error, RemoteDisconnected | IncompleteRead):
        return causes.CLOSED
    if isinstance(error, BadStatusLine):
        return causes.NOT_HTTP
    if isinstance(error, TimeoutError):
        return causes.SILENT
    if isinstance(error, OSError):
        return causes.in_words(error)
    inner = [each for each in (error.__cause__, *error.args) if isinstance(each, Exception)]
    return _in_words(inner[0]) if inner else causes.CLOSED
