"""The hub's reading of protobuf, against what kube-apiserver writes with client-go's encoder."""

import pytest

from multikueue.hub.api.serving import protobuf
from multikueue.model.errors import ApiError
from multikueue.model.objects import merge_patch
from multikueue.model.resources import CONFIG_MAP, JOB
from tests.api.builders import job
from tests.support.names import new_namespace

OWNER = {"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1", "controller": True}
CONTAINER = {
    "command": ["python"],
    "args": ["-c", ""],
    "env": [{"name": "RATE", "value": "0.1"}, {"name": "EMPTY"}],
    "ports": [{"containerPort": 80, "hostPort": 80}],
    "resources": {"limits": {"nvidia.com/gpu": "8"}, "requests": {"nvidia.com/gpu": "8"}},
    "stdin": True,
    "tty": True,
}
POD = {"nodeSelector": {"zone": "a"}, "hostNetwork": True, "hostIPC": True}
SPEC = {
    "parallelism": 2,
    "completions": 3,
    "completionMode": "Indexed",
    "activeDeadlineSeconds": 2**40,
    "backoffLimit": 0,
    "ttlSecondsAfterFinished": 0,
    "suspend": False,
}


async def test_a_job_is_read_as_its_json_or_refused_but_never_cut_short(client, monkeypatch):
    ns = await new_namespace(client)
    sent = job(ns, container=CONTAINER, pod=POD, **SPEC)
    sent = merge_patch(sent, {"metadata": {"ownerReferences": [OWNER], "finalizers": ["a.b/c"]}})
    await client.create(JOB.path(ns), sent)
    async with client.stream(JOB.path(ns, "train"), headers={"Accept": protobuf.MEDIA_TYPE}) as got:
        body = await got.read()

    with pytest.raises(ApiError, match=r"Job\.spec has a field .*config\.ContentType") as refusal:
        protobuf.decode(JOB, body)  # the server has added a selector and its defaults
    assert refusal.value.code == 415

    with pytest.raises(ApiError, match="not a ConfigMap in protobuf"):
        protobuf.decode(CONFIG_MAP, body)

    monkeypatch.setattr(protobuf, "READ_IN_PART", ())
    read = protobuf.decode(JOB, body)
    del read["metadata"]["uid"], read["metadata"]["resourceVersion"]
    del read["spec"]["template"]["metadata"]  # the selector's labels
    assert read == {"metadata": sent["metadata"], "spec": sent["spec"]}
