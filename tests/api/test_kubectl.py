import asyncio
import base64
import json

import pytest

from multikueue.model import labels
from multikueue.model.resources import CONFIG_MAP, JOB, NAMESPACE, PRIORITY_CLASS, SECRET
from tests.api.builders import config_map, job, manifest, names
from tests.support.names import unique
from tests.support.waiting import until

HOLD = '{"spec":{"suspend":true}}'


async def is_held(client, ns):
    return (await client.get(JOB.path(ns, "train")))["spec"]["suspend"]


async def test_a_job_is_applied_listed_described_and_deleted(kubectl, ns):
    assert await kubectl("apply", "-f-", stdin=job(ns)) == "job.batch/train created\n"
    await kubectl("create", "-f-", stdin=job(ns, "other", labels={"team": "b"}))

    header, row = (await kubectl("get", "jobs", "-n", ns, "-l", "team!=b", "-owide")).splitlines()
    columns = "NAME STATUS QUEUE CLUSTER COMPLETIONS DURATION AGE FLAVORS REASON"
    assert header.split() == columns.split()
    assert row.split()[:5] == ["train", "Waiting", "nowhere", "<none>", "0/1"]
    assert "image: trainer" in await kubectl("get", "job/train", "-n", ns, "-oyaml")
    assert "Image:" in await kubectl("describe", "job/train", "-n", ns)

    assert "deleted" in await kubectl("delete", "job/train", "-n", ns)
    assert names(await kubectl.json("get", "jobs", "-n", ns)) == ["other"]
    assert 'jobs.batch "train" not found' in await kubectl.fails("get", "job/train", "-n", ns)


async def test_applying_again_changes_only_what_the_manifest_changed(kubectl, client, ns):
    container = {"env": [{"name": "A", "value": "1"}], "resources": {"limits": {"cpu": "1"}}}
    first = job(ns, labels={"old": "x"}, container=container)
    await kubectl("apply", "-f-", stdin=first)
    assert await kubectl.run("apply", "-f-", stdin=first) == (0, "job.batch/train unchanged\n", "")
    await kubectl("label", "job/train", "-n", ns, "mine=yes")

    second = job(ns, labels={"new": "y"}, container=container, ttlSecondsAfterFinished=5)
    assert await kubectl("apply", "-f-", stdin=second) == "job.batch/train configured\n"
    stored = await client.get(JOB.path(ns, "train"))
    assert stored["metadata"]["labels"].keys() == {labels.QUEUE_NAME, "mine", "new"}
    assert stored["spec"]["ttlSecondsAfterFinished"] == 5

    third = job(ns, container=container | {"env": [{"name": "A", "value": "2"}]})
    refusal = await kubectl.fails("apply", "-f-", stdin=third)
    assert "spec.template.spec.containers[0].env[0].value: field is immutable" in refusal


async def test_a_manifest_with_numbers_for_quantities_can_be_applied_again(kubectl, client, ns):
    container = {"resources": {"limits": {"cpu": 0.5, "nvidia.com/gpu": 1}}}
    for _ in range(2):
        await kubectl("apply", "-f-", stdin=job(ns, container=container))
    stored = await client.get(JOB.path(ns, "train"))
    limits = stored["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"cpu": "0.5", "nvidia.com/gpu": "1"}
    assert stored["metadata"]["generation"] == 1


@pytest.mark.parametrize("first", ["apply", "create"])
async def test_suspend_in_a_new_manifest_never_holds_the_job_but_a_patch_does(
    kubectl, client, ns, first
):
    await kubectl(first, "-f-", stdin=job(ns, suspend=True))
    assert not await is_held(client, ns)
    for verb, marks in (
        *[("apply", {}), ("replace", {})] * 2,
        ("replace", {}),
        ("apply", {"a": "b"}),
    ):
        await kubectl(verb, "-f-", stdin=job(ns, labels=marks, suspend=True))
        assert not await is_held(client, ns)

    await kubectl("patch", "job/train", "-n", ns, "-p", HOLD)
    await kubectl("apply", "-f-", stdin=job(ns, labels={"c": "d"}, suspend=True))
    assert await is_held(client, ns)


@pytest.mark.parametrize("first", ["apply", "create"])
async def test_adding_suspend_to_a_manifest_holds_the_job(kubectl, client, ns, first):
    await kubectl(first, "-f-", stdin=job(ns))
    await kubectl("apply", "-f-", stdin=job(ns, suspend=True))
    assert await is_held(client, ns)
    await kubectl("apply", "-f-", stdin=job(ns))
    assert not await is_held(client, ns)


async def test_edit_annotate_and_replace_change_a_job(kubectl, client, ns, monkeypatch):
    await kubectl("apply", "-f-", stdin=job(ns, suspend=True))
    monkeypatch.setenv("KUBE_EDITOR", "sed -i.old s/suspend:.false/suspend:\\ true/")
    await kubectl("edit", "job/train", "-n", ns)
    assert await is_held(client, ns)

    await kubectl("annotate", "job/train", "-n", ns, "note=hello")
    shown = await kubectl.json("get", "job/train", "-n", ns)
    assert shown["metadata"]["annotations"]["note"] == "hello"
    shown["spec"]["suspend"] = False
    await kubectl("replace", "-f-", stdin=shown)
    assert not await is_held(client, ns)
    assert "has been modified" in await kubectl.fails("replace", "-f-", stdin=shown)


async def test_what_get_prints_can_be_created_again(kubectl, client, ns):
    old = await client.create(JOB.path(ns), job(ns))
    printed = await kubectl("get", "jobs", "-n", ns, "-oyaml")
    await kubectl("delete", "jobs", "--all", "-n", ns)
    await kubectl("create", "-f-", stdin=printed)

    new = await client.get(JOB.path(ns, "train"))
    assert old["metadata"]["uid"] not in json.dumps(new)
    assert new["spec"]["template"]["metadata"]["labels"]["controller-uid"] == new["metadata"]["uid"]


async def test_get_with_watch_prints_a_row_for_each_change(kubectl, client, ns):
    await client.create(JOB.path(ns), job(ns))
    async with kubectl.running("get", "jobs", "-n", ns, "-w") as process:

        async def row_of(*cells):
            while (await asyncio.wait_for(process.stdout.readline(), 90)).split()[:2] != [*cells]:
                assert not process.stdout.at_eof()

        await row_of(b"train", b"Waiting")
        await client.patch(JOB.path(ns, "train"), json.loads(HOLD))
        await row_of(b"train", b"Suspended")


async def test_logs_of_a_waiting_job_say_why_there_are_none(kubectl, client, ns):
    await client.create(JOB.path(ns), job(ns))
    refusal = await kubectl.fails("logs", "job/train", "-n", ns)
    assert "is Waiting and has no pods" in refusal
    assert "nowhere" in refusal
    assert names(await kubectl.json("get", "pods", "-n", ns)) == []


async def test_kubectls_generators_create_what_they_send_as_protobuf(kubectl, client, tmp_path):
    ns, blob = unique("made"), tmp_path / "blob"
    blob.write_bytes(b"\xff\x00")
    await kubectl("create", "namespace", ns)
    files = f"--from-file={blob}", "--from-literal=text=é", "--from-literal=empty="
    await kubectl("create", "secret", "generic", "s", "-n", ns, *files)
    await kubectl("create", "configmap", "c", "-n", ns, *files)
    await kubectl("create", "priorityclass", ns, "--value=-7", "--description=low")

    assert (await client.get(NAMESPACE.path("", ns)))["status"] == {"phase": "Active"}
    secret = await client.get(SECRET.path(ns, "s"))
    data = {key: base64.b64decode(value) for key, value in secret["data"].items()}
    assert data == {"blob": b"\xff\x00", "text": "é".encode(), "empty": b""}
    config = await client.get(CONFIG_MAP.path(ns, "c"))
    assert (config["data"], config["binaryData"]) == ({"text": "é", "empty": ""}, {"blob": "/wA="})
    priority = await client.get(PRIORITY_CLASS.path("", ns))
    assert (priority["value"], priority["description"]) == (-7, "low")
    assert "Active" in await kubectl("describe", "namespace", ns)


@pytest.mark.parametrize(
    ("kind", "flags"),
    [("job", ["--save-config"]), ("deployment", ["--port=80", "--replicas=2"])],
)
async def test_a_generated_job_is_stored_as_its_manifest_would_be(kubectl, ns, kind, flags):
    generate = "create", kind, "made", "--image=trainer", "-n", ns, *flags
    command = "--", "python", "-c", ""
    printed = await kubectl(*generate, "--dry-run=client", "-ojson", *command)
    expected = json.loads(
        await kubectl("create", "--dry-run=server", "-ojson", "-f-", stdin=printed)
    )
    await kubectl(*generate, *command)
    stored = await kubectl.json("get", kind, "made", "-n", ns)
    uids = expected["metadata"]["uid"], stored["metadata"]["uid"]
    assert stored["spec"] == json.loads(json.dumps(expected["spec"]).replace(*uids))
    assert stored["metadata"].get("labels") == expected["metadata"].get("labels")


async def test_the_other_built_in_kinds_are_applied_again_as_on_kubernetes(kubectl, client):
    ns = unique("applied")

    def objects(data, **marks):
        items = [
            manifest("v1", "Namespace", ns, metadata={"labels": marks}),
            manifest("v1", "Secret", "s", ns, data=data),
            manifest("scheduling.k8s.io/v1", "PriorityClass", ns, value=5, description=str(marks)),
        ]
        return {"apiVersion": "v1", "kind": "List", "items": items}

    async def outcomes(stdin):
        return [
            line.split()[1] for line in (await kubectl("apply", "-f-", stdin=stdin)).splitlines()
        ]

    assert await outcomes(objects({"a": "YQ=="}, team="a")) == ["created"] * 3
    assert await outcomes(objects({"a": "YQ=="}, team="a")) == ["unchanged"] * 3
    assert await outcomes(objects({"b": "Yg=="}, tier="b")) == ["configured"] * 3
    assert (await client.get(SECRET.path(ns, "s")))["data"] == {"b": "Yg=="}
    marks = (await client.get(NAMESPACE.path("", ns)))["metadata"]["labels"]
    assert marks == {"tier": "b", "kubernetes.io/metadata.name": ns}
    assert "immutable" in await kubectl.fails("patch", "pc", ns, "-p", '{"value":6}')


async def test_deleting_a_namespace_deletes_what_is_in_it(kubectl, client, ns):
    await client.create(JOB.path(ns), job(ns))
    await asyncio.gather(
        *(client.create(CONFIG_MAP.path(ns), config_map(ns, f"c{n}")) for n in range(130))
    )
    await kubectl("delete", "namespace", ns)
    assert await client.items(JOB.path(ns)) == await client.items(CONFIG_MAP.path(ns)) == []
    assert f'namespaces "{ns}" not found' in await kubectl.fails("create", "-f-", stdin=job(ns))
    assert "may not be deleted" in await kubectl.fails("delete", "namespace", "default")


async def test_describe_shows_a_jobs_events(kubectl, client, ns):
    await client.create(JOB.path(ns), job(ns))
    (event, *_) = await until(lambda: client.items(f"/api/v1/namespaces/{ns}/events"))
    assert event["message"] in await kubectl("describe", "job/train", "-n", ns)
    assert "job/train" in await kubectl("get", "events", "-n", ns)
    assert await client.get(f"/api/v1/namespaces/{ns}/events/{event['metadata']['name']}") == event


async def test_kubectl_is_told_the_way_round_what_is_not_served(kubectl, ns):
    cron = manifest("batch/v1", "CronJob", "nightly", ns, spec={"schedule": "@daily"})
    assert "submits a Job to the hub" in await kubectl.fails("apply", "-f-", stdin=cron)
    refusal = await kubectl.fails("apply", "--server-side", "-f-", stdin=job(ns))
    assert "without --server-side" in refusal
