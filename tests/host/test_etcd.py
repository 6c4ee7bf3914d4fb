import ssl
import sys

import aiohttp
import grpc
import psutil
import pytest
from aetcd import rpc

from multikueue.host.etcd import embedded_etcd
from multikueue.host.processes import Child
from multikueue.model.errors import Problem
from tests.support.processes import descendants

OWNER = """
import asyncio, pathlib, sys
from multikueue.host.etcd import embedded_etcd

async def main():
    async with embedded_etcd(pathlib.Path(sys.argv[1])):
        print("ready", flush=True)
        await asyncio.sleep(600)

asyncio.run(main())
"""


def channel(endpoint):
    pems = (path.read_bytes() for path in (endpoint.ca, endpoint.key, endpoint.cert))
    target = endpoint.urls[0].removeprefix("https://")
    return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(*pems))


async def test_data_outlasts_a_stop_and_its_owner_s_kill_even_under_a_long_path(tmp_path):
    folder, log = tmp_path / ("long " * 30), tmp_path / "owner.log"
    async with embedded_etcd(folder) as endpoint, channel(endpoint) as etcd:
        await rpc.KVStub(etcd).Put(rpc.PutRequest(key=b"k", value=b"v"))

    async def ready():
        return "ready" in log.read_text()

    async with Child("owner", [sys.executable, "-c", OWNER, folder], log=log, ready=ready) as owner:
        [server] = [p for p in descendants(owner.pid) if p.name() == "etcd"]
        listening = [c.laddr.ip for c in server.net_connections() if c.status == psutil.CONN_LISTEN]
        assert listening == ["127.0.0.1"]  # for clients; peers have no port
        await owner.kill()
    async with embedded_etcd(folder) as endpoint, channel(endpoint) as etcd:
        assert (await rpc.KVStub(etcd).Range(rpc.RangeRequest(key=b"k"))).kvs[0].value == b"v"


async def test_a_client_without_its_certificate_is_refused(etcd):
    tls = ssl.create_default_context(cafile=etcd.ca)
    async with aiohttp.ClientSession() as http:
        with pytest.raises(aiohttp.ClientError):
            await http.get(f"{etcd.urls[0]}/version", ssl=tls)
        tls.load_cert_chain(etcd.cert, etcd.key)
        async with http.get(f"{etcd.urls[0]}/version", ssl=tls) as response:
            assert response.ok


async def test_a_folder_in_use_is_refused(tmp_path):
    async with embedded_etcd(tmp_path):
        with pytest.raises(Problem, match="in use by another multikueue process"):
            async with embedded_etcd(tmp_path):
                pass
