import copy
import json
import random

import pytest

from multikueue.model import labels, resources
from multikueue.model.objects import merge_patch
from multikueue.model.resources import CONFIG_MAP, JOB
from tests.api.builders import KUEUE, config_map, job, kueue, manifest
from tests.api.http import JSON_PATCH, MERGE, STRATEGIC
from tests.support.names import unique

POD = "spec.template.spec"
MAIN = f"{POD}.containers[0]"
GPU = "nvidia.com/gpu"


def asking(**resources):
    return {"container": {"resources": resources}}


@pytest.mark.parametrize(
    ("parts", "field"),
    [
        ({"name": "Train"}, "metadata.name"),
        ({"name": "train\n"}, "metadata.name"),
        ({"name": "t" * 64}, "metadata.name"),
        ({"labels": {"n": 1}}, "metadata.labels[n]"),
        ({"labels": {"a b": "c"}}, "metadata.labels[a b]"),
        ({"labels": {"a": "b c"}}, "metadata.labels[a]"),
        *(
            ({"labels": {label: "x"}}, f"metadata.labels[{label}]")
            for label in (
                labels.HUB_ID,
                labels.ORIGIN_UID,
                labels.ATTEMPT,
                labels.PREBUILT_WORKLOAD,
                labels.MAX_EXEC_TIME,
            )
        ),
        ({"labels": {labels.QUEUE_NAME: "A_b"}}, f"metadata.labels[{labels.QUEUE_NAME}]"),
        ({"template": None}, "spec.template"),
        ({"parallelism": -1}, "spec.parallelism"),
        ({"parallelism": "2"}, "spec.parallelism"),
        ({"completions": 2**31}, "spec.completions"),
        ({"suspend": "yes"}, "spec.suspend"),
        ({"completionMode": "Indexed", "parallelism": 2}, "spec.completions"),
        ({"selector": {"matchLabels": {"app": "mine"}}}, "spec.selector"),
        ({"managedBy": "example.com/other"}, "spec.managedBy"),
        ({"pod": {"restartPolicy": None}}, f"{POD}.restartPolicy"),
        ({"pod": {"containers": []}}, f"{POD}.containers"),
        ({"pod": {"initContainers": [{"name": "main", "image": "i"}]}}, f"{MAIN}.name"),
        ({"pod": {"nodeSelector": {"spot": True}}}, f"{POD}.nodeSelector[spot]"),
        ({"pod": {"securityContext": {"runAsUser": "root"}}}, f"{POD}.securityContext.runAsUser"),
        ({"container": {"name": None}}, f"{MAIN}.name"),
        ({"container": {"image": None}}, f"{MAIN}.image"),
        ({"container": {"command": "train"}}, f"{MAIN}.command"),
        ({"container": {"env": {"A": "1"}}}, f"{MAIN}.env"),
        ({"container": {"env": [None]}}, f"{MAIN}.env[0]"),
        ({"container": {"env": [{"name": "A", "value": 1}]}}, f"{MAIN}.env[0].value"),
        ({"container": {"volumeMounts": [{"name": "v"}]}}, f"{MAIN}.volumeMounts[0].mountPath"),
        (asking(limits={"cpu": "lots"}), f"{MAIN}.resources.limits[cpu]"),
        (asking(limits={"cpu": -1}), f"{MAIN}.resources.limits[cpu]"),
        (asking(limits={"gpu": 1}), f"{MAIN}.resources.limits[gpu]"),
        (asking(limits={GPU: "500m"}), f"{MAIN}.resources.limits[{GPU}]"),
        (asking(requests={GPU: 1}), f"{MAIN}.resources.requests[{GPU}]"),
        (asking(requests={"cpu": 2}, limits={"cpu": 1}), f"{MAIN}.resources.requests[cpu]"),
    ],
)
async def test_a_bad_job_is_refused_with_its_field_and_is_not_stored(
    client, http, ns, parts, field
):
    assert (await http("POST", JOB.path(ns), job(ns, **parts))).field == field
    assert await client.items(JOB.path(ns)) == []


@pytest.mark.parametrize(
    ("body", "media", "code"),
    [
        (b"", "application/json", 400),
        (b"{", "application/json", 400),
        (b"[]", "application/json", 400),
        (b'{"a": "\xff"}', "application/json", 400),
        (b'{"a": 1e999}', "application/json", 400),
        (b'{"kind": "Secret"}', "application/json", 400),
        (b'{"metadata": {"name": "a", "namespace": "other"}}', "application/json", 400),
        (b'{"metadata": {"name": "a", "lables": {}}}', "application/json", 422),
        (b'{"metadata": {"name": "a"}, "date": {}}', "application/json", 422),
        (b'{"a":' * 101 + b"1" + b"}" * 101, "application/json", 400),
        (b"[" * 10**6, "application/json", 400),
        (
            b'{"metadata": {"name": "a"}, "data": {"k": "%s"}}' % (b"x" * 2**20),
            "application/json",
            413,
        ),
        (b" " * (3 * 2**20 + 1), "application/json", 413),
        (b"k8s\0\xff\xff", "application/vnd.kubernetes.protobuf", 400),
        (b"kind: ConfigMap", "application/yaml", 415),
    ],
    ids=lambda value: repr(value)[:40],
)
async def test_a_bad_body_gets_a_status_and_is_not_stored(client, http, ns, body, media, code):
    answer = await http("POST", CONFIG_MAP.path(ns), body, media)
    assert (answer.code, answer.body["kind"], answer.body["code"]) == (code, "Status", code)
    assert await client.items(CONFIG_MAP.path(ns)) == []


async def test_a_json_patch_cannot_blow_an_object_up(client, http, ns):
    await client.create(CONFIG_MAP.path(ns), config_map(ns, "c"))
    doubling = [{"op": "copy", "from": "/metadata", "path": f"/metadata/{n}"} for n in range(60)]
    assert (await http("PATCH", CONFIG_MAP.path(ns, "c"), doubling, JSON_PATCH)).code == 413


ODD = (
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "x",
    "\0é\n",
    [],
    [None],
    [[]],
    ["x"],
    [{}],
    {},
    {"": {}},
    {"$patch": "delete"},
    {"$patch": "replace"},
)


def places(value):
    """Each container within `value`, with each of its keys."""
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def spoiled(value, rng):
    value = copy.deepcopy(value)
    container, key = rng.choice(list(places(value)))
    container[key] = rng.choice(ODD)
    return value


def samples(ns):
    amounts = {"cpu": 1, GPU: 1}
    container = {
        "env": [{"name": "A", "value": "1"}],
        "resources": {"requests": amounts, "limits": amounts},
    }
    pod = {"nodeSelector": {"a": "b"}, "tolerations": [{"key": "k", "operator": "Exists"}]}
    marks = {"annotations": {labels.MIN_PARALLELISM: "1", labels.LAST_APPLIED: "{}"}}
    quota = {"name": "cpu", "nominalQuota": 1, "borrowingLimit": 1}
    group = {"coveredResources": ["cpu"], "flavors": [{"name": "f", "resources": [quota]}]}
    queue = {
        "cohort": "c",
        "admissionChecks": ["a"],
        "flavorFungibility": {"whenCanBorrow": "Borrow"},
        "resourceGroups": [group],
        "namespaceSelector": {"matchLabels": {"a": "b"}},
    }
    full = job(
        ns, container=container, pod=pod, parallelism=2, suspend=True, ttlSecondsAfterFinished=9
    )
    old = f"/apis/{KUEUE}/v1beta1"
    return {
        JOB.path(ns): merge_patch(full, {"metadata": marks}),
        resources.SECRET.path(ns): manifest(
            "v1", "Secret", data={"k": "YQ=="}, stringData={"a": "b"}, type="t"
        ),
        resources.PRIORITY_CLASS.path(): manifest("scheduling.k8s.io/v1", "PriorityClass", value=1),
        f"{old}/clusterqueues": kueue("ClusterQueue", version="v1beta1", spec=queue),
        f"{old}/multikueueclusters": kueue(
            "MultiKueueCluster", version="v1beta1", spec={"kubeConfig": {"location": "absent"}}
        ),
    }


async def test_no_spoiled_object_or_patch_gives_a_fault(lone_hub, client, http, ns):
    rng, codes = random.Random(1), set()
    for path, sample in samples(ns).items():
        own = f"{path}/{(await client.create(path, sample))['metadata']['name']}"
        operations = [
            {"op": "copy", "from": "/metadata/name", "path": "/metadata/generateName"},
            {"op": "add", "path": "/metadata/labels", "value": {}},
        ]
        for _ in range(60 if "jobs" in path else 25):
            fresh = merge_patch(sample, {"metadata": {"name": unique("spoiled")}})
            for request in (
                ("POST", path, spoiled(fresh, rng)),
                ("PUT", own, spoiled(sample, rng)),
                ("PATCH", own, spoiled(sample, rng), rng.choice((MERGE, STRATEGIC))),
                ("PATCH", own, spoiled(operations, rng), JSON_PATCH),
            ):
                answer = await http(*request)
                assert answer.code < 500, json.dumps(request)
                codes.add(answer.code)
        table = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
        assert (await http("GET", path, headers=table)).body["rows"]
    assert codes >= {200, 201, 400, 422}
    assert await client.items(resources.WORKLOAD.path(ns))
    assert "Traceback" not in (lone_hub.data_dir / "hub.log").read_text()
