import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multikueue.model.durations import format_duration, parse_duration
from multikueue.model.errors import FieldError
from multikueue.model.objects import format_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *(("0", 0), ("90s", 90), ("1h30m0s", 5400), ("1.5h", 5400), (".5h", 1800), ("2.m", 120)),
        *(("7d", 604_800), ("250ms", 0.25), ("1500000us", 1.5), ("3000000000ns", 3)),
    ],
)
def test_every_spelling_of_go_is_read_and_days_too(text, seconds):
    assert parse_duration(text, "wait") == pytest.approx(seconds)


@pytest.mark.parametrize(
    "text",
    ["", "90", "-1s", "1 h", "1H", "1w", "h", ".s", "1e3s", "٣s", "9" * 10**5, "1s" * 10**5],
    ids=lambda text: text[:8],
)
def test_anything_else_is_refused_briefly(text):
    with pytest.raises(FieldError, match=r"\Await: .{2,40} is not a duration"):
        parse_duration(text, "wait")


def test_the_longest_duration_still_ends_on_a_date():
    assert format_time(parse_duration("9" * 18 + "d", "wait")).startswith("2069-")


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 10**12))
def test_what_is_written_reads_back_the_same(milliseconds):
    text = format_duration(milliseconds / 1000)
    assert round(parse_duration(text, "wait") * 1000) == milliseconds
