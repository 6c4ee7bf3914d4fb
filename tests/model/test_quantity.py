import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.model.errors import FieldError
from multikueue.model.quantity import format_amount, to_amount, to_nanos

LARGEST = 2**63 - 1


@pytest.mark.parametrize(
    ("resource", "quantity", "amount"),
    [
        ("cpu", "500m", 500),
        ("cpu", 2, 2000),
        ("cpu", 0.1, 100),
        ("cpu", 1.1, 1100),
        ("cpu", ".5", 500),
        ("cpu", "5.", 5000),
        ("cpu", "+1", 1000),
        ("cpu", "-1", -1000),
        ("cpu", " 1 ", 1000),
        ("cpu", "1500u", 2),
        ("cpu", "1n", 1),
        ("cpu", 1e-07, 1),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "1Ei", 2**60),
        ("memory", "1E", 10**18),
        ("memory", "12E3", 12_000),
        ("memory", "129e+6", 129_000_000),
        ("memory", "1k", 1000),
        ("memory", "1500m", 2),
        ("memory", "9007199254740993", 2**53 + 1),
        ("nvidia.com/gpu", "0", 0),
    ],
)
def test_every_spelling_is_read_exactly_and_rounded_up(resource, quantity, amount):
    assert to_amount(resource, quantity) == amount


@pytest.mark.parametrize(
    ("quantity", "amount"),
    [
        ("1e999999999999999", LARGEST),
        ("1e-999999999999999", 1),
        ("0e999999999999999", 0),
        ("99Ei", LARGEST),
        (10**400, LARGEST),
        (1e308, LARGEST),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_huge_exponent_is_capped(quantity, amount):
    assert to_amount("memory", quantity) == amount


@pytest.mark.parametrize(
    "quantity",
    [
        *("", ".", "m", "1K", "1ki", "1GB", "1 Gi", "1e", "1e3m", "1e1.5", "1_000", "--1", "٣"),
        *(True, None, [1], {"a": 1}, float("nan"), float("inf"), "9" * 1_000_000),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_anything_else_is_refused_briefly_with_its_path(quantity):
    with pytest.raises(FieldError, match="is not a quantity") as caught:
        to_nanos(quantity, "spec.size")
    assert caught.value.field == "spec.size"
    assert len(str(caught.value)) < 120


@pytest.mark.parametrize(
    ("resource", "amount", "text"),
    [
        ("cpu", 0, "0"),
        ("cpu", 1500, "1500m"),
        ("cpu", 2000, "2"),
        ("cpu", 2_000_000, "2k"),
        ("memory", 3 * 2**29, "1536Mi"),
        ("memory", 10**6, "1M"),
        ("memory", 1025, "1025"),
        ("hugepages-2Mi", 2**30, "1Gi"),
        ("nvidia.com/gpu", 1024, "1024"),
    ],
)
def test_amounts_are_written_in_canonical_form(resource, amount, text):
    assert format_amount(resource, amount) == text


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["cpu", "memory", "gpu"]), st.integers(0, 10**6), st.integers(0, 40))
def test_what_is_written_reads_back_the_same(resource, digits, shift):
    amount = digits << shift
    assert to_amount(resource, format_amount(resource, amount)) == amount


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0123456789.+-eEimkKMG ", max_size=12))
def test_any_text_gives_a_bounded_number_or_a_field_error(text):
    try:
        assert abs(to_amount("memory", text)) <= LARGEST
    except FieldError as error:
        assert error.field == "quantity"
