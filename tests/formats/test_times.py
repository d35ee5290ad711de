import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signlookup.formats.times import format_time, parse_time


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("62.5", 62.5),
        (" 62,5 ", 62.5),
        ("1,068", 1.068),
        (".5", 0.5),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u00a0234,5", 1234.5),
        ("6.25E+01", 62.5),
        ("62.5s", 62.5),
        ("1:02.5", 62.5),
        ("90:00", 5400),
        ("01:01:02,500", 3662.5),
    ],
)
def test_spellings(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize("text", ["1068", "1,068", "1.068", "1068.0", "1.068 s", "0:01.068"])
def test_a_column_of_milliseconds(text):
    assert parse_time(text, milliseconds=True) == 1.068


@pytest.mark.parametrize("text", ["", "nan", "inf", "-1", "1:75", "1.2.3", "00:00:01:12", "1 2"])
def test_what_is_no_time(text):
    with pytest.raises(ValueError, match="not a time"):
        parse_time(text)


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(0, 10**9))
def test_a_formatted_time_reads_back(milliseconds):
    assert parse_time(format_time(milliseconds / 1000)) == milliseconds / 1000
