"""Lists and watches across namespaces."""

import pytest

from multikueue.model.objects import key_of
from multikueue.model.resources import CONFIG_MAP, NAMESPACE
from tests.api.builders import config_map, manifest
from tests.support.names import unique


@pytest.fixture
async def spaces(hub):
    """Five in order, each with two ConfigMaps."""
    names = [f"{stem}-{letter}" for stem in [unique("row")] for letter in "abcde"]
    for name in names:
        await hub.client.create(NAMESPACE.path(), manifest("v1", "Namespace", name))
        for each in ("x", "y"):
            await hub.client.create(CONFIG_MAP.path(name), config_map(name, each))
    return names


async def pages_of(caller, path, **query):
    pages = []
    while True:
        page = (await caller("GET", path, **query)).body
        pages.append([key_of(item) for item in page["items"]])
        if not (token := page["metadata"].get("continue")):
            return pages
        query["continue"] = token


@pytest.mark.parametrize("limit", [1, 2, 3, 4])
async def test_pages_are_those_of_a_hub_that_holds_only_the_teams_own(callers, spaces, limit):
    own = spaces[1::2]
    viewer = await callers.new("viewer", *own)
    for path, keys in (
        (CONFIG_MAP.path(), [(space, name) for space in own for name in "xy"]),
        (NAMESPACE.path(), [("", space) for space in own]),
    ):
        expected = [keys[start : start + limit] for start in range(0, len(keys), limit)]
        assert await pages_of(viewer, path, limit=limit) == expected


async def test_a_selector_or_anothers_continue_token_finds_no_more(callers, spaces):
    viewer, admin = await callers.new("viewer", spaces[1]), callers.admin()
    first = await admin("GET", CONFIG_MAP.path(spaces[0]), limit=1)
    for path, query, found in (
        (CONFIG_MAP, {"fieldSelector": "metadata.name=x"}, [(spaces[1], "x")]),
        (CONFIG_MAP, {"fieldSelector": f"metadata.namespace={spaces[0]}"}, []),
        (NAMESPACE, {"fieldSelector": f"metadata.name={spaces[0]}"}, []),
        (
            CONFIG_MAP,
            {"continue": first.body["metadata"]["continue"]},
            [(spaces[1], "x"), (spaces[1], "y")],
        ),
    ):
        assert await pages_of(viewer, path.path(), **query) == [found]


async def test_a_watch_skips_all_that_happens_in_other_namespaces(hub, callers, spaces):
    other, own = spaces[:2]
    viewer = await callers.new("viewer", own)
    async with viewer.watch(CONFIG_MAP.path()) as maps, viewer.watch(NAMESPACE.path()) as names:
        for space in (other, own):
            await hub.client.delete(NAMESPACE.path(name=space))
        seen = [await maps() for _ in range(4)] + [await names() for _ in range(2)]
    assert [(kind, *key_of(obj)) for kind, obj in seen] == [
        *((kind, own, name) for kind in ("ADDED", "DELETED") for name in "xy"),
        *((kind, "", own) for kind in ("ADDED", "DELETED")),
    ]


async def test_a_refusal_does_not_tell_what_exists(callers, spaces):
    viewer = await callers.new("viewer", spaces[0])
    for path in (NAMESPACE.path(name="SPACE"), CONFIG_MAP.path("SPACE", "x")):
        answers = {
            str((await viewer("GET", path.replace("SPACE", space))).body).replace(space, "")
            for space in (spaces[1], "absent")
        }
        assert len(answers) == 1 and "Forbidden" in answers.pop()
