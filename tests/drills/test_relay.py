import asyncio
import time

import pytest

from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.sandbox.relay import Relay


@pytest.fixture
async def relay():
    async def echo(reader, writer):
        writer.write(await reader.readline())
        writer.close()

    port = reserve_port()
    async with (
        await asyncio.start_server(echo, LOOPBACK, port),
        Relay(f"tcp://{LOOPBACK}:{port}") as relay,
    ):
        yield relay


async def echoed(relay):
    reader, writer = await asyncio.open_connection(LOOPBACK, int(relay.url.rpartition(":")[2]))
    try:
        writer.write(b"hello\n")
        return await reader.readline()
    finally:
        writer.close()


async def test_a_delay_holds_both_directions(relay):
    relay.delay(0.1)
    began = time.monotonic()
    assert await echoed(relay) == b"hello\n"
    assert time.monotonic() - began >= 0.2


async def test_a_hang_passes_nothing_and_then_delivers_late(relay):
    relay.hang()
    asking = asyncio.create_task(echoed(relay))
    assert (await asyncio.wait([asking], timeout=0.1))[1] == {asking}
    await relay.mend()
    assert await asking == b"hello\n"


async def test_a_cut_refuses_connections_until_it_is_mended(relay):
    await relay.cut()
    with pytest.raises(ConnectionRefusedError):
        await echoed(relay)
    await relay.mend()
    assert await echoed(relay) == b"hello\n"
