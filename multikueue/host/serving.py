"""An HTTP server for as long as a block lasts."""

import asyncio
import socket
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

from aiohttp import web

from multikueue.host.connections import Connections
from multikueue.model.errors import Problem

IDLE_SECONDS = 90
"""How long a connection may take to bring its next request's headers, as at kube-apiserver."""
_BACKLOG = 1024


@asynccontextmanager
async def serving(
    app: web.Application,
    host: str,
    port: int,
    tls: ssl.SSLContext | None = None,
    connections: Connections | None = None,
) -> AsyncIterator[int]:
    """Yields the port. A handler is cancelled when its client goes away."""
    runner = web.AppRunner(
        app,
        access_log=None,
        handler_cancellation=True,
        shutdown_timeout=1,
        keepalive_timeout=IDLE_SECONDS,
    )
    async with AsyncExitStack() as stack:
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        connections = connections or Connections(sys.maxsize)
        listeners = await _listen(stack, host, port)
        for listener in listeners:
            accepting = asyncio.create_task(connections.accept(listener, runner.server, tls))
            stack.push_async_callback(asyncio.wait, [accepting])
            stack.callback(accepting.cancel)
        yield int(listeners[0].getsockname()[1])


async def _listen(stack: AsyncExitStack, host: str, port: int) -> list[socket.socket]:
    """At each of the host's addresses."""
    loop = asyncio.get_running_loop()
    try:
        bound = await loop.create_server(asyncio.Protocol, host, port, start_serving=False)
        with closing(bound):
            listeners = [stack.enter_context(each.dup()) for each in bound.sockets]
        for listener in listeners:
            listener.setblocking(False)
            listener.listen(_BACKLOG)
    except OSError as error:
        raise Problem(f"cannot listen on {host}:{port}: {error.strerror}") from error
    return listeners
