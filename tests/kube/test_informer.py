import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from multikueue.kube.access.kubeconfig import from_file
from multikueue.kube.client import KubeClient, Unreachable
from multikueue.kube.informer import Informer
from multikueue.model.resources import CONFIG_MAP
from multikueue.sandbox.relay import Relay
from tests.support.waiting import until

GONE = None


@asynccontextmanager
async def following(client, maps):
    """Gives a list that grows by `(name, data)` for each call of the handler."""
    seen = []

    def handler(key, obj):
        assert obj is None or obj["kind"] == "ConfigMap"
        assert obj is None or "managedFields" not in obj["metadata"]
        seen.append((key[1], obj and obj.get("data", {})))

    informer = Informer(client, CONFIG_MAP, handler, namespace=maps.namespace)
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(informer.run_forever())
        await informer.synced.wait()
        yield seen
        task.cancel()


async def until_seen(seen, *expected):
    await until(lambda: len(seen) >= len(expected))
    assert seen == list(expected)
    seen.clear()


async def test_it_is_synced_after_the_last_page_and_then_follows(client, maps, monkeypatch):
    monkeypatch.setattr("multikueue.kube.client.PAGE_SIZE", 2)
    for name in "abc":
        await maps.create(name)
    async with following(client, maps) as seen:
        assert seen == [("a", {}), ("b", {}), ("c", {})]
        seen.clear()
        await maps.edit("a", key="value")
        await maps.delete("b")
        await until_seen(seen, ("a", {"key": "value"}), ("b", GONE))


async def test_an_object_as_large_as_kubernetes_allows_is_delivered(client, maps):
    data = {"key": "<" * (2**20 - 10)}  # the server escapes each of these as six bytes
    async with following(client, maps) as seen:
        await maps.create("large", **data)
        await until_seen(seen, ("large", data))


async def test_a_broken_watch_resumes_where_it_was(bare_plane, maps, tmp_path):
    await maps.create("kept")
    async with relayed(bare_plane, tmp_path) as (relay, client), following(client, maps) as seen:
        await relay.cut()
        await maps.create("brief")
        await maps.delete("brief")
        await relay.mend()
        await until_seen(seen, ("kept", {}), ("brief", {}), ("brief", GONE))


async def test_after_a_410_what_was_deleted_or_replaced_in_the_gap_is_gone(
    bare_plane, maps, tmp_path, caplog
):
    for name in ("deleted", "edited", "replaced"):
        last = await maps.create(name)
    async with relayed(bare_plane, tmp_path) as (relay, client), following(client, maps) as seen:
        seen.clear()
        await relay.cut()
        await maps.delete("deleted")
        await maps.edit("edited", key="value")
        await maps.delete("replaced")
        await maps.create("replaced")
        # A restarted server has no events from before its start.
        await bare_plane.apiserver.kill()
        await bare_plane.apiserver.start()
        query = {"watch": "true", "resourceVersion": last["metadata"]["resourceVersion"]}
        async with bare_plane.client.stream(maps.path, query) as body:
            assert json.loads(await body.readline())["object"]["code"] == 410

        await relay.mend()
        changes = ("edited", {"key": "value"}), ("replaced", GONE), ("replaced", {})
        await until_seen(seen, *changes, ("deleted", GONE))
        await maps.create("later")
        await until_seen(seen, ("later", {}))
    assert caplog.messages and len(set(caplog.messages)) == len(caplog.messages)


@pytest.mark.parametrize("reply", [{"status": "ok"}, {"metadata": {}, "items": [7]}])
async def test_a_gateway_that_answers_other_json_is_unreachable(client, monkeypatch, reply):
    async def answer(*_, **__):
        return reply

    monkeypatch.setattr(client, "request", answer)

    with pytest.raises(Unreachable, match="does not answer as Kubernetes does"):
        await Informer(client, CONFIG_MAP, print).run()


async def test_a_watch_that_ends_at_once_is_not_opened_again_at_once(client, maps, monkeypatch):
    opened = []

    @asynccontextmanager
    async def ended(*_, **__):
        opened.append(body := asyncio.StreamReader())
        body.feed_eof()
        await asyncio.sleep(0)
        yield body

    monkeypatch.setattr(client, "stream", ended)
    async with following(client, maps):
        for _ in range(100):
            await asyncio.sleep(0)
        assert len(opened) <= 2
        await until(lambda: len(opened) >= 2)


@asynccontextmanager
async def relayed(plane, folder):
    async with Relay(plane.client.server) as relay:
        kubeconfig = from_file(relay.rewrite(plane.kubeconfig, folder / "kubeconfig"))
        async with KubeClient(kubeconfig) as client:
            yield relay, client
