"""All transports send the same, and say the same of a server that misbehaves."""

import asyncio
import base64
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from multikueue.cli.client.small import run_without_loop
from multikueue.host.certificates import Authority, server_context
from multikueue.host.kubeconfigs import kubeconfig_text
from multikueue.host.ports import LOOPBACK, reserve_port
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, Unreachable, light, pooled
from multikueue.kube.transports.blocking import BlockingTransport
from multikueue.model.errors import Problem
from tests.support.waiting import until

OK = b"HTTP/1.1 200 OK\r\n"
EMPTY = OK + b"Content-Length: 2\r\n\r\n{}"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(params=[pooled, light])
def client_of(request, tmp_path):
    def client(server, **cluster):
        path = tmp_path / "kubeconfig"
        path.write_bytes(kubeconfig_text("main", {"server": server, **cluster}, "hush"))
        return KubeClient(from_file(path), request.param)

    return client


@asynccontextmanager
async def answering(answer, *, then_closes=True):
    """Its URL, and a task for each connection that it has taken."""
    connections = []

    async def serve(reader, writer):
        connections.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(answer)
                if then_closes:
                    break
        writer.close()

    async with await asyncio.start_server(serve, LOOPBACK, 0) as server:
        yield f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}", connections


@pytest.fixture
async def echo(tmp_path):
    """Its URL, and its authority's file. The certificate has only the name `api.invalid`."""

    async def tell(request):
        heard = {"path": request.path, "query": dict(request.query), "body": await request.text()}
        warnings = [("Warning", '299 - "one"'), ("Warning", r'299 - "a \"two\""')]
        return web.json_response(heard | dict(request.headers), headers=warnings)

    authority, server = Authority(tmp_path / "pki"), RawTestServer(tell, host=LOOPBACK)
    await server.start_server(ssl=server_context(authority.issue_server("api", ["api.invalid"])))
    yield f"https://{LOOPBACK}:{server.port}", {"certificate-authority": str(authority.cert)}
    await server.close()


async def test_a_request_arrives_as_it_was_given(client_of, echo):
    (url, trust), query = echo, {"labelSelector": "a in (b,c),d!=é&+#%"}
    async with client_of(
        f"{url}/k8s/c-1/", **trust, **{"tls-server-name": "api.invalid"}
    ) as client:
        heard, warnings = await client.create_with_warnings("/a:b", {"é": 1}, query, {"As": "Zoë"})
    assert (heard["path"], heard["query"], heard["body"]) == ("/k8s/c-1/a:b", query, '{"é":1}')
    assert (heard["Authorization"], heard["As"]) == ("Bearer hush", "Zoë")
    assert (f"https://{heard['Host']}", warnings) == (url, ["one", 'a "two"'])


async def test_a_certificate_must_be_trusted_and_have_the_servers_name(client_of, echo):
    url, trust = echo
    for cluster in (trust, {"tls-server-name": "api.invalid"}):
        async with client_of(url, **cluster) as client:
            with pytest.raises(Unreachable, match=rf"{url}: certificate verify failed: [^(]+$"):
                await client.get("/")
    async with client_of(url, **trust, **{"tls-server-name": "api.invalid."}) as client:
        assert await client.get("/")


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (b"", "the connection closed"),
        (b"SSH-2.0\r\n\r\n", "the answer is not HTTP"),
        (OK + b"Content-Length: 9\r\n\r\n{}", "the connection closed"),
        (CHUNKED + b"2\r\n{}\r\n", "the connection closed"),
    ],
)
async def test_a_broken_answer_is_named(client_of, answer, said):
    async with answering(answer) as (url, _), client_of(url) as client:
        with pytest.raises(Unreachable, match=f"cannot reach {url}: {said}"):
            await client.get("/")


@pytest.mark.parametrize("by_line", [False, True])
@pytest.mark.parametrize(
    "answer",
    [OK + b"Content-Length: 9\r\n\r\na\nb", CHUNKED + b"9\r\na\nb", CHUNKED + b"2\r\na\n\r\n"],
)
async def test_a_stream_that_is_cut_short_does_not_seem_whole(client_of, answer, by_line):
    async with answering(answer) as (url, _), client_of(url) as client:
        with pytest.raises(Unreachable, match="the connection closed"):
            async with client.stream("/") as body:
                [piece async for piece in (body if by_line else body.iter_any())]


async def test_a_stream_that_was_left_unread_does_not_spoil_the_next_answer(client_of):
    async with answering(EMPTY, then_closes=False) as (url, _), client_of(url) as client:
        async with client.stream("/"):
            pass
        assert await client.get("/") == {}


async def test_a_proxy_is_asked_for_a_plain_servers_whole_url(client_of):
    async def tell(request):
        return web.json_response({"asked": request.raw_path})

    server = f"http://{LOOPBACK}:{reserve_port()}"
    async with (
        RawTestServer(tell, host=LOOPBACK) as proxy,
        client_of(server, **{"proxy-url": f"http://{LOOPBACK}:{proxy.port}"}) as client,
    ):
        assert await client.get("/a") == {"asked": f"{server}/a"}


@pytest.mark.parametrize(
    ("server", "said"),
    [("https://localhost:{port}", "Connection refused$"), ("https://localhost:x", "not a valid")],
)
async def test_a_wrong_address_is_named(client_of, server, said):
    async with client_of(server.format(port=reserve_port())) as client:
        with pytest.raises(Unreachable, match=said):
            await client.get("/")


async def test_silence_ends_a_request_and_a_stream(client_of):
    start = b"HTTP/1.1 100 Continue\r\n\r\n" + CHUNKED + b"3\r\na\nb\r\n2\r\nc\n\r\n"
    async with answering(start, then_closes=False) as (url, _), client_of(url) as client:
        with pytest.raises(Unreachable, match="no answer in time"):
            await client.request("GET", "/", seconds=0.02)
        async with client.stream("/") as body:
            lines = aiter(body)
            assert [await anext(lines), await anext(lines)] == [b"a\n", b"bc\n"]
        with pytest.raises(Unreachable):
            async with client.stream("/", idle_seconds=0.02) as body:
                await body.read()


@pytest.mark.parametrize(
    ("answer", "said", "asked"),
    [
        (CHUNKED, "no answer in time", 1),
        (b"HTTP/1.1 429 Busy\r\nRetry-After: 0\r\n\r\n", "429 Busy", 10),
    ],
)
async def test_time_outs_and_retries_need_no_event_loop(tmp_path, answer, said, asked):
    async def ask():
        async with KubeClient(from_file(tmp_path / "kubeconfig"), BlockingTransport) as client:
            await client.request("GET", "/", seconds=0.02 if asked == 1 else 60)

    async with answering(answer, then_closes=asked > 1) as (url, connections):
        (tmp_path / "kubeconfig").write_bytes(kubeconfig_text("main", {"server": url}, "hush"))
        with pytest.raises(Problem, match=said):
            await asyncio.to_thread(run_without_loop, ask())
        await until(lambda: len(connections) == asked)


async def test_a_closed_pipe_of_the_readers_own_is_not_the_servers_fault(client_of):
    async with answering(EMPTY) as (url, _), client_of(url) as client:
        with pytest.raises(BrokenPipeError):
            async with client.stream("/"):
                raise BrokenPipeError


async def test_a_connection_is_used_again_and_ends_with_its_transport(client_of):
    async with answering(EMPTY, then_closes=False) as (url, connections), client_of(url) as client:
        assert [await client.get("/") for _ in range(3)] == [{}] * 3
        assert len(connections) == 1
        assert await asyncio.gather(*(client.get("/") for _ in range(9))) == [{}] * 9
        await client.change_to(pooled)
        await asyncio.gather(*connections)
        assert await client.get("/") == {}


@pytest.mark.parametrize("answer", [EMPTY, OK + b"\r\n{}"], ids=["kept-alive", "read to its end"])
async def test_a_connection_that_the_server_has_closed_is_not(client_of, answer):
    async with answering(answer) as (url, connections), client_of(url) as client:
        for _ in range(3):
            assert await client.get("/") == {}
            await asyncio.gather(*connections)


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_a_proxy_gets_its_password_and_the_server_does_not(client_of, echo, tmp_path, scheme):
    (url, trust), asked = echo, []
    own = server_context(Authority(tmp_path / "pki").issue_server("proxy", [LOOPBACK]))
    tls = own if scheme == "https" else None

    async def tunnel(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        theirs = await asyncio.open_connection(LOOPBACK, urlsplit(url).port)
        writer.write(OK + b"\r\n")
        await asyncio.gather(pass_on(reader, theirs[1]), pass_on(theirs[0], writer))

    async def pass_on(reader, writer):
        with suppress(ConnectionError):
            while piece := await reader.read(2**16):
                writer.write(piece)
        writer.close()

    async with await asyncio.start_server(tunnel, LOOPBACK, 0, ssl=tls) as proxy:
        way = f"{scheme}://team:a%40b:€@{LOOPBACK}:{proxy.sockets[0].getsockname()[1]}"
        cluster = trust | {"proxy-url": way, "tls-server-name": "api.invalid"}
        async with client_of(url, **cluster) as client:
            heard = await client.get("/")
    [connect] = asked
    assert base64.b64encode("team:a@b:€".encode()) in connect and b"hush" not in connect
    assert f"Host: {urlsplit(url).netloc}".encode() in connect
    assert "Proxy-Authorization" not in heard and heard["Authorization"] == "Bearer hush"


@pytest.mark.parametrize(
    ("ending", "answer", "said"),
    [
        ("", b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n", "407"),
        ("", b"SSH-2.0\r\n\r\n", "the answer is not HTTP"),
        ("x", b"", "is not a valid http://"),
    ],
)
async def test_a_proxys_fault_is_named_without_its_password(client_of, ending, answer, said):
    async with answering(answer) as (url, _):
        proxy = {"proxy-url": url.replace("//", "//team:hush@") + ending}
        async with client_of(url.replace("http", "https"), **proxy) as client:
            with pytest.raises(Unreachable, match=said) as failure:
                await client.get("/")
    assert "hush" not in str(failure.value)


async def test_a_proxy_that_is_down_is_not_taken_for_the_server(client_of):
    async with answering(b"") as (url, _):
        pass
    async with client_of(url.replace("http", "https"), **{"proxy-url": url}) as client:
        with pytest.raises(Unreachable, match="at its proxy: Connection refused"):
            await client.get("/")


async def test_a_certificate_is_not_checked_if_the_kubeconfig_says_so(client_of, echo, recwarn):
    async with client_of(echo[0], **{"insecure-skip-tls-verify": True}) as client:
        assert (await client.get("/a"))["path"] == "/a"
    assert not [each for each in recwarn if "nverified" in str(each.message)]
