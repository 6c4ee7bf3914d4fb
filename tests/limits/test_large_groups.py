"""A large group's pods are stored as amendments, which no client may notice."""

import asyncio
import random

import pytest

from multikueue.hub.api.pods.members import GROUPS
from multikueue.hub.workers import pod_group_copies
from multikueue.model import labels
from multikueue.model.kinds.builtin.pod_gathering import Gathering
from multikueue.model.objects import key_of
from multikueue.model.resources import NAMESPACE, POD, WORKLOAD
from multikueue.sandbox import launchers
from tests.api.builders import names
from tests.api.http import MERGE
from tests.kinds.test_gathering import pod as workers_pod

SIZE = 24


def pod(number, size, queue="nowhere", group="group", notes=None):
    marks = {labels.QUEUE_NAME: queue, labels.POD_GROUP: group}
    notes = {labels.POD_GROUP_SIZE: str(size)} | (notes or {})
    return {
        "metadata": {"name": f"p{number:02}", "labels": marks, "annotations": notes},
        "spec": {"containers": [{"name": "main", "image": "trainer"}]},
    }


async def create(client, namespace, numbers, size=250, **more):
    return [await client.create(POD.path(namespace), pod(each, size, **more)) for each in numbers]


async def test_every_answer_is_as_if_each_pod_were_stored_at_once(callers, ns):
    admin, path, dice = callers.admin(), POD.path(ns), random.Random(1)
    made = await create(callers.hub.client, ns, range(18), SIZE)
    uids = {each["metadata"]["name"]: each["metadata"]["uid"] for each in made}
    for _ in range(150):
        new = pod(dice.randrange(SIZE + 2), SIZE)
        name, step = new["metadata"]["name"], dice.random()
        if step < 0.6:
            answer = await admin("POST", path, new)
            assert answer.code == (409 if name in uids or len(uids) == SIZE else 201)
            if answer.code == 201:
                uids[name] = answer.body["metadata"]["uid"]
        elif step < 0.8:
            answer = await admin("DELETE", f"{path}/{name}")
            assert answer.body["details"].get("uid") == uids.pop(name, None)
        elif step < 0.9:
            answer = await admin("GET", f"{path}/{name}")
            assert answer.body["metadata"].get("uid") == uids.get(name)
        elif step < 0.95:
            edit = {"metadata": {"labels": {"step": str(step)}}}
            assert (await admin("PATCH", GROUPS.path(ns, "group"), edit, MERGE)).code == 200
        else:
            assert sorted(names((await admin("GET", path)).body)) == sorted(uids)
    assert sorted(names((await admin("GET", path)).body)) == sorted(uids)


async def test_a_late_pod_is_checked_and_reaches_watchers_unasked(callers, ns):
    admin, path = callers.admin(), POD.path(ns)
    async with admin.watch(GROUPS.path(ns)) as following:
        await create(callers.hub.client, ns, range(88))  # many, since a fold may come at any time
        assert "queue-name" in (await admin("POST", path, pod(88, 250, queue="other"))).field
        assert (await admin("POST", path, pod(89, 250), dryRun="All")).code == 201
        await create(callers.hub.client, ns, [90])
        sizes = [0]
        while sizes[-1] < 89:
            pods = (await following())[1]["spec"]["pods"]
            sizes.append(len(pods))
    assert pods[-1]["metadata"]["name"] == "p90"
    assert len(sizes) - 1 < 89, "the group was rewritten for each pod"


async def test_a_deleted_groups_pods_do_not_join_the_next_of_its_name(hub, ns):
    await create(hub.client, ns, range(20))
    await hub.client.delete(GROUPS.path(ns, "group"))
    await create(hub.client, ns, [0])
    assert names(await hub.client.get(POD.path(ns))) == ["p00"]


async def test_a_deleted_namespaces_group_takes_no_pod_from_the_next_of_its_name(hub, ns):
    await create(hub.client, ns, range(18), 1000)
    await hub.client.delete(NAMESPACE.path("", ns))
    await hub.client.create(NAMESPACE.path(), NAMESPACE.manifest(ns, ""))
    await create(hub.client, ns, range(18), 1000, group="other")
    assert len(await hub.client.items(POD.path(ns))) == 18


def in_slices(size):
    return {labels.SLICE_TOPOLOGY: "example.com/rack", labels.SLICE_SIZE: str(size)}


async def test_a_group_in_slices_is_taken_pod_by_pod(hub, ns):
    for numbers in (range(1), range(1, 20), range(20, SIZE)):
        await create(hub.client, ns, numbers, SIZE, notes=in_slices(SIZE))
        assert len(await hub.client.items(POD.path(ns))) == numbers.stop
        [workload] = await hub.client.items(WORKLOAD.path(ns))
        assert workload["spec"]["podSets"][0]["count"] == numbers.stop


async def test_a_slice_that_the_whole_group_cannot_fill_is_refused(callers, ns):
    admin, path = callers.admin(), POD.path(ns)
    first = await admin("POST", path, pod(0, 2, notes=in_slices(3)))
    assert "a slice of 3 is more than all 2 pods" in first.body["message"]
    assert (await admin("POST", path, pod(0, 2, notes=in_slices(2)))).code == 201
    last = await admin("POST", path, pod(1, 2))
    assert "a slice of 2 is more than all 1 pods" in last.body["message"]


async def test_a_leader_and_its_workers_are_judged_together_once_all_have_come(callers, ns):
    admin, path = callers.admin(), POD.path(ns)
    notes = {labels.REQUIRED_TOPOLOGY: "example.com/rack", labels.POD_SET_GROUP: "both"}
    await create(callers.hub.client, ns, range(SIZE - 1), SIZE, notes=notes)
    last = pod(SIZE, SIZE, notes=notes)
    assert "must be two pod sets" in (await admin("POST", path, last)).body["message"]
    last["spec"]["containers"][0]["resources"] = {"requests": {"cpu": 1}}
    assert (await admin("POST", path, last)).code == 201


@pytest.mark.long
async def test_acknowledged_pods_outlast_the_hub(tmp_path):
    async with launchers.hub(tmp_path) as hub:
        await create(hub.client, "default", range(20))
        await hub.client.delete(POD.path("default", "p03"))
        await hub.process.kill()
        await hub.process.start()
        assert len(await hub.client.items(POD.path("default"))) == 19


def test_pods_that_come_and_go_leave_a_group_as_if_it_were_gathered_afresh():
    dice, present = random.Random(1), {}
    gathering = Gathering(key_of, replaces_failed=True)
    for _ in range(300):
        phase = dice.choice(["Pending", "Running", "Succeeded", "Failed"])
        new = workers_pod(dice.choice("abc"), phase, going=dice.random() < 0.2)
        if present.pop(key_of(new), None):
            gathering.remove(key_of(new))
        if not present or dice.random() < 0.8:
            gathering.add(present.setdefault(key_of(new), new))
        afresh = Gathering(key_of, present.values(), replaces_failed=True)
        assert gathering.group({}) == afresh.group({})


async def test_a_large_groups_counts_are_shown_together_and_its_result_at_once(monkeypatch):
    monkeypatch.setattr(pod_group_copies, "_PAUSE_SECONDS_FOR_A_POD", 0)
    shown = asyncio.Queue()
    gatherer = pod_group_copies.Gatherer(lambda _, copy: shown.put_nowait(copy["status"]))

    def report(numbers, phase):
        for number in numbers:
            each = workers_pod(f"p{number}", phase)
            each["metadata"]["annotations"][labels.POD_GROUP_SIZE] = "100"
            gatherer.pod_changed(key_of(each), each)
            gatherer.reached("1")
        return [shown.get_nowait() for _ in range(shown.qsize())]

    showing = asyncio.create_task(gatherer.show_held_back())
    assert report(range(100), "Running")[-1]["missing"] == 0
    assert report(range(50), "Succeeded") == []
    assert (await shown.get())["active"] == 50
    assert [each["phase"] for each in report(range(50, 100), "Succeeded")] == ["Succeeded"]
    await asyncio.sleep(0.01)
    assert shown.empty(), "an older status followed the result"
    showing.cancel()
