import pytest

from multikueue.model.resources import CONFIG_MAP
from multikueue.sandbox.control_plane import control_plane
from tests.support.names import new_namespace


class ConfigMaps:
    """Those of one fresh namespace."""

    def __init__(self, client, namespace):
        self._client = client
        self.namespace = namespace
        self.path = CONFIG_MAP.path(namespace)

    async def create(self, name, **data):
        return await self._client.create(self.path, {"metadata": {"name": name}, "data": data})

    async def edit(self, name, **data):
        return await self._client.patch(f"{self.path}/{name}", {"data": data})

    async def delete(self, name, **conditions):
        await self._client.delete(f"{self.path}/{name}", **conditions)


@pytest.fixture(scope="package")
async def bare_plane(tmp_path_factory):
    """A `ControlPlane` of etcd and kube-apiserver alone: Jobs get no pods, and no one collects."""
    async with control_plane(tmp_path_factory.mktemp("bare"), "bare") as plane:
        yield plane


@pytest.fixture
def client(bare_plane):
    return bare_plane.client


@pytest.fixture
async def maps(client):
    return ConfigMaps(client, await new_namespace(client))
