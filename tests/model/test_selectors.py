import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.model.decoding import decode
from multikueue.model.errors import FieldError
from multikueue.model.selectors import (
    LabelSelector,
    Taint,
    Toleration,
    matches,
    parse_selector,
    untolerated,
)

LABELS = {"team": "vision", "example.com/tier": "gold", "size": "8", "empty": ""}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", True),
        ("  ", True),
        ("team=vision", True),
        ("team==vision", True),
        (" team = vision , size ", True),
        ("team=speech", False),
        ("team!=speech", True),
        ("team!=vision", False),
        ("absent!=x", True),
        ("team in (speech, vision)", True),
        ("team in(speech)", False),
        ("absent in (x)", False),
        ("team notin (speech,vision)", False),
        ("absent notin (x)", True),
        ("example.com/tier", True),
        ("absent", False),
        ("!absent", True),
        ("! team", False),
        ("empty=", True),
        ("empty in ()", True),
        ("absent=", False),
        ("size>7,size<9", True),
        ("size>8", False),
        ("team>1", False),
        ("team in (a,vision),!spot,size=9", False),
    ],
)
def test_the_kubectl_syntax_selects_as_kubernetes_does(text, expected):
    assert matches(parse_selector(text), LABELS) is expected


@pytest.mark.parametrize(
    "text",
    ["a,", ",a", "a,,b", "=b", "a=b=c", "a in b", "a in (b", "a b", "!a=b", "a>b", "-a", "a=b!"],
)
def test_a_malformed_selector_is_refused(text):
    with pytest.raises(FieldError) as caught:
        parse_selector(text)
    assert caught.value.field == "labelSelector"


@pytest.mark.parametrize("filler", ["a", " ", "(", "a in (", "a="])
def test_a_very_long_selector_is_refused_briefly(filler):
    with pytest.raises(FieldError) as caught:
        parse_selector(filler * 200_000 + ")(")
    assert len(str(caught.value)) < 200


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"ab1=!(), <>/", " in ", "notin"]), max_size=10).map("".join))
def test_any_text_gives_a_selector_or_a_field_error(text):
    try:
        assert bool(parse_selector(text)) == bool(text.strip())
    except FieldError as error:
        assert error.field == "labelSelector"


def structured(**fields):
    return decode(fields, LabelSelector).compile("selector")


def test_a_structured_selector_equals_its_text():
    expression = {"key": "size", "operator": "NotIn", "values": ["2", "1"]}
    selector = structured(matchLabels={"team": "vision"}, matchExpressions=[expression])
    assert selector == parse_selector("team=vision,size notin (1,2)")


@pytest.mark.parametrize(
    "expression", [{"operator": "In"}, {"operator": "Exists", "values": ["a"]}]
)
def test_values_must_suit_the_operator(expression):
    with pytest.raises(FieldError) as caught:
        structured(matchExpressions=[{"key": "a"} | expression])
    assert caught.value.field == "selector.matchExpressions[0]"


@pytest.mark.parametrize(
    ("toleration", "tolerated"),
    [
        (Toleration("spot", value="true"), True),
        (Toleration("spot", "Equal", "true", "NoSchedule"), True),
        (Toleration("spot", "Exists"), True),
        (Toleration(operator="Exists"), True),
        (Toleration("spot", value="false"), False),
        (Toleration("spot"), False),
        (Toleration("other", "Exists"), False),
        (Toleration("spot", "Exists", effect="NoExecute"), False),
    ],
)
def test_a_toleration_must_agree_in_key_value_and_effect(toleration, tolerated):
    taint = Taint("spot", "NoSchedule", "true")
    assert untolerated([taint], (toleration,)) == (None if tolerated else taint)


def test_a_mere_preference_keeps_no_pod_away():
    assert untolerated([Taint("spot", "PreferNoSchedule")], ()) is None
