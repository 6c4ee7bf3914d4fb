import asyncio

import pytest

from multikueue.model.resources import CONFIG_MAP, JOB, WORKLOAD
from multikueue.sandbox import launchers
from tests.api.builders import config_map, job, names
from tests.api.http import Http
from tests.support.names import new_namespace, unique
from tests.support.processes import descendants


async def fill(client, ns, *wanted, **marks):
    made = (client.create(CONFIG_MAP.path(ns), config_map(ns, name, **marks)) for name in wanted)
    return await asyncio.gather(*made)


def brief(event):
    return event[0], event[1]["metadata"]["name"]


async def test_pages_show_the_collection_as_it_was_at_the_first(client, ns):
    path = CONFIG_MAP.path(ns)
    before = await fill(client, ns, *"abcde")
    pages = [await client.get(path, {"limit": "2"})]
    await client.delete(f"{path}/c")
    await client.patch(f"{path}/d", {"data": {"k": "v"}})
    await fill(client, ns, "cc")
    while token := pages[-1]["metadata"].get("continue"):
        pages.append(await client.get(path, {"limit": "2", "continue": token}))

    assert [names(page) for page in pages] == [["a", "b"], ["c", "d"], ["e"]]
    assert [item for page in pages for item in page["items"]] == before
    (version,) = {page["metadata"]["resourceVersion"] for page in pages}
    exact = await client.get(path, {"resourceVersion": version, "resourceVersionMatch": "Exact"})
    assert exact["items"] == before


async def test_a_list_longer_than_a_slice_is_whole_and_in_order(client, ns):
    wanted = [f"c{number:03}" for number in range(600)]
    for start in range(0, 600, 20):
        await fill(client, ns, *wanted[start : start + 20])
    assert names(await client.get(CONFIG_MAP.path(ns))) == wanted
    assert names({"items": await client.items(CONFIG_MAP.path(ns))}) == wanted


async def test_kubectl_gets_all_the_rest_on_its_second_page(client, kubectl, ns):
    wanted = [f"c{number:04}" for number in range(1001)]
    for start in range(0, len(wanted), 50):
        await fill(client, ns, *wanted[start : start + 50])

    async def requests(*flags):
        _, out, log = await kubectl.run("get", "configmaps", "-n", ns, "-v=6", *flags)
        assert [line.split()[0] for line in out.splitlines()[1:]] == wanted
        return log.count("/configmaps?")

    assert (await requests(), await requests("--chunk-size=400")) == (2, 3)
    pages = [len(page["items"]) async for page in client.pages(CONFIG_MAP.path(ns))]
    assert pages == [500, 500, 1]


async def test_selectors_choose_by_label_name_and_namespace(client, ns):
    other, name = await new_namespace(client), unique("shared")
    await fill(client, ns, "a", name, team="x")
    await fill(client, ns, "b", team="y")
    await fill(client, other, name)

    async def chosen(namespace, **query):
        return names(await client.get(CONFIG_MAP.path(namespace), query))

    assert await chosen(ns, labelSelector="team in (y,z)", limit="1") == ["b"]
    assert await chosen(ns, fieldSelector="metadata.name!=a", labelSelector="team=x") == [name]
    assert await chosen("", fieldSelector=f"metadata.name=={name}") == [name, name]
    assert await chosen("", fieldSelector=f"metadata.namespace={other}") == [name]
    assert await chosen(ns, fieldSelector=f"metadata.namespace={other}") == []


@pytest.mark.parametrize(
    "query",
    [
        {"labelSelector": "a in ("},
        {"fieldSelector": "spec.color=red"},
        {"fieldSelector": "metadata.name"},
        {"limit": "-1"},
        {"limit": "٣"},
        {"continue": "!"},
        {"continue": "é"},
        {"continue": "W10="},
        {"resourceVersion": "new"},
        {"watch": "true", "timeoutSeconds": "soon"},
    ],
)
async def test_a_query_that_cannot_be_read_is_a_bad_request(http, query):
    answer = await http("GET", JOB.path("default"), **query)
    assert (answer.code, answer.body["reason"]) == (400, "BadRequest")


async def test_a_version_from_the_future_makes_a_client_start_again(http):
    answer = await http("GET", JOB.path(), watch="true", resourceVersion=10**15)
    assert answer.body["details"]["causes"][0]["reason"] == "ResourceVersionTooLarge"


async def test_a_watch_from_now_starts_with_what_exists(client, http, ns):
    await fill(client, ns, "a")
    async with http.watch(CONFIG_MAP.path(ns)) as following:
        assert brief(await following()) == ("ADDED", "a")
        await fill(client, "default", unique("elsewhere"))
        await fill(client, ns, "b")
        assert brief(await following()) == ("ADDED", "b")


async def test_a_watch_resumes_after_any_event_with_no_gap_and_no_repeat(client, http, ns):
    path = CONFIG_MAP.path(ns)
    version = (await client.get(path))["metadata"]["resourceVersion"]
    await fill(client, ns, *"abcd")  # at once, so that some share a commit
    await client.delete(f"{path}/a")
    await client.patch(f"{path}/b", {"data": {"k": "v"}})
    seen = []
    for _ in range(6):
        async with http.watch(path, resourceVersion=version) as following:
            event = await following()
        seen.append(brief(event))
        version = event[1]["metadata"]["resourceVersion"]
    assert sorted(seen[:4]) == [("ADDED", name) for name in "abcd"]
    assert seen[4:] == [("DELETED", "a"), ("MODIFIED", "b")]


async def test_an_object_enters_and_leaves_a_watchs_selection(client, http, ns):
    await fill(client, ns, "a", team="x")
    async with http.watch(CONFIG_MAP.path(ns), labelSelector="team=y") as following:
        for marks, expected in (
            ({"team": "y"}, "ADDED"),
            ({"n": "1"}, "MODIFIED"),
            ({"team": "z"}, "DELETED"),
        ):
            changed = await client.patch(CONFIG_MAP.path(ns, "a"), {"metadata": {"labels": marks}})
            kind, obj = await following()
            assert kind == expected
            assert obj["metadata"]["resourceVersion"] == changed["metadata"]["resourceVersion"]


async def test_bookmarks_end_the_initial_events_and_a_watch_that_times_out(client, http, ns):
    (made,) = await fill(client, ns, "a")
    query = {"sendInitialEvents": "true", "allowWatchBookmarks": "true", "timeoutSeconds": 1}
    async with http.watch(CONFIG_MAP.path(ns), **query) as following:
        added, initial, last, end = [await following() for _ in range(4)]
    assert (added, initial[0], last[0], end) == (("ADDED", made), "BOOKMARK", "BOOKMARK", None)
    assert initial[1]["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}
    assert int(last[1]["metadata"]["resourceVersion"]) >= int(made["metadata"]["resourceVersion"])


async def test_a_workload_comes_and_goes_with_its_job(client, http, ns):
    async with http.watch(WORKLOAD.path(ns)) as following:
        await client.create(JOB.path(ns), job(ns))
        kind, name = brief(await following())
        assert kind == "ADDED"
        assert name.startswith("job-train-")
        await client.delete(JOB.path(ns, "train"))
        while (event := brief(await following())) != ("DELETED", name):
            assert event == ("MODIFIED", name)


async def test_a_watch_outlasts_its_etcd_and_a_restart_expires_old_versions(tmp_path):
    async with launchers.hub(tmp_path) as hub, (http := Http(hub.kubeconfig)).session:
        path = CONFIG_MAP.path("default")
        await fill(hub.client, "default", "a", "b")
        old = (await hub.client.get(path, {"limit": "1"}))["metadata"]
        await fill(hub.client, "default", "c")
        async with http.watch(path, fieldSelector="metadata.name=d") as following:
            (etcd,) = (p for p in descendants(hub.process.pid) if p.name() == "etcd")
            etcd.kill()
            await fill(hub.client, "default", "d")
            assert brief(await following()) == ("ADDED", "d")
        await hub.process.stop()
        await hub.process.start()
        assert names((await http("GET", path)).body) == ["a", "b", "c", "d"]
        assert (await http("GET", path, **{"continue": old["continue"]})).code == 410
        async with http.watch(path, resourceVersion=old["resourceVersion"]) as following:
            kind, status = await following()
            assert (kind, status["code"], await following()) == ("ERROR", 410, None)
