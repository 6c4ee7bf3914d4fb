import asyncio
import json
import logging
import socket
import ssl
import time

import pytest
import uvloop

from multikueue.host.certificates import Authority, server_context
from multikueue.host.ports import LOOPBACK
from multikueue.telemetry.logs import at_its_own_level, formatter
from tests.support.logs import records
from tests.support.waiting import until

HOSTILE = 'a "b" level=error\ntime=forged \x1b[2J \\'


def line(log_format, **extra):
    record = logging.makeLogRecord({"msg": "about %s", "args": (HOSTILE,), "levelname": "INFO"})
    record.__dict__.update(extra)
    return formatter(log_format).format(record)


@pytest.mark.parametrize("log_format", ["logfmt", "json"])
def test_a_users_text_stays_on_one_line_with_no_control_character(log_format):
    assert line(log_format, job=HOSTILE, names=[HOSTILE]).isprintable()


def test_a_users_text_adds_no_field():
    [fields] = records(line("logfmt", job=HOSTILE))
    assert list(fields) == ["time", "level", "msg", "job"] and fields["level"] == "info"


def test_json_has_each_field_as_it_was_given():
    fields = json.loads(line("json", job=HOSTILE, attempt=2))
    assert fields.pop("time").endswith("Z")
    assert fields == {"level": "info", "msg": f"about {HOSTILE}", "job": HOSTILE, "attempt": 2}


async def test_a_connect_that_is_cancelled_as_its_handshake_ends_is_no_error(tmp_path, caplog):
    authority = Authority(tmp_path)
    tls = server_context(authority.issue_server("peer", [LOOPBACK]))
    trust = ssl.create_default_context(cafile=authority.cert)

    async def cancel_on_a_busy_loop(address):
        loop, sock = asyncio.get_running_loop(), socket.create_connection(address)
        connecting = loop.create_task(
            loop.create_connection(asyncio.Protocol, sock=sock, ssl=trust, server_hostname=LOOPBACK)
        )
        for _ in range(2):
            await asyncio.sleep(0)
            loop.call_soon(time.sleep, 0.03)  # the server answers within one turn
        connecting.cancel()
        await asyncio.wait([connecting])

    async def provoked():
        await asyncio.to_thread(uvloop.run, cancel_on_a_busy_loop(server.sockets[0].getsockname()))
        return [each for each in caplog.records if "Fatal error on SSL protocol" in each.message]

    serving = asyncio.get_running_loop().create_server(asyncio.Protocol, LOOPBACK, 0, ssl=tls)
    async with await serving as server:
        [record] = await until(provoked)
    assert not at_its_own_level(record)
    record.exc_info = RuntimeError, RuntimeError("a fault of ours"), None
    assert at_its_own_level(record)
