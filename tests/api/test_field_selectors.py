import pytest

from multikueue.model.resources import SECRET
from tests.api.builders import manifest, names
from tests.support.names import new_namespace


@pytest.fixture(scope="module")
async def secrets(lone_hub):
    path = SECRET.path(await new_namespace(lone_hub.client))
    for name, its_type in (("a", "plain"), ("b", "x=1,y\\2")):
        await lone_hub.client.create(path, manifest("v1", "Secret", name, type=its_type))
    return path


@pytest.mark.parametrize(
    ("selector", "found"),
    [
        ("metadata.name==a", ["a"]),
        (",metadata.name!=a,,type!=plain,", ["b"]),
        ("metadata.name=", []),
        (r"type=x\=1\,y\\2", ["b"]),
    ],
)
async def test_a_selector_is_read_as_kubernetes_reads_it(http, secrets, selector, found):
    assert names((await http("GET", secrets, fieldSelector=selector)).body) == found


@pytest.mark.parametrize(
    "selector", ["metadata.name!=a metadata.name!=b", "metadata.name!===", r"type!=\n", "type"]
)
async def test_a_slip_is_refused_and_does_not_select_everything(http, secrets, selector):
    answer = await http("DELETE", secrets, fieldSelector=selector)
    assert (answer.code, "write field=value" in answer.body["message"]) == (400, True)
    assert names((await http("GET", secrets)).body) == ["a", "b"]
