"""Clients that leak connections, at a hub that may open few files."""

import asyncio
import socket
import struct
from contextlib import ExitStack

import psutil
import pytest
from yarl import URL

from multikueue.model.resources import JOB
from multikueue.sandbox import launchers
from tests.api.builders import job
from tests.auth.callers import calling, tls_for
from tests.support.waiting import until

FILES, CONNECTIONS = 180, 60  # etcd does not start with 150


@pytest.fixture(scope="module")
async def hub(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patches:
        limited = "prlimit", f"--nofile={FILES}", *launchers._MULTIKUEUE
        patches.setattr(launchers, "_MULTIKUEUE", limited)
        async with launchers.hub(tmp_path_factory.mktemp("few-files")) as hub:
            yield hub
    assert "Traceback" not in (log := hub.process.log.read_text()), log


@pytest.fixture
def leak(hub):
    """Opens a connection and leaves it open. With a request, it returns the answer's start."""
    url, tls = URL(hub.client.server), tls_for(hub)

    async def leak(caller=None, path=None):
        reader, writer = await asyncio.open_connection(url.host, url.port, ssl=path and tls)
        opened.callback(lambda: writer.transport.abort())  # a writer that is dropped closes
        if path:
            token = f"Authorization: Bearer {caller.token}"
            writer.write(f"GET {path} HTTP/1.1\r\nHost: hub\r\n{token}\r\n\r\n".encode())
            return (await reader.read(4096)).decode()
        return ""

    with ExitStack() as opened:
        yield leak


async def is_served(caller, ns):
    made = await caller("POST", JOB.path(ns), job(ns))
    return (made.code, (await caller("DELETE", JOB.path(ns, "train"))).code) == (201, 200)


@pytest.mark.parametrize(
    "path", [pytest.param(None, marks=pytest.mark.long), "/version"], ids=["silent", "used once"]
)
async def test_idle_connections_make_way_and_a_watch_stays(hub, callers, team, ns, leak, path):
    async with team.watch(JOB.path(ns)) as following:
        for _ in range(FILES if path else CONNECTIONS + 30):
            await leak(team, path)
        assert await is_served(callers.admin(), ns)
        assert (await following())[0] == "ADDED"
    assert psutil.Process(hub.process.pid).num_fds() < 2 * CONNECTIONS
    assert f"all {CONNECTIONS} connections are open" in hub.process.log.read_text()


@pytest.mark.long
async def test_callers_that_leak_watches_leave_room_for_the_others(hub, ns, leak):
    async with calling(hub) as callers:
        for share in (CONNECTIONS // 2, CONNECTIONS // 4):
            leaker = await callers.new("submitter", ns)
            watching = (leak(leaker, f"{JOB.path(ns)}?watch=true") for _ in range(40))
            answers = sorted(await asyncio.gather(*watching))
            assert [each[9:12] for each in answers] == ["200"] * share + ["429"] * (40 - share)
            assert "Retry-After" in answers[-1]
        assert "limits.connections" in (await leaker("GET", JOB.path(ns))).body["message"]
        assert (await leaker("DELETE", JOB.path(ns))).code == 200
        assert await is_served(await callers.new("submitter", ns), ns)
        assert await is_served(callers.admin(), ns)


async def test_clients_that_hang_up_or_speak_no_tls_leave_nothing_open(hub, callers, ns):
    url, process = URL(hub.client.server), psutil.Process(hub.process.pid)
    for said in (b"", b"GET / HTTP/1.1\r\n\r\n", b"\x16\x03\x01") * CONNECTIONS:
        with socket.create_connection((url.host, url.port)) as sock:
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # resets
            sock.sendall(said)
    assert await is_served(callers.admin(), ns)
    await until(lambda: process.num_fds() < 40)
