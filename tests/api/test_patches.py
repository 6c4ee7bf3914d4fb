import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.hub.api.verbs.patches import json_patch, strategic_patch
from multikueue.hub.api.views.ages import duration
from multikueue.model.errors import Problem
from multikueue.model.objects import merge_patch


def env(*names, **fields):
    return [{"name": name, **fields} for name in names]


def json_values(keys):
    scalars = st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(keys)
    return st.recursive(
        scalars,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner),
        max_leaves=8,
    )


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        ({"env": env("B", value="2")}, env("A") + env("B", value="2")),
        ({"env": env("C")}, env("A", "B", "C")),
        ({"env": [{"name": "A", "$patch": "delete"}]}, env("B")),
        ({"env": [*env("C"), {"$patch": "replace"}]}, env("C")),
        ({"env": env("C"), "$setElementOrder/env": env("B", "C", "A")}, env("B", "C", "A")),
        ({"env": [{"name": "A", "a": 1, "$retainKeys": ["name", "a"]}]}, env("A", a=1) + env("B")),
    ],
)
def test_a_strategic_patch_merges_a_list_by_its_key(patch, expected):
    assert strategic_patch({"env": env("A", "B")}, patch) == {"env": expected}


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        ({"$patch": "remove"}, "must be merge, replace or delete"),
        ({"$retainKeys": "env"}, "must be a list of names"),
        ({"containers": [{"name": "c", "env": env(str(n))} for n in range(10**4)]}, "too often"),
    ],
)
def test_a_malformed_strategic_patch_is_refused(patch, why):
    with pytest.raises(Problem, match=why):
        strategic_patch({}, patch)


def test_a_strategic_patch_may_name_an_item_twice():
    patch = {"env": env("A", a=1) + env("A", b=2)}
    assert strategic_patch({"env": env("A")}, patch) == {"env": env("A", a=1, b=2)}


@settings(derandomize=True, deadline=None)
@given(json_values(["a", "b"]), json_values(["a", "b"]))
def test_without_directives_and_keyed_lists_a_strategic_patch_is_a_merge_patch(target, patch):
    def plain(value):
        return merge_patch(None, value)

    assert plain(strategic_patch(target, patch)) == plain(merge_patch(target, patch))


WORDS = ["env", "name", "$patch", "delete", "replace", "$retainKeys", "$setElementOrder/env"]
OPERATIONS = st.fixed_dictionaries(
    {"op": st.sampled_from(["add", "remove", "replace", "move", "copy", "test", None])},
    optional=dict.fromkeys(
        ("path", "from", "value"), json_values(["", "/env", "/env/0", "/env/-"])
    ),
)


@settings(derandomize=True, deadline=None)
@given(
    st.tuples(st.just(strategic_patch), json_values(WORDS))
    | st.tuples(st.just(json_patch), st.lists(OPERATIONS, max_size=3))
)
def test_any_patch_gives_plain_json_or_a_refusal(case):
    apply, patch = case
    try:
        patched = apply({"env": env("A")}, patch)
    except Problem as refusal:
        assert str(refusal)
    else:
        assert not (isinstance(patched, dict) and any(key.startswith("$") for key in patched))


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-3, "0s"), (119, "119s"), (120, "2m"), (599, "9m59s"), (10_799, "179m"), (200_000, "2d7h")],
)
def test_a_duration_is_written_as_kubectl_writes_it(seconds, text):
    assert duration(seconds) == text
