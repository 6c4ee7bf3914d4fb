"""A standby passes each request to the leader, with the client's own credentials."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from types import SimpleNamespace

import aiohttp
from aiohttp import web
from yarl import URL

from multikueue.hub.api.serving import bodies, statuses
from multikueue.hub.api.serving.calls import is_set
from multikueue.hub.api.serving.streams import write_or_drop
from multikueue.hub.auth.credentials import PEER_NAME
from multikueue.hub.leadership.replica import Replica
from multikueue.kube.transports.resending import middlewares_for
from multikueue.model.errors import Problem
from multikueue.store.election import Candidate

FORWARDED = "Multikueue-Forwarded"
"""Marks a request that must not be passed on again, and gives the client's address."""

# The handshakes of a burst share the CPU and end together, so a short limit would fail them all.
_CONNECT_SECONDS = 20.0
_LAST_WORDS_SECONDS = 0.25
_OF_ONE_HOP = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect"}
    | {"host", "content-length", "accept-encoding", "date", "server"}
)


class NotServed(Problem):
    """The request has had no effect, so it can be tried again."""


@dataclass
class _Passage:
    """One request's way to the leader and back."""

    request: web.Request
    body: bytes
    response: web.StreamResponse = field(default_factory=web.StreamResponse)
    is_sent: bool = False


class Proxy:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    async def session(self, _: web.Application) -> AsyncIterator[None]:
        progress = aiohttp.TraceConfig()
        progress.on_request_headers_sent.append(_note_sent)
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),  # watches would use any limit up
            timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            trace_configs=[progress],
        ) as self._http:
            yield

    async def forward(self, request: web.Request, leader: Candidate) -> web.StreamResponse:
        """Gives up when `leader` is replaced, since one that is frozen would never answer."""
        passage = _Passage(request, await bodies.receive(request))
        relaying = asyncio.create_task(self._relay(passage, leader))
        replaced = asyncio.create_task(self._replica.election.until_replaced(leader))
        try:
            await asyncio.wait([relaying, replaced], return_when=asyncio.FIRST_COMPLETED)
            if not relaying.done():
                await asyncio.wait([relaying], timeout=_LAST_WORDS_SECONDS)
            if not (relaying.done() and relaying.result()):
                _cut_short(passage)
            return passage.response
        finally:
            relaying.cancel()
            replaced.cancel()

    async def _relay(self, passage: _Passage, leader: Candidate) -> bool:
        """False if the leader's answer broke off."""
        request, response = passage.request, passage.response
        try:
            async with self._http.request(
                request.method,
                URL(leader.url + request.rel_url.raw_path_qs, encoded=True),
                data=passage.body or None,
                headers=[*_end_to_end(request.headers.items()), (FORWARDED, str(request.remote))],
                ssl=self._replica.credentials.peer_tls,
                server_hostname=PEER_NAME,
                allow_redirects=False,
                middlewares=middlewares_for(request.method),
                trace_request_ctx=passage,
            ) as answer:
                if answer.status == 503 and "Retry-After" in answer.headers:
                    raise NotServed((await answer.json())["message"])
                response.set_status(answer.status)
                response.headers.extend(_end_to_end(answer.headers.items()))
                await response.prepare(request)
                async for piece in _pieces(answer.content, whole_lines=_is_watch(request)):
                    await write_or_drop(request, response, piece)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            cause = getattr(error, "strerror", None) or "no answer in time"
            raise NotServed(f"cannot reach the leader at {leader.url}: {cause}") from error
        except aiohttp.ClientError:
            return False
        return True


async def _note_sent(_: aiohttp.ClientSession, trace: SimpleNamespace, __: object) -> None:
    trace.trace_request_ctx.is_sent = True


def _cut_short(passage: _Passage) -> None:
    """A watch ends as usual, and its client resumes. No other part may pass for the whole."""
    request = passage.request
    if not passage.response.prepared:
        why = "the leader went away before it answered"
        may_be_stored = passage.is_sent and request.method != "GET"
        raise statuses.in_doubt(why) if may_be_stored else NotServed(why)
    if not _is_watch(request) and request.transport:
        request.transport.abort()


def _is_watch(request: web.Request) -> bool:
    return is_set(request, "watch")


async def _pieces(content: aiohttp.StreamReader, *, whole_lines: bool) -> AsyncIterator[bytes]:
    held = b""
    async for piece in content.iter_any():
        if whole_lines:
            lines, newline, held = (held + piece).rpartition(b"\n")
            piece = lines + newline
        if piece:
            yield piece
    if held:
        yield held


def _end_to_end(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Bytes that were not UTF-8 cannot be sent on, and mean nothing to the hub."""
    kept = ((name, value) for name, value in headers if name.lower() not in _OF_ONE_HOP)
    return [(name, value.encode(errors="replace").decode()) for name, value in kept]
