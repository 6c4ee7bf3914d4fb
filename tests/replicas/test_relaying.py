"""What a standby says of a write whose leader does not answer."""

import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

import pytest
from aiohttp import test_utils, web

from multikueue.host.ports import LOOPBACK
from multikueue.hub.api.serving.proxy import NotServed, Proxy
from multikueue.model.errors import ApiError
from multikueue.store.election import Candidate


@asynccontextmanager
async def standby_of(leader, scheme="http", replaced=None):
    """It answers with the leader's words, or else with what it would have the client believe."""
    port = leader.sockets[0].getsockname()[1]
    election = SimpleNamespace(until_replaced=lambda _: (replaced or asyncio.Event()).wait())
    proxy = Proxy(SimpleNamespace(election=election, credentials=SimpleNamespace(peer_tls=False)))

    async def handle(request):
        try:
            return await proxy.forward(request, Candidate("a", f"{scheme}://{LOOPBACK}:{port}"))
        except NotServed:
            return web.Response(text="no effect")
        except ApiError as error:
            return web.Response(text=error.message)

    (app := web.Application()).router.add_route("*", "/", handle)
    app.cleanup_ctx.append(proxy.session)
    async with test_utils.TestClient(test_utils.TestServer(app, host=LOOPBACK)) as client:

        async def ask(method):
            return await (await client.request(method, "/")).text()

        yield ask


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_it_is_in_doubt_if_the_leader_heard_it_and_else_has_had_no_effect(method):
    async def die_at_the_second(reader, writer):
        with suppress(asyncio.IncompleteReadError):
            for answer in (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", b""):
                await reader.readuntil(b"\r\n\r\n")
                writer.write(answer)
        leader.close()
        writer.close()

    leader = await asyncio.start_server(die_at_the_second, LOOPBACK, 0)
    async with standby_of(leader) as ask:
        assert await ask("GET") == "ok"
        assert "may or may not be stored" in await ask(method)
        assert await ask(method) == "no effect"


@pytest.mark.parametrize(
    ("scheme", "outcome"), [("https", "no effect"), ("http", "may or may not be stored")]
)
async def test_a_frozen_leader_leaves_a_doubt_only_if_it_was_sent_the_write(scheme, outcome):
    """Over TLS, it freezes in the handshake."""
    replaced = asyncio.Event()

    async def freeze(reader, writer):
        await reader.read(1)
        replaced.set()
        with suppress(ConnectionError):
            await reader.read()
        writer.close()

    async with (
        await asyncio.start_server(freeze, LOOPBACK, 0) as leader,
        standby_of(leader, scheme, replaced) as ask,
    ):
        assert outcome in await ask("POST")
