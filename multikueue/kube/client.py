"""Requests to a Kubernetes API. Objects are plain JSON, so that unknown fields are kept."""

import re
import time
from collections.abc import AsyncIterator, Callable, ItemsView, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self, TypeVar

import msgspec

from multikueue.kube import failures
from multikueue.kube.access.kubeconfig import Kubeconfig
from multikueue.kube.transports.interface import Answer, Body, Query, Request, Route, Transport
from multikueue.model.errors import Problem, ignoring
from multikueue.model.objects import Object, dig

__all__ = ["PAGE_SIZE", "REQUEST_SECONDS", "KubeClient", "Query", "Unreachable", "light", "pooled"]

REQUEST_SECONDS = 30.0
PAGE_SIZE = 500
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_TRIES = 10  # as client-go, for a server that answers 429 with Retry-After

T = TypeVar("T")


class Unreachable(Problem):
    """No answer came, so the request may or may not have taken effect."""


def pooled(route: Route) -> Transport:
    """Imported only now, since aiohttp loads more slowly than all the rest of a small command."""
    from multikueue.kube.transports.pooled import PooledTransport

    return PooledTransport(route)


def light(route: Route) -> Transport:
    """For a few requests in an event loop. http.client can use a proxy only as a plain tunnel."""
    from multikueue.kube.transports.threaded import ThreadedTransport

    if route.proxy and not (route.proxy.startswith("http:") and route.server.startswith("https:")):
        return pooled(route)
    return ThreadedTransport(route)


class KubeClient:
    """Use as `async with KubeClient(kubeconfig) as client`."""

    def __init__(
        self, kubeconfig: Kubeconfig, transport: Callable[[Route], Transport] = pooled
    ) -> None:
        self.kubeconfig = kubeconfig
        self._new_transport = transport

    async def __aenter__(self) -> Self:
        try:
            await self.kubeconfig.load()
        except BaseException:  # such as a cancellation, which would leave a plugin running
            await self.kubeconfig.close()
            raise
        cluster, tls = self.kubeconfig.cluster, self.kubeconfig.tls_context()
        self._route = Route(self.server, tls, cluster.tls_server_name, cluster.proxy)
        self._transport = self._new_transport(self._route)
        return self

    async def change_to(self, transport: Callable[[Route], Transport]) -> None:
        """While no request is under way."""
        await self._transport.close()
        self._transport = transport(self._route)

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()
        await self.kubeconfig.close()

    @property
    def server(self) -> str:
        return self.kubeconfig.cluster.server.rstrip("/")

    async def get(self, path: str, query: Query | None = None) -> Object:
        return await self.request("GET", path, query=query)

    async def find(self, path: str) -> Object | None:
        with ignoring(404):
            return await self.get(path)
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
        async with self._open(method, path, body, query, headers, seconds) as response:
            return await self._object_in(response)

    async def create_with_warnings(
        self, path: str, obj: Object, query: Query, headers: Mapping[str, str] | None
    ) -> tuple[Object, list[str]]:
        """Also what kubectl would print after `Warning:`."""
        async with self._open("POST", path, obj, query, headers, REQUEST_SECONDS) as response:
            quoted = _WARNING.findall(",".join(response.headers.getall("Warning", [])))
            return await self._object_in(response), [re.sub(r"\\(.)", r"\1", q) for q in quoted]

    async def _object_in(self, response: Answer) -> Object:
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
    ) -> AsyncIterator[Body]:
        """The body of a GET that may last long, such as a watch or a log."""
        async with self._open("GET", path, None, query, headers, None, idle_seconds) as response:
            yield response.content

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        body: Any,
        query: Query | None,
        headers: Mapping[str, str] | None,
        seconds: float | None,
        idle_seconds: float | None = None,
    ) -> AsyncIterator[Answer]:
        data, began = None if body is None else msgspec.json.encode(body), time.monotonic()
        try:
            for tried in range(1, _TRIES + 1):
                authorization = await self.kubeconfig.authorization()
                fields = [*_headers(headers, authorization), *self.kubeconfig.impersonation]
                url = self.server + path
                request = Request(method, url, query, fields, data, seconds, idle_seconds)
                async with self._transport.send(request) as response:
                    if response.status < 300:
                        yield response
                        return
                    failure = await failures.error_in(response, method, path)
                    wait, *_ = response.headers.getall("Retry-After", [""])
                if failure.code == 401 and tried == 1:
                    await self.kubeconfig.refused(authorization)
                elif tried < _TRIES and failures.passes(failure, method, wait, began):
                    await self._transport.pause(min(int(wait), REQUEST_SECONDS))
                else:
                    raise failure
        except Exception as error:
            if (cause := self._transport.cause_of(error)) is None:
                raise
            raise Unreachable(f"cannot reach {self.server}: {cause}") from error


def _headers(extra: Mapping[str, str] | None, authorization: str | None) -> ItemsView[str, str]:
    return {
        "Accept": "application/json, */*",
        "Content-Type": "application/json",
        "User-Agent": "multikueue",
        **(extra or {}),
        **({"Authorization": authorization} if authorization else {}),
    }.items()
