"""A caller that makes a new connection for each request."""

import asyncio
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from multikueue.host.connections import Connections
from multikueue.host.serving import serving
from multikueue.hub.api.serving import rate_limits, reconnects, token_bucket
from multikueue.hub.auth.users import User
from multikueue.hub.settings import Limits
from multikueue.model.errors import ApiError


@pytest.fixture(autouse=True)
def no_time_passes(monkeypatch):
    monkeypatch.setattr(token_bucket, "time", SimpleNamespace(monotonic=lambda: 2.0**10))


@pytest.fixture
async def get(monkeypatch):
    """All come from one address. Each user may make two connections at once, and one late."""
    monkeypatch.setattr(reconnects, "PER_SECOND", 2)
    monkeypatch.setattr(reconnects, "_LONGEST_WAIT_SECONDS", 0.01)
    limited = rate_limits.RateLimits(Limits(), connections := Connections(100))

    async def handle(request):
        try:
            async with limited.admitting(request, User(request.match_info["user"])):
                return web.Response(text="ok")
        except ApiError as error:
            return web.Response(text=f"{error.code} {error.message}")

    async def get(user, *, then_close):
        headers = {"Connection": "close"} if then_close else {}
        async with http.get(f"http://127.0.0.1:{port}/{user}", headers=headers) as answer:
            return await answer.text()

    (app := web.Application()).router.add_get("/{user}", handle)
    async with (
        serving(app, "127.0.0.1", 0, None, connections) as port,
        aiohttp.ClientSession() as http,
    ):
        yield get


async def test_only_the_user_that_reconnects_is_held_back(get):
    answers = [await get("sweep", then_close=True) for _ in range(4)]
    refusal = 'user "sweep" is past its 2 new connections a second: keep them open'
    assert answers == ["ok", "ok", "ok", f"429 too many requests: {refusal}"]
    assert await get("other", then_close=True) == "ok"


async def test_a_connection_that_is_kept_counts_once(get):
    assert [await get("sweep", then_close=False) for _ in range(5)] == ["ok"] * 5


async def arriving(theirs, count):
    turns = [asyncio.create_task(theirs.take_turn()) for _ in range(count)]
    await asyncio.sleep(0)
    return turns


async def test_many_that_connect_together_are_slowed_and_not_refused(monkeypatch):
    monkeypatch.setattr(reconnects, "PER_SECOND", 256)  # whose steps add up exactly
    turns = await arriving(reconnects.NewConnections("a team"), 300)
    assert sum(each.done() for each in turns) == 256
    await asyncio.gather(*turns)


async def test_those_that_give_up_keep_nobody_out(monkeypatch):
    monkeypatch.setattr(reconnects, "PER_SECOND", 256)
    monkeypatch.setattr(reconnects, "_LONGEST_WAIT_SECONDS", 0.1)
    theirs = reconnects.NewConnections("a team")
    for each in (turns := await arriving(theirs, 300)):
        each.cancel()
    await asyncio.wait(turns)
    assert await asyncio.gather(*await arriving(theirs, 20)) == [None] * 20
