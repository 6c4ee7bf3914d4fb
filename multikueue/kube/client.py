"""Requests to a Kubernetes API. Objects are plain JSON, so that unknown fields are kept."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, ItemsView, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

import aiohttp
import msgspec

from multikueue.kube import failures
from multikueue.kube.access.kubeconfig import Kubeconfig
from multikueue.kube.access.proxies import proxy_for
from multikueue.model.errors import ApiError, Problem
from multikueue.model.objects import Object, dig

Query = Mapping[str, str]

REQUEST_SECONDS = 30.0
PAGE_SIZE = 500
# A watch event is one line, which aiohttp limits to twice this. etcd holds objects of 1.5 MiB,
# and the server may escape each of their bytes as six.
_READ_BUFFER_BYTES = 5 * 2**20
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_TRIES = 10  # as client-go, for a server that answers 429 with Retry-After

T = TypeVar("T")


class Unreachable(Problem):
    """No answer came, so the request may or may not have taken effect."""


class KubeClient:
    """Use as `async with KubeClient(kubeconfig) as client`."""

    def __init__(self, kubeconfig: Kubeconfig) -> None:
        self.kubeconfig = kubeconfig

    async def __aenter__(self) -> Self:
        try:
            await self.kubeconfig.load()
        except asyncio.CancelledError:
            await self.kubeconfig.close()
            raise
        self._proxy = self.kubeconfig.cluster.proxy_url or proxy_for(self.server)
        # No cap on connections: watches would use it up. Callers bound their own requests.
        connector = aiohttp.TCPConnector(limit=0, ssl=self.kubeconfig.tls_context())
        self._http = aiohttp.ClientSession(connector=connector, read_bufsize=_READ_BUFFER_BYTES)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()
        await self.kubeconfig.close()

    @property
    def server(self) -> str:
        return self.kubeconfig.cluster.server.rstrip("/")

    async def get(self, path: str, query: Query | None = None) -> Object:
        return await self.request("GET", path, query=query)

    async def find(self, path: str) -> Object | None:
        try:
            return await self.get(path)
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    async def pages(
        self, path: str, query: Query | None = None, *, headers: Mapping[str, str] | None = None
    ) -> AsyncIterator[Object]:
        query = {**(query or {}), "limit": str(PAGE_SIZE)}
        while True:
            page = await self.request("GET", path, query=query, headers=headers)
            yield page
            if not (token := dig(page, "metadata", "continue")):
                return
            query = {**query, "continue": token}

    async def items(self, path: str, query: Query | None = None) -> list[Object]:
        return [item async for page in self.pages(path, query) for item in page["items"] or ()]

    async def create(self, path: str, obj: Object, query: Query | None = None) -> Object:
        return await self.request("POST", path, obj, query)

    async def replace(self, path: str, obj: Object) -> Object:
        return await self.request("PUT", path, obj)

    async def patch(self, path: str, patch: Object, query: Query | None = None) -> Object:
        """A merge patch. A `metadata.uid` or `resourceVersion` in it is a precondition."""
        headers = {"Content-Type": "application/merge-patch+json"}
        return await self.request("PATCH", path, patch, query, headers=headers)

    async def delete(
        self,
        path: str,
        *,
        uid: str | None = None,
        version: str | None = None,
        foreground: bool = False,
    ) -> None:
        preconditions = {"uid": uid, "resourceVersion": version}
        # A Job's default is to leave its pods behind.
        policy = "Foreground" if foreground else "Background"
        options = {"propagationPolicy": policy, "preconditions": preconditions}
        await self.request("DELETE", path, options)

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        query: Query | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        seconds: float = REQUEST_SECONDS,
    ) -> Object:
        timeout = aiohttp.ClientTimeout(total=seconds)
        async with self._open(method, path, body, query, headers, timeout) as response:
            return await self._object_in(response)

    async def create_with_warnings(
        self, path: str, obj: Object, query: Query, headers: Mapping[str, str] | None
    ) -> tuple[Object, list[str]]:
        """Also what kubectl would print after `Warning:`."""
        timeout = aiohttp.ClientTimeout(total=REQUEST_SECONDS)
        async with self._open("POST", path, obj, query, headers, timeout) as response:
            quoted = _WARNING.findall(",".join(response.headers.getall("Warning", ())))
            return await self._object_in(response), [re.sub(r"\\(.)", r"\1", q) for q in quoted]

    async def _object_in(self, response: aiohttp.ClientResponse) -> Object:
        try:
            return msgspec.json.decode(await response.read(), type=Object)
        except msgspec.DecodeError:
            raise self.not_kubernetes() from None

    def read(self, reply: Object, into: type[T]) -> T:
        """A gateway in place of the server may answer 200 with any JSON at all."""
        try:
            return msgspec.convert(reply, into)
        except msgspec.ValidationError:
            raise self.not_kubernetes() from None

    def not_kubernetes(self) -> Unreachable:
        return Unreachable(f"{self.server} does not answer as Kubernetes does")

    @asynccontextmanager
    async def stream(
        self,
        path: str,
        query: Query | None = None,
        *,
        idle_seconds: float | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """The body of a GET that may last long, such as a watch or a log."""
        timeout = aiohttp.ClientTimeout(connect=REQUEST_SECONDS, sock_read=idle_seconds)
        async with self._open("GET", path, None, query, headers, timeout) as response:
            yield response.content

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: Any,
        query: Query | None,
        headers: Mapping[str, str] | None,
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        data, began = None if body is None else msgspec.json.encode(body), time.monotonic()
        try:
            for tried in range(1, _TRIES + 1):
                authorization = await self.kubeconfig.authorization()
                async with self._http.request(
                    method,
                    self.server + path,
                    params=query,
                    data=data,
                    headers=[*_headers(headers, authorization), *self.kubeconfig.impersonation],
                    timeout=timeout,
                    proxy=self._proxy,
                    server_hostname=self.kubeconfig.cluster.tls_server_name,
                    allow_redirects=False,
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    failure = await failures.error_in(response)
                    wait = response.headers.get("Retry-After", "")
                if failure.code == 401 and tried == 1:
                    await self.kubeconfig.refused(authorization)
                elif tried < _TRIES and failures.passes(failure, method, wait, began):
                    await asyncio.sleep(min(int(wait), REQUEST_SECONDS))
                else:
                    raise failure
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unreachable(f"cannot reach {self.server}: {failures.in_words(error)}") from error
        except (AssertionError, RuntimeError) as error:
            # How aiohttp fails a request, or a read of its body, once the session is closing.
            if not self._http.closed:
                raise
            raise Unreachable(f"cannot reach {self.server}: {failures.CLOSED}") from error


def _headers(extra: Mapping[str, str] | None, authorization: str | None) -> ItemsView[str, str]:
    return {
        "Accept": "application/json, */*",
        "Content-Type": "application/json",
        "User-Agent": "multikueue",
        **(extra or {}),
        **({"Authorization": authorization} if authorization else {}),
    }.items()
