import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import GroundingError
from grounding.timecodes import decimal_mark, format_clock, parse_seconds


@pytest.mark.parametrize(
    "text",
    ["83.5", "83,5", " 83.50 ", "1:23.5", "01:23,5", "00:01:23,500", "0:1:23.5", "83.5 s", "83500ms", "８３.５", 83.5],
)
def test_spellings_of_one_time(text):
    assert parse_seconds(text) == 83.5


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("-3", "negative"),
        ("nan", "not a time"),
        ("1e999", "not a time"),
        (True, "not a time"),
        ("1:75", "not a time"),
        ("1.2.3", "not a time"),
        ("00:01:23:12", "timecode"),
        ("1,234", "1.234 or 1234"),
    ],
)
def test_what_is_no_time_says_why(text, cause):
    with pytest.raises(GroundingError, match=cause):
        parse_seconds(text)


@pytest.mark.parametrize(
    ("text", "neighbour", "seconds"),
    [
        ("1,234", "7,5", 1.234),
        ("1,234", "7.5", 1234),
        ("1.234", "7,5", 1234),
        ("1.234", "7", 1.234),
        ("1 234,5", "7", 1234.5),
    ],
)
def test_a_files_other_times_settle_the_decimal_mark(text, neighbour, seconds):
    assert parse_seconds(text, decimal_mark([text, neighbour])) == seconds


@given(st.floats(0, 360_000))
def test_a_printed_time_reads_back(seconds):
    assert parse_seconds(format_clock(seconds)) == pytest.approx(seconds, abs=0.0501)


@given(st.integers(0, 99), st.integers(0, 59), st.integers(0, 59), st.integers(0, 999), st.sampled_from(".,"))
def test_subtitle_times(hours, minutes, seconds, thousandths, mark):
    expected = 3600 * hours + 60 * minutes + seconds + thousandths / 1000
    assert parse_seconds(f"{hours:02}:{minutes:02}:{seconds:02}{mark}{thousandths:03}") == pytest.approx(expected)


@given(st.text("0123456789:.,- es١²", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_time_or_a_clear_refusal(text):
    try:
        assert 0 <= parse_seconds(text) < math.inf
    except GroundingError as error:
        assert str(error)
