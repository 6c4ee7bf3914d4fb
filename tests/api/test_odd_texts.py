"""Each text that the hub parses, filled with what would break a careless parser."""

import random

import pytest

from multikueue.hub.api.serving import protobuf
from multikueue.model import labels
from multikueue.model.errors import Problem
from multikueue.model.objects import merge_patch
from multikueue.model.resources import CONFIG_MAP, JOB, MULTIKUEUE_CLUSTER, SECRET
from tests.api.builders import job, kueue

TEXTS = (
    *("", "-1", "²", "\0", "9" * 2000, "1e999999999", "999999999d", "a," * 500, "a in (" * 200),
    *("&a [*a]", "[" * 2000, '[{"x":' + "[" * 1200 + "]" * 1200 + "}]"),
)
OF_JOBS = (labels.MIN_PARALLELISM, labels.RECYCLE_LEAD_TIME, labels.NODE_LIFETIME)
OF_PODS = (labels.SLICE_LAYERS, labels.SLICE_SIZE, labels.UNCONSTRAINED_TOPOLOGY)


def objects_with(text):
    def noting(key):
        level = {labels.SLICE_TOPOLOGY: "rack"} if key == labels.SLICE_SIZE else {}
        return {"metadata": {"annotations": {key: text} | level}}

    plain, source = job("default", parallelism=4), {"kubeConfig": {"location": "absent"}}
    yield from ((JOB, merge_patch(plain, noting(key))) for key in OF_JOBS)
    yield from ((JOB, merge_patch(plain, {"spec": {"template": noting(key)}})) for key in OF_PODS)
    yield JOB, job("default", container={"resources": {"limits": {"cpu": text}}})
    cluster = kueue("MultiKueueCluster", spec={"clusterSource": source})
    yield MULTIKUEUE_CLUSTER, merge_patch(cluster, noting(labels.CLUSTER_SETTINGS))


@pytest.mark.parametrize("text", TEXTS, ids=lambda text: ascii(text[:12]))
async def test_it_is_taken_or_refused_and_is_never_a_fault(http, text):
    for resource, obj in objects_with(text):
        answer = await http("POST", resource.path("default"), obj, dryRun="All")
        assert answer.code in (201, 422), obj
    for parameter in ("labelSelector", "fieldSelector"):
        answer = await http("GET", CONFIG_MAP.path("default"), **{parameter: text[:2000]})
        assert answer.code in (200, 400), parameter


def field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def test_any_damaged_protobuf_gives_an_object_or_a_refusal():
    pair = field(1, b"k") + field(2, b"v")
    body = b"k8s\0" + field(2, field(1, field(1, b"name") + field(11, pair)) + field(2, pair))
    whole = {"metadata": {"name": "name", "labels": {"k": "v"}}, "data": {"k": "dg=="}}
    assert protobuf.decode(SECRET, body) == whole

    rng, outcomes = random.Random(1), set()
    for _ in range(500):
        at = rng.randrange(len(body))
        damaged = body[:at] + rng.randbytes(rng.randrange(3)) + body[at + rng.randrange(3) :]
        try:
            outcomes.add(type(protobuf.decode(SECRET, damaged)))
        except Problem as refusal:
            outcomes.add(refusal.code)
    assert outcomes == {dict, 400}
