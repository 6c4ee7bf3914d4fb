import asyncio

import pytest

from multikueue.model import labels
from multikueue.model.resources import CONFIG_MAP, JOB, SECRET, WORKLOAD
from tests.api.builders import config_map, job, manifest, names
from tests.api.http import JSON_PATCH, MERGE, STRATEGIC


async def test_the_hub_owns_a_new_objects_identity_and_status(http, ns):
    sent = job(ns, colour="red") | {"status": {"succeeded": 1}}
    sent["metadata"] |= {
        "uid": "u",
        "resourceVersion": "1",
        "managedFields": [{}],
        "finalizers": ["f"],
    }
    code, stored, headers = await http("POST", JOB.path(ns), sent)

    assert (code, stored["status"].get("succeeded"), stored["spec"]["colour"]) == (201, None, "red")
    assert stored["metadata"].keys() == {
        *(
            "name",
            "namespace",
            "labels",
            "annotations",
            "uid",
            "resourceVersion",
            "creationTimestamp",
            "generation",
        )
    }
    assert stored["metadata"]["uid"] != "u"
    assert "metadata.finalizers" in headers["Warning"]
    patched = await http("PATCH", JOB.path(ns, "train"), {"status": {"succeeded": 1}}, MERGE)
    assert "succeeded" not in patched.body["status"]


async def test_of_many_creates_of_one_name_exactly_one_succeeds(http, ns):
    answers = await asyncio.gather(*(http("POST", JOB.path(ns), job(ns)) for _ in range(8)))
    assert sorted(answer.code for answer in answers) == [201, *[409] * 7]


async def test_patches_that_arrive_together_all_take_effect(client, ns):
    await client.create(CONFIG_MAP.path(ns), config_map(ns, "c"))
    path = CONFIG_MAP.path(ns, "c")
    await asyncio.gather(*(client.patch(path, {"data": {key: "v"}}) for key in "abcdefgh"))
    assert (await client.get(path))["data"].keys() == set("abcdefgh")


async def test_a_generated_name_fits_a_jobs_limit(client, ns):
    made = await client.create(JOB.path(ns), job(ns) | {"metadata": {"generateName": "x" * 70}})
    assert len(made["metadata"]["name"]) == 63


async def test_an_update_that_changes_nothing_writes_nothing(client, ns):
    made = await client.create(CONFIG_MAP.path(ns), config_map(ns, "c"))
    assert await client.replace(CONFIG_MAP.path(ns, "c"), made) == made


async def test_the_generation_counts_changes_of_the_spec_alone(client, ns):
    await client.create(JOB.path(ns), job(ns))
    labelled = await client.patch(JOB.path(ns, "train"), {"metadata": {"labels": {"a": "b"}}})
    held = await client.patch(JOB.path(ns, "train"), {"spec": {"suspend": True}})
    assert [each["metadata"]["generation"] for each in (labelled, held)] == [1, 2]


async def test_a_typed_clients_respelling_is_not_a_change_to_the_template(client, ns):
    await client.create(JOB.path(ns), job(ns, container={"resources": {"limits": {"cpu": "0.5"}}}))
    respelled = job(
        ns, container={"resources": {"limits": {"cpu": "500m"}, "requests": {}}, "env": []}
    )
    assert (await client.replace(JOB.path(ns, "train"), respelled))["metadata"]["generation"] == 1


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"parallelism": 2}, "spec.parallelism"),
        ({"backoffLimit": 1}, "spec.backoffLimit"),
        ({"template": {"spec": {"nodeName": "n"}}}, "spec.template.spec.nodeName"),
        (
            {"template": {"spec": {"containers": [{"name": "main", "image": "other"}]}}},
            "spec.template.spec.containers[0].image",
        ),
    ],
)
async def test_the_rest_of_a_jobs_spec_cannot_change(client, http, ns, change, field):
    await client.create(JOB.path(ns), job(ns))
    answer = await http("PATCH", JOB.path(ns, "train"), {"spec": change}, STRATEGIC)
    assert answer.field == field
    assert "replace --force" in answer.body["message"]


async def test_a_dry_run_answers_as_the_write_would_and_stores_nothing(client, http, ns):
    path, dry = CONFIG_MAP.path(ns), {"dryRun": "All"}
    made = await client.create(path, config_map(ns, "c"))
    assert (await http("POST", path, config_map(ns, "new"), **dry)).code == 201
    assert (await http("POST", path, config_map(ns, "c"), **dry)).code == 409
    assert (await http("PATCH", f"{path}/c", {"data": {"k": "v"}}, MERGE, **dry)).body["data"]
    assert (await http("DELETE", f"{path}/c", {"dryRun": ["All"]})).code == 200
    assert (await http("DELETE", path, **dry)).code == 200
    assert (await http("DELETE", f"/api/v1/namespaces/{ns}", **dry)).code == 200
    assert (await http("DELETE", path, dryRun="Some")).code == 400
    assert await client.items(path) == [made]


async def test_a_delete_honours_its_preconditions(client, http, ns):
    path = CONFIG_MAP.path(ns, "c")
    metadata = (await client.create(CONFIG_MAP.path(ns), config_map(ns, "c")))["metadata"]
    for wrong in ({"uid": "other"}, {"resourceVersion": "1"}):
        assert (await http("DELETE", path, {"preconditions": wrong})).code == 409
    await client.delete(path, uid=metadata["uid"], version=metadata["resourceVersion"])
    assert (await http("DELETE", path)).code == 404


async def test_a_delete_by_selector_takes_only_what_it_selects(client, http, ns):
    for name, team in (("a", "x"), ("b", "y"), ("c", "x")):
        await client.create(JOB.path(ns), job(ns, name, labels={"team": team}))
    orphaning = await http("DELETE", JOB.path(ns), {"propagationPolicy": "Orphan"})
    assert orphaning.field == "propagationPolicy"
    assert (await http("DELETE", JOB.path(ns), labelSelector="team=x")).code == 200
    assert names(await client.get(JOB.path(ns))) == ["b"]


async def test_a_json_patch_applies_whole_or_not_at_all(client, http, ns):
    await client.create(CONFIG_MAP.path(ns), config_map(ns, "c"))
    path, add = CONFIG_MAP.path(ns, "c"), {"op": "add", "path": "/data", "value": {"k": "v"}}
    failing = [add, {"op": "test", "path": "/data/k", "value": "w"}]
    assert (await http("PATCH", path, failing, JSON_PATCH)).field == "patch[1]"
    assert "data" not in await client.get(path)
    assert (await http("PATCH", path, [add], JSON_PATCH)).body["data"] == {"k": "v"}


async def test_a_workload_takes_only_a_priority_and_active(client, http, kubectl, ns):
    await client.create(JOB.path(ns), job(ns))
    (workload,) = await client.items(WORKLOAD.path(ns))
    name, uid = workload["metadata"]["name"], workload["metadata"]["labels"][labels.JOB_UID]
    path = WORKLOAD.path(ns, name)
    await http("PATCH", path, {"spec": {"priority": 9}}, MERGE, dryRun="All")
    assert (await client.get(path))["spec"].get("priority", 0) == 0

    change = '{"spec":{"priority":7,"active":false}}'
    command = "patch", "workload", name, "-n", ns, "--type=merge", "-p", change
    assert (await kubectl.run(*command))[::2] == (0, "")
    (changed,) = await client.items(WORKLOAD.path(ns), {"labelSelector": f"{labels.JOB_UID}={uid}"})
    assert (changed["spec"]["priority"], changed["spec"]["active"]) == (7, False)
    for field, value in (("queueName", "other"), ("priority", "high"), ("priority", 2**31)):
        assert (await http("PATCH", path, {"spec": {field: value}}, MERGE)).field == f"spec.{field}"
    assert (await http("GET", WORKLOAD.path(ns, "job-train-00000x"))).code == 404


async def test_a_jobs_reports_are_served(client, ns):
    await client.create(JOB.path(ns), job(ns))
    path = f"/apis/multikueue.dev/v1alpha1/namespaces/{ns}/jobs/train"
    assert "nowhere" in (await client.get(f"{path}/explain"))["summary"]["reason"]
    assert [stage["name"] for stage in (await client.get(f"{path}/trace"))["stages"]] == ["queue"]


async def test_a_secret_appears_in_no_refusal_and_no_log(lone_hub, http, ns):
    path, word = SECRET.path(ns, "s"), "hunter22"
    secret = manifest("v1", "Secret", "s", ns, data={"k": word}, stringData={"text": "a"})
    assert (await http("POST", SECRET.path(ns), secret)).body["data"] == {"k": word, "text": "YQ=="}
    refusals = [
        await http("POST", SECRET.path(ns), secret),
        await http("PATCH", path, {"data": {"k": f"{word}!"}}, MERGE),
        await http("PATCH", path, {"data": {"k": [word]}}, MERGE),
        await http("PATCH", path, {"stringData": word}, STRATEGIC),
        await http("PATCH", path, [{"op": "test", "path": "/data/k", "value": "x"}], JSON_PATCH),
        await http("PATCH", path, [{"op": "remove", "path": "/data/absent/x"}], JSON_PATCH),
        await http("PUT", path, f'{{"data": {{"k": {word}}}}}'.encode()),
    ]
    assert [answer.code for answer in refusals] == [409, 422, 422, 422, 422, 422, 400]
    assert word not in str(refusals) + (lone_hub.data_dir / "hub.log").read_text()
