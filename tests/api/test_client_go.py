"""What client-go's typed clients send by default, which is protobuf."""

import pytest

from multikueue.hub.api.serving.protobuf import MEDIA_TYPE
from multikueue.model.resources import CONFIG_MAP, JOB, NAMESPACE
from tests.api.builders import config_map, job


def field(number, value):
    return bytes([number << 3 | 2, len(value)]) + value


def delete_options(*fields):
    what = field(1, b"v1") + field(2, b"DeleteOptions")
    return b"k8s\0" + field(1, what) + field(2, b"".join(fields))


@pytest.mark.parametrize("resource", [NAMESPACE, CONFIG_MAP, JOB], ids=lambda each: each.kind)
async def test_a_delete_keeps_to_its_options(client, http, ns, resource):
    await client.create(CONFIG_MAP.path(ns), config_map(ns, "it"))
    await client.create(JOB.path(ns), job(ns, "it"))
    path = resource.path(ns, "it") if resource.namespaced else resource.path(name=ns)
    uid = (await client.get(path))["metadata"]["uid"].encode()

    async def delete(*fields):
        code = (await http("DELETE", path, delete_options(*fields), MEDIA_TYPE)).code
        return code, "kept" if await client.find(path) else "gone"

    assert await delete(field(5, b"All")) == (200, "kept")  # dryRun
    assert await delete(field(2, field(1, b"another"))) == (409, "kept")  # preconditions.uid
    assert await delete(field(2, field(2, b"1"))) == (409, "kept")  # and resourceVersion
    if resource is JOB:
        assert await delete(field(4, b"Orphan")) == (422, "kept")
    assert await delete(field(2, field(1, uid)), field(4, b"Background")) == (200, "gone")
