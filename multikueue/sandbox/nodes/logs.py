"""A simulated pod's log, and the kubelet endpoint that kube-apiserver reads it from."""

import asyncio
import ssl
import sys
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from aiohttp import web

from multikueue.host.ports import LOOPBACK
from multikueue.host.serving import serving
from multikueue.model.objects import Key, parse_time


class PodLog:
    def __init__(self) -> None:
        self._lines: list[tuple[float, str]] = []
        self._closed = False
        self._changed = asyncio.Event()

    def write(self, line: str) -> None:
        self._lines.append((time.time(), line))
        self._wake_readers()

    def close(self) -> None:
        self._closed = True
        self._wake_readers()

    async def read(self, *, tail: int, follow: bool) -> AsyncIterator[tuple[float, str]]:
        position = max(len(self._lines) - tail, 0)
        while True:
            if position < len(self._lines):
                yield self._lines[position]
                position += 1
            elif follow and not self._closed:
                await self._changed.wait()
            else:
                return

    def _wake_readers(self) -> None:
        self._changed.set()
        self._changed.clear()


@asynccontextmanager
async def serving_logs(
    find: Callable[[Key], PodLog | None], port: int, tls: ssl.SSLContext
) -> AsyncIterator[None]:
    async def container_logs(request: web.Request) -> web.StreamResponse:
        log = find((request.match_info["namespace"], request.match_info["pod"]))
        if log is None or request.query.get("previous") == "true":
            raise web.HTTPBadRequest(text="the simulated kubelet has no such log")
        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        with suppress(ConnectionError):  # the reader left
            async for chunk in _render(log, request.query):
                await response.write(chunk)
        return response

    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", container_logs)
    async with serving(app, LOOPBACK, port, tls):
        yield


async def _render(log: PodLog, options: Mapping[str, str]) -> AsyncIterator[bytes]:
    """kube-apiserver has validated the options."""
    since = time.time() - float(options.get("sinceSeconds", "inf"))
    if "sinceTime" in options:
        since = parse_time(options["sinceTime"])
    room = int(options.get("limitBytes", sys.maxsize))
    tail = int(options.get("tailLines", sys.maxsize))
    async for at, line in log.read(tail=tail, follow=options.get("follow") == "true"):
        if at < since:
            continue
        if options.get("timestamps") == "true":
            line = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%S.%f}000Z {line}"
        chunk = f"{line}\n".encode()[:room]
        yield chunk
        if not (room := room - len(chunk)):
            return
