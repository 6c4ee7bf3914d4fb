"""Long answers, written piece by piece without holding up the rest of the hub."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from multikueue.hub.api.serving import fair_time
from multikueue.hub.api.serving.calls import Call

_TURN_SECONDS = 0.005
_CHUNK_BYTES = 2**16
_STALLED_SECONDS = 60


class Pacer:
    """Tells a long loop when to let other tasks run."""

    def __init__(self, shortest_turn: float = _TURN_SECONDS) -> None:
        """A shorter turn grows towards the usual one on a busy hub, so that the loop still ends."""
        self._shortest_turn = shortest_turn
        self._due = time.monotonic() + shortest_turn

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    async def pause(self) -> None:
        paused = time.monotonic()
        await asyncio.sleep(0)
        await fair_time.take_turn()
        now = time.monotonic()
        # Counted from its return, or on a busy hub the loop would take one step to a turn.
        self._due = now + max(self._shortest_turn, min((now - paused) / 4, _TURN_SECONDS))


async def write_or_drop(
    request: web.Request, response: web.StreamResponse, data: bytes | bytearray
) -> None:
    """Raises ConnectionError if the client has left, or has stopped reading."""
    async with _dropping_if_stalled(request):
        await response.write(data)


async def finish_or_drop(request: web.Request, response: web.StreamResponse) -> None:
    """aiohttp would hold a long answer for ever, for a client that does not read it."""
    if response.prepared or (response.content_length or 0) >= _CHUNK_BYTES:
        async with _dropping_if_stalled(request):
            await response.prepare(request)
            await response.write_eof()


@asynccontextmanager
async def _dropping_if_stalled(request: web.Request) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(_STALLED_SECONDS):
            yield
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise ConnectionResetError from None


class Stream:
    """Its status is 200, so make it only after all that can refuse the call."""

    def __init__(self, call: Call, content_type: str = "application/json") -> None:
        self.response = web.StreamResponse(headers=call.headers(content_type))
        self._call = call
        self._buffer = bytearray()
        self._pacer = Pacer()

    async def add(self, *pieces: bytes) -> None:
        """Call it even with nothing to add: it is where other tasks get their turn."""
        for piece in pieces:
            self._buffer += piece
        if len(self._buffer) >= _CHUNK_BYTES:
            await self.flush()
        if self._pacer.is_due():
            await self._pacer.pause()

    async def flush(self) -> None:
        """Raises ConnectionError if the client has left, or has stopped reading."""
        if not self.response.prepared:
            await self.response.prepare(self._call.request)
        if not self._buffer:
            return
        data, self._buffer = self._buffer, bytearray()
        await write_or_drop(self._call.request, self.response, data)

    def abort(self) -> None:
        """Ends the answer so that the client cannot take it for a whole one."""
        if transport := self._call.request.transport:
            transport.abort()

    async def follow(self, writer: Coroutine[Any, Any, None], seconds: float = 0) -> bool:
        """Runs `writer` until the term, the token or `seconds` end. True if it ended first."""
        call, writing = self._call, asyncio.create_task(fair_time.counted(writer))
        endings = call.leader.ended.wait(), call.replica.authenticator.until_lapsed(call.user)
        tasks = [writing, *map(asyncio.create_task, endings)]
        try:
            await asyncio.wait(tasks, timeout=seconds or None, return_when=asyncio.FIRST_COMPLETED)
            if writing.done():
                writing.result()
            return writing.done()
        finally:
            for task in tasks:
                task.cancel()
