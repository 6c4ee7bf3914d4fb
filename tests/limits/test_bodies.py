"""The hub's memory is capped, so it would fail if it held any of these whole."""

import asyncio
import gzip
import json
import zlib

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from multikueue.host import serving
from multikueue.hub.api.serving import bodies, streams
from multikueue.model.errors import ApiError
from multikueue.model.resources import CONFIG_MAP
from tests.api.builders import config_map

GZIP = {"Content-Encoding": "gzip"}


def gigabyte_of_spaces():
    packer, spaces = zlib.compressobj(wbits=31), b" " * 2**20
    first, more = (packer.compress(spaces) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + more * 1023


async def test_a_compressed_body_is_limited_by_what_it_becomes(callers, team, ns):
    path, packed = CONFIG_MAP.path(ns), gzip.compress(json.dumps(config_map(ns, "c")).encode())
    assert (await team("POST", path, gigabyte_of_spaces(), headers=GZIP)).code == 413
    assert (await callers.bearing("")("POST", path, gigabyte_of_spaces(), headers=GZIP)).code == 401
    for spoiled in (packed[:-4], packed + b"more", b"{}"):
        assert (await team("POST", path, spoiled, headers=GZIP)).code == 400
    assert (await team("POST", path, packed, headers={"Content-Encoding": "br"})).code == 415
    assert (await team("POST", path, packed, headers=GZIP)).code == 201


async def test_a_chunked_body_with_no_end_is_refused(team, ns):
    async def endless():
        while True:
            yield b" " * 2**16
            await asyncio.sleep(0)

    async with team.session.post(CONFIG_MAP.path(ns), data=endless()) as answer:
        assert answer.status == 413


@pytest.mark.parametrize(
    ("body", "media", "code"),
    [
        (b'{"a":[' + b"[]," * 10**6 + b"[]]}", "application/json", 413),
        (b'{"a":' * 900 + b'"' + b"x" * 2**20 + b'"' + b"}" * 900, "application/json", 413),
        (b"a: &a [x, x]\nb: &b [*a, *a]\nc: [*b, *b]", "application/yaml", 415),
        (b"k8s\0" + b"\x12\0" * 2**20, "application/vnd.kubernetes.protobuf", 413),
    ],
    ids=["many lists", "deep and large", "aliases", "protobuf"],
)
async def test_a_body_that_is_costly_to_read_is_refused(team, ns, body, media, code):
    assert (await team("POST", CONFIG_MAP.path(ns), body, media)).code == code


@pytest.mark.parametrize(
    ("sent", "answer"),
    [
        (b"", b""),
        (b"POST / HTTP/1.1\r\nHost", b""),
        (b"POST / HTTP/1.1\r\nHost: hub\r\nContent-Length: 9\r\n\r\n{", b"HTTP/1.1 408"),
    ],
    ids=["nothing", "half the headers", "half the body"],
)
async def test_a_slow_sender_is_not_waited_for(monkeypatch, sent, answer):
    async def handle(request):
        with pytest.raises(ApiError) as refusal:
            await bodies.read_bytes(request)
        return web.Response(status=refusal.value.code)

    monkeypatch.setattr(serving, "IDLE_SECONDS", 5 if answer else 0.05)
    monkeypatch.setattr(bodies, "MOST_SECONDS", 0.05)
    (app := web.Application()).router.add_post("/", handle)
    async with serving.serving(app, "127.0.0.1", 0) as port:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(sent)
        assert await reader.read(12) == answer
        writer.close()


async def test_a_long_answer_that_is_never_read_is_dropped(monkeypatch):
    dropped = asyncio.Event()

    async def handle(request):
        try:
            await streams.finish_or_drop(request, response := web.Response(body=bytes(2**25)))
        except ConnectionError:
            dropped.set()
        return response

    monkeypatch.setattr(streams, "_STALLED_SECONDS", 0.05)
    (app := web.Application()).router.add_get("/", handle)
    async with TestClient(TestServer(app)) as client, client.get("/"):
        await dropped.wait()
