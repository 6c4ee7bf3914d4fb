import asyncio
import base64

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from multikueue.host.certificates import server_context
from multikueue.host.ports import LOOPBACK
from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.model.errors import ApiError
from multikueue.model.resources import MUTATING_WEBHOOKS
from multikueue.sandbox.relay import Relay
from tests.support.waiting import until


async def test_a_list_comes_in_pages_of_one_snapshot(client, maps, monkeypatch):
    monkeypatch.setattr("multikueue.kube.client.PAGE_SIZE", 2)
    for name in "abcde":
        await maps.create(name)
    pages = []
    async for page in client.pages(maps.path):
        pages.append("".join(item["metadata"]["name"] for item in page["items"]))
        if len(pages) == 1:
            await maps.delete("c")
    assert pages == ["ab", "cd", "e"]
    assert [item["metadata"]["name"] for item in await client.items(maps.path)] == list("abde")


async def test_a_delete_is_conditional_on_the_uid_and_version_given(client, maps):
    first = (await maps.create("a"))["metadata"]
    edited = (await maps.edit("a", key="value"))["metadata"]
    for stale in ({"uid": "another"}, {"version": first["resourceVersion"]}):
        with pytest.raises(ApiError) as refused:
            await maps.delete("a", **stale)
        assert (refused.value.code, refused.value.reason) == (409, "Conflict")
    await maps.delete("a", uid=edited["uid"], version=edited["resourceVersion"])
    assert await client.find(f"{maps.path}/a") is None


class Throttle:
    """A webhook that makes the API server refuse, as with 429."""

    def __init__(self):
        self.code, self.refusals, self.retry_after, self.asked = 429, 0, 0, 0

    async def review(self, request):
        review = await request.json()
        self.asked += 1
        details = {"retryAfterSeconds": self.retry_after}
        status = {"code": self.code, "message": "slow", "details": details}
        allowed = self.asked > self.refusals
        answer = {"uid": review.pop("request")["uid"], "allowed": allowed, "status": status}
        return web.json_response(review | {"response": answer})


@pytest.fixture
async def throttle(bare_plane, client, maps):
    throttle, authority = Throttle(), bare_plane.authority
    server = RawTestServer(throttle.review, host=LOOPBACK)
    await server.start_server(ssl=server_context(authority.issue_server("hook", [LOOPBACK])))
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    hook = {
        "name": "throttle.example.invalid",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {
            "url": str(server.make_url("/")),
            "caBundle": base64.b64encode(authority.pem).decode(),
        },
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": maps.namespace}},
        "rules": [rule | {"operations": ["CREATE"]}],
        "sideEffects": "None",
    }
    hooks = {"metadata": {"name": maps.namespace}, "webhooks": [hook]}
    await client.create(MUTATING_WEBHOOKS.path(), hooks)

    async def is_asked():
        await client.create(maps.path, {"metadata": {"name": "probe"}}, {"dryRun": "All"})
        return throttle.asked

    await until(is_asked)
    throttle.asked = 0
    yield throttle
    await client.delete(MUTATING_WEBHOOKS.path(name=maps.namespace))
    await server.close()


@pytest.mark.parametrize("code", [429, 503])
async def test_a_refusal_with_retry_after_is_waited_out(maps, throttle, code):
    throttle.code, throttle.refusals, throttle.retry_after = code, 1, 1
    now = asyncio.get_running_loop().time
    began = now()
    assert (await maps.create("a"))["metadata"]["name"] == "a"
    assert throttle.asked == 2
    assert now() - began >= throttle.retry_after


@pytest.mark.parametrize(("retry_after", "tries"), [(0, 1), (1, 2)], ids=["bare", "unending"])
async def test_any_other_429_is_raised(maps, throttle, monkeypatch, retry_after, tries):
    monkeypatch.setattr("multikueue.kube.client._TRIES", 2)
    throttle.refusals, throttle.retry_after = 99, retry_after
    with pytest.raises(ApiError) as refused:
        await maps.create("a")
    assert (refused.value.code, throttle.asked) == (429, tries)


async def test_a_write_in_doubt_is_not_repeated_nor_an_outage_waited_out(maps, throttle):
    for throttle.code, throttle.retry_after in ((500, 1), (503, 5)):
        throttle.refusals, throttle.asked = 99, 0
        with pytest.raises(ApiError) as refused:
            await maps.create("a")
        assert (refused.value.code, throttle.asked) == (throttle.code, 1)


@pytest.mark.parametrize("turns", [0, 1, 2, 3, 5, 20])
async def test_a_request_whose_session_closes_is_unreachable(bare_plane, maps, tmp_path, turns):
    async with Relay(bare_plane.client.server) as relay:
        relay.hang()
        kubeconfig = from_file(relay.rewrite(bare_plane.kubeconfig, tmp_path / "kubeconfig"))
        async with KubeClient(kubeconfig) as client:
            request = asyncio.create_task(client.get(maps.path))
            for _ in range(turns):  # each gets it a step further
                await asyncio.sleep(0)
        await relay.mend()
        with pytest.raises(Unreachable, match=f"cannot reach {relay.url}"):
            await request


async def test_a_stream_whose_session_closes_is_unreachable(bare_plane, maps):
    client = await KubeClient(from_file(bare_plane.kubeconfig)).__aenter__()
    with pytest.raises(Unreachable):
        async with client.stream(maps.path, {"watch": "true"}) as body:
            await client.__aexit__()
            await body.readline()


async def test_a_callers_own_error_in_a_stream_is_left_as_it_is(client, maps):
    with pytest.raises(RuntimeError, match="mine"):
        async with client.stream(maps.path, {"watch": "true"}):
            raise RuntimeError("mine")


async def test_a_401_reads_the_kubeconfig_again(bare_plane, maps, tmp_path):
    path, valid = tmp_path / "kubeconfig", bare_plane.kubeconfig.read_text()
    path.write_text(valid.replace("token: ", "token: expired"))
    async with KubeClient(from_file(path)) as client:
        with pytest.raises(ApiError, match="Unauthorized"):
            await client.get(maps.path)
        path.write_text(valid)
        assert await client.items(maps.path) == []
