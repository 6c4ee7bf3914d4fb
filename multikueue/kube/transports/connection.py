"""One connection by http.client, which is kept alive between requests."""

import select
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import client
from io import BufferedReader
from typing import cast
from urllib.parse import quote, unquote, urlencode, urlsplit

from multikueue.kube.access.credentials import basic
from multikueue.kube.transports import causes
from multikueue.kube.transports.interface import CONNECT_SECONDS, Request, Route

_AS_WRITTEN = "%/:@!$&'()*+,;="
_HUNG_UP = ConnectionError, ssl.SSLEOFError


class NoAnswer(Exception):
    """Its text is the cause."""


class _Head:
    """Stands in for an answer's stream while its status and headers are read."""

    def __init__(self, stream: BufferedReader) -> None:
        self._stream, self.close = stream, stream.close

    def readline(self, limit: int) -> bytes:
        line = self._stream.readline(limit)
        is_cut = len(line) < limit and not line.endswith(b"\n")
        if is_cut and b"HTTP/".startswith(line[:5]):  # any other is not HTTP, or has nothing next
            raise ConnectionResetError
        return line


class _Response(client.HTTPResponse):
    def begin(self) -> None:
        """http.client takes a cut in the headers for their end, and so for an empty answer."""
        stream, self.fp = self.fp, cast(BufferedReader, _Head(self.fp))
        try:
            super().begin()
        finally:
            self.fp = self.fp and stream


class Connection(client.HTTPConnection):
    """Not an HTTPSConnection, which checks a certificate only against the name that it dials."""

    response_class = _Response

    def __init__(self, route: Route) -> None:
        super().__init__(*_address(route.proxy or route.server), timeout=CONNECT_SECONDS)
        self._route = route
        if route.proxy:
            host, port = _address(route.server)
            host = f"[{host}]" if ":" in host else host.encode("idna").decode()
            self.set_tunnel(host, port, {"Host": f"{host}:{port}", **_signed_for(route.proxy)})

    def connect(self) -> None:
        server, tls, tls_server_name, proxy = self._route
        with naming_failures(causes.AT_PROXY if proxy else ""):
            super().connect()
        if server.startswith("https:"):
            name = (tls_server_name or _address(server)[0]).rstrip(".")
            self.sock = tls.wrap_socket(self.sock, server_hostname=name)

    def ask(self, request: Request) -> client.HTTPResponse:
        """Returns once the answer's headers have come."""
        if self._is_open():
            if request.method != "GET":
                return self._exchange(request)
            with suppress(*_HUNG_UP):  # the server may have been closing it just then
                return self._exchange(request)
        self.close()
        self.connect()
        return self._exchange(request)

    def _exchange(self, request: Request) -> client.HTTPResponse:
        self.sock.settimeout(request.idle_seconds or request.seconds)
        url = urlsplit(request.url)
        query = f"?{urlencode(request.query, errors='replace')}" if request.query else ""
        self.putrequest(request.method, quote(url.path, _AS_WRITTEN) + query, skip_host=True)
        self.putheader("Host", url.netloc.encode("idna"))
        for name, value in request.headers:
            self.putheader(name, value.encode())
        if request.data is not None:
            self.putheader("Content-Length", str(len(request.data)))
        with suppress(*_HUNG_UP):  # a server may refuse a body before it has read it all
            self.endheaders(request.data)
        return self.getresponse()

    def _is_open(self) -> bool:
        """Between requests there is nothing to read but the server's goodbye."""
        if self.sock is None:
            return False
        incoming = select.poll()
        incoming.register(self.sock, select.POLLIN)
        return not incoming.poll(0)


def _address(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    if not parts.hostname:
        raise client.InvalidURL
    usual = client.HTTPS_PORT if parts.scheme == "https" else client.HTTP_PORT
    return parts.hostname, usual if parts.port is None else parts.port


def _signed_for(proxy: str) -> dict[str, str]:
    parts = urlsplit(proxy)
    if not (parts.username or parts.password):
        return {}
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    return {"Proxy-Authorization": basic(user, password)}


@contextmanager
def naming_failures(where: str = "") -> Iterator[None]:
    """So that they are not taken for the caller's own, such as a closed pipe."""
    try:
        yield
    except (OSError, client.HTTPException, ValueError) as error:
        raise NoAnswer(where + _in_words(error)) from error


def _in_words(error: Exception) -> str:
    if isinstance(error, client.IncompleteRead):
        return causes.CLOSED
    if isinstance(error, TimeoutError):
        return causes.SILENT
    if isinstance(error, OSError):
        return causes.in_words(error)
    return causes.BAD_URL if isinstance(error, client.InvalidURL | ValueError) else causes.NOT_HTTP
