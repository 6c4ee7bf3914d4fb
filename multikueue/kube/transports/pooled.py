"""Requests by aiohttp: any number at once, at little cost for each."""

import asyncio
import re
from contextlib import AbstractAsyncContextManager
from urllib.parse import quote, unquote_to_bytes

import aiohttp

from multikueue.kube.transports import causes
from multikueue.kube.transports.interface import CONNECT_SECONDS, Answer, Request, Route
from multikueue.kube.transports.resending import HungUp, middlewares_for

# A watch event is one line, which aiohttp limits to twice this. etcd holds objects of 1.5 MiB,
# and the server may escape each of their bytes as six.
_READ_BUFFER_BYTES = 5 * 2**20
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*(?=@)")


class PooledTransport:
    def __init__(self, route: Route) -> None:
        self._route = route
        self._proxy = route.proxy and _USER_AND_PASSWORD.sub(_as_latin1, route.proxy)
        # No cap on connections: watches would use it up. Callers bound their own requests.
        connector = aiohttp.TCPConnector(limit=0, ssl=route.tls)
        self._http = aiohttp.ClientSession(connector=connector, read_bufsize=_READ_BUFFER_BYTES)

    def send(self, request: Request) -> AbstractAsyncContextManager[Answer]:
        method, url, query, headers, data, seconds, idle_seconds = request
        connect = None if seconds else CONNECT_SECONDS
        return self._http.request(
            method,
            url,
            params=query,
            data=data,
            headers=headers,
            timeout=aiohttp.ClientTimeout(total=seconds, connect=connect, sock_read=idle_seconds),
            proxy=self._proxy,
            server_hostname=self._route.tls_server_name,
            allow_redirects=False,
            middlewares=middlewares_for(method),
        )

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def cause_of(self, error: Exception) -> str | None:
        if isinstance(error, aiohttp.ClientError | TimeoutError):
            return _in_words(error)
        # How aiohttp fails a request, or a read of its body, once the session is closing.
        is_closed = self._http.closed and isinstance(error, AssertionError | RuntimeError)
        return causes.CLOSED if is_closed else None

    async def close(self) -> None:
        await self._http.close()


def _as_latin1(signature: re.Match[str]) -> str:
    """aiohttp encodes it in Latin-1, which then gives the UTF-8 that kubectl sends."""
    parts = signature[0].split(":", 1)
    return ":".join(quote(unquote_to_bytes(each).decode("latin-1"), safe="") for each in parts)


def _in_words(error: Exception) -> str:
    """aiohttp's own text for the first two quotes a proxy's URL, password and all."""
    if isinstance(error, HungUp) and isinstance(error.__cause__, Exception):
        return _in_words(error.__cause__)
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return causes.BAD_URL
    if isinstance(error, aiohttp.ClientResponseError):
        is_refusal = isinstance(error, aiohttp.ClientHttpProxyError)
        return f"its proxy answers {error.status}" if is_refusal else causes.NOT_HTTP
    if isinstance(error, aiohttp.ClientPayloadError | aiohttp.ServerDisconnectedError):
        return causes.CLOSED
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return causes.AT_PROXY + causes.in_words(error.os_error)
    return causes.in_words(getattr(error, "os_error", error))
