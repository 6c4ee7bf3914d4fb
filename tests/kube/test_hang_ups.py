"""A server that closes a connection without an answer."""

import asyncio
from contextlib import asynccontextmanager, suppress

import pytest

from multikueue.host.kubeconfigs import kubeconfig_text
from multikueue.host.ports import LOOPBACK
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, Unreachable, light, pooled


@pytest.fixture(params=[pooled, light])
def served_by(request, tmp_path):
    @asynccontextmanager
    async def client_of(serve, scheme="http"):
        async with await asyncio.start_server(serve, LOOPBACK, 0) as server:
            url = f"{scheme}://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
            (tmp_path / "kubeconfig").write_bytes(kubeconfig_text("main", {"server": url}, "hush"))
            async with KubeClient(from_file(tmp_path / "kubeconfig"), request.param) as client:
                yield client

    return client_of


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE"])
async def test_on_a_kept_connection_a_read_is_sent_again_and_a_write_is_not(served_by, method):
    heard = []

    async def answer_only_the_first(reader, writer):
        with suppress(asyncio.IncompleteReadError):
            for answer in (b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}", b""):
                heard.append((await reader.readuntil(b"\r\n\r\n")).split()[0].decode())
                writer.write(answer)
        writer.close()

    async with served_by(answer_only_the_first) as client:
        await client.get("/")
        if method == "GET":
            assert await client.get("/") == {}
        else:
            with pytest.raises(Unreachable, match="the connection closed"):
                await client.request(method, "/")
    assert heard[1:] == [method] * (2 if method == "GET" else 1)


async def test_one_during_the_handshake_is_not_taken_for_silence(served_by):
    async def hang_up(reader, writer):
        await reader.read(2**16)
        writer.close()

    async with served_by(hang_up, "https") as client:
        with pytest.raises(Unreachable, match="the connection closed"):
            await client.get("/")


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 2\r\n\r\n{}", b"Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0"]
)
async def test_an_answer_that_is_cut_anywhere_is_not_taken_for_a_whole_one(served_by, rest):
    whole = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\n" + rest

    async def answer_in_part(reader, writer):
        path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
        writer.write(whole[: int(path[1:])])
        writer.close()

    async with served_by(answer_in_part) as client:
        for length in range(len(whole)):
            with pytest.raises(Unreachable, match="the connection closed"):
                await client.get(f"/{length}")
