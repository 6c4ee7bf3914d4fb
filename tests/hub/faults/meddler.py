"""An HTTPS proxy on loopback, for faults that strike one request to a real API server."""

import ssl
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import aiohttp
from aiohttp import web

from multikueue.host.certificates import server_context
from multikueue.host.ports import LOOPBACK, reserve_port


class Write(NamedTuple):
    method: str
    url: str
    body: bytes
    headers: tuple[tuple[str, str], ...]


class Meddler:
    def __init__(self, session, url):
        self.url = url
        self.writes = []
        """The method of each that the client has sent."""
        self.first_tries = None
        """`unanswered` or `undelivered`: what becomes of each write that is not a repeat."""
        self.struck = []
        """Those writes, in order."""
        self.unserved = ()
        """The resources for which it answers as a server without their CRD does."""
        self.expired = 0
        """How many watches the server has answered with a 410."""
        self._session = session
        self._is_muted = False
        self._watches = {}
        self._outdated = set()

    def mute_watches(self):
        """Their events are lost from now on."""
        self._is_muted = True

    def expire_watches(self):
        """Ends each, and has it resume from a version that the server has long forgotten."""
        self._is_muted = False
        self._outdated = set(self._watches.values())
        for answer in self._watches:
            answer.close()

    async def deliver(self, write):
        """Returns the server's status code."""
        async with self._ask(write) as answer:
            return answer.status

    async def handle(self, request):
        if any(request.path == resource.path() for resource in self.unserved):
            raise web.HTTPNotFound(text="404 page not found")
        url, is_watch = request.rel_url, "watch" in request.query
        if is_watch and request.path in self._outdated:
            self._outdated.remove(request.path)
            url = url.update_query(resourceVersion="1")
        kept = ((name, request.headers[name]) for name in ("Authorization", "Content-Type"))
        asked = Write(request.method, str(url), await request.read(), tuple(kept))
        if request.method != "GET":
            self.writes.append(request.method)
        if self.first_tries and request.method != "GET" and asked not in self.struck:
            self.struck.append(asked)
            if self.first_tries == "unanswered":
                await self.deliver(asked)
            request.transport.abort()
            return web.Response()
        async with self._ask(asked) as answer:
            if is_watch:
                return await self._stream(request, answer)
            return web.Response(status=answer.status, body=await answer.read())

    def _ask(self, asked):
        method, url, body, headers = asked
        return self._session.request(method, url, data=body or None, headers=headers)

    async def _stream(self, request, answer):
        response = web.StreamResponse(status=answer.status)
        self._watches[answer] = request.path
        try:
            with suppress(aiohttp.ClientError, ConnectionError):  # either end has left
                await response.prepare(request)
                async for event in answer.content:
                    self.expired += b'"code":410' in event
                    if not self._is_muted:
                        await response.write(event)
        finally:
            del self._watches[answer]
        return response


@asynccontextmanager
async def meddling(worker):
    port, tls = reserve_port(), ssl.create_default_context(cadata=worker.authority.pem.decode())
    async with aiohttp.ClientSession(
        worker.client.server,
        connector=aiohttp.TCPConnector(ssl=tls),
        timeout=aiohttp.ClientTimeout(),
        read_bufsize=2**22,
    ) as session:
        meddler = Meddler(session, f"https://{LOOPBACK}:{port}")
        handler = web.Server(meddler.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(handler, shutdown_timeout=0.1)
        await runner.setup()
        try:
            own = server_context(worker.authority.issue_server("meddler", [LOOPBACK]))
            await web.TCPSite(runner, LOOPBACK, port, ssl_context=own).start()
            yield meddler
        finally:
            await runner.cleanup()
