import pytest

from multikueue.sandbox import launchers
from tests.api.http import Http
from tests.support.kubectl import Kubectl
from tests.support.names import new_namespace


@pytest.fixture(scope="package")
async def lone_hub(tmp_path_factory):
    """A hub with no workers, on which every job waits."""
    async with launchers.hub(tmp_path_factory.mktemp("lone-hub")) as hub:
        yield hub


@pytest.fixture(scope="package")
async def http(lone_hub):
    http = Http(lone_hub.kubeconfig)
    async with http.session:
        yield http


@pytest.fixture
def client(lone_hub):
    return lone_hub.client


@pytest.fixture
def kubectl(lone_hub):
    return Kubectl(lone_hub.kubeconfig)


@pytest.fixture
async def ns(client):
    return await new_namespace(client)
