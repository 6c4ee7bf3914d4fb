"""What `KubeClient` needs of a transport. The names of an answer's parts are aiohttp's."""

import ssl
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

Query = Mapping[str, str]

CONNECT_SECONDS = 30.0


class Route(NamedTuple):
    server: str
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None


class Request(NamedTuple):
    method: str
    url: str
    query: Query | None
    headers: Sequence[tuple[str, str]]
    data: bytes | None
    seconds: float | None
    """For all of it, to the end of the answer."""
    idle_seconds: float | None


class Body(Protocol):
    def __aiter__(self) -> AsyncIterator[bytes]:
        """Its lines, with their ends."""

    def iter_any(self) -> AsyncIterator[bytes]:
        """Its pieces, as they come."""

    async def read(self) -> bytes: ...


class Headers(Protocol):
    def getall(self, key: str, default: list[str], /) -> list[str]: ...


class Answer(Protocol):
    @property
    def status(self) -> int: ...

    @property
    def reason(self) -> str | None: ...

    @property
    def headers(self) -> Headers: ...

    @property
    def content(self) -> Body: ...

    async def read(self) -> bytes: ...


class Transport(Protocol):
    def send(self, request: Request) -> AbstractAsyncContextManager[Answer]:
        """It follows no redirect, and sends nothing twice but a GET that was hung up on."""

    async def pause(self, seconds: float) -> None:
        """Before a request is sent again."""

    def cause_of(self, error: Exception) -> str | None:
        """In words, if the error came from sending a request or from reading its answer."""

    async def close(self) -> None: ...
