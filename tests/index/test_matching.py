from pathlib import Path

import pytest

from signlookup_index import TrackRecord, VideoRecord
from signlookup_index.errors import StoreError
from signlookup_index.selection import filter_tracks, match_videos
from tests.index.builders import add, new_store, signing

PATHS = [
    "day1/talk.mp4",
    "day1/take[1].mp4",
    "day1/take1.mp4",
    "day2/talk.mp4",
    "day2/deep/Ni\u006e\u0303o.MOV",
    "talks/other.mp4",
]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("talk.mp4", [0, 3]),
        ("talk", [0, 3]),
        ("talk*", [0, 3]),
        ("TALK.MP4", [0, 3]),
        ("day2/talk.mp4", [3]),
        ("./day1/../day2/talk.mp4", [3]),
        ("{root}/day1/talk.mp4", [0]),
        ("take[1].mp4", [1]),
        ("take[1]*", [1]),
        ("take[0-9].mp4", [2]),
        ("ni\u00f1o", [4]),
        ("*.mov", [4]),
        ("day2", [3, 4]),
        ("day2/", [3, 4]),
        ("day2/*", [3, 4]),
        ("day?/talk*", [0, 3]),
        ("day2/**/*.mov", [4]),
        ("de*p", [4]),
        ("*pytest*", []),
        (".", [0, 1, 2, 3, 4, 5]),
        ("tal", []),
        ("", []),
    ],
)
def test_patterns(pattern, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos = [VideoRecord(n, tmp_path / path, "", 1.0, "") for n, path in enumerate(PATHS)]
    assert [video.id for video in match_videos(videos, pattern.format(root=tmp_path))] == expected


def test_a_strict_match_never_reaches_for_a_folder_far_above():
    videos = [VideoRecord(1, Path("/data/pilot/2019/a.mp4"), "", 1.0, "")]
    assert match_videos(videos, "pilot") == videos
    assert match_videos(videos, "pilot", loose=False) == []


def test_where(tmp_path):
    store = new_store(tmp_path / "index")
    add(store, tmp_path / "a.mp4", signing(1), signing(2), signer="Ana", **{"age group": "old"})
    add(store, tmp_path / "b.mp4", signing(3), signer="Bo", age="34.0")

    def chosen(within=None, **where):
        return [(t.video.recording, t.number) for t in store.tracks(within, where)]

    assert chosen(Age_Group="OLD") == [("a", 1), ("a", 2)]
    assert chosen(age_group="old", signer="ana") == [("a", 1)]
    assert chosen("b", signer="Ana") == []
    assert chosen(age="34") == [("b", 1)]
    assert chosen(track="2") == [("a", 2)]
    with pytest.raises(StoreError, match=r"no field 'regoin'.*age group"):
        chosen(regoin="Lima")


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("age>50", "bd"),
        (["age >= 9", "age<50.5"], "ac"),
        ({"age": "<=34"}, "ac"),
        ({"age": 34}, "a"),
        ("age>65", "bd"),
        ("region=north,SOUTH", "ab"),
        (["region=north", "Region=south", "age<50"], "a"),
        ({"region": ["north", "Lima, Peru"]}, "ac"),
        ("region!=north,south", "cd"),
        ("region=", "d"),
        ("filmed>=2020", "bc"),
        ("filmed>2020-03-01", "c"),
        ("age>old", "needs a number"),
        ("region>5", "a has 'north', which cannot be compared with 5"),
        (">5", "FIELD=VALUE"),
    ],
)
def test_conditions(where, expected):
    fields = {
        "a": {"age": "34.0", "region": "north", "filmed": "2019-12-31"},
        "b": {"age": "71,5", "region": "south", "filmed": "2020-03-01"},
        "c": {"age": "9", "region": "Lima, Peru", "filmed": "2020-11-02"},
        "d": {"age": ">65"},
    }
    if set(expected) <= set(fields):
        assert meeting(fields, where) == expected
    else:
        with pytest.raises(StoreError, match=expected):
            meeting(fields, where)


def meeting(fields, where):
    videos = [VideoRecord(1, Path(name), "", 1.0, name, 0.0, own) for name, own in fields.items()]
    tracks = [TrackRecord(1, video, 1, 0, 1, (0, 0, 1, 1)) for video in videos]
    return "".join(t.video.recording for t in filter_tracks(tracks, where, tracks))


TIMES = ["31/12/2021 10:00", "31/12/2021 15:00", "2021-12-31T15:00:20Z", "2022-01-01"]


def column(values):
    return {name: {"x": value} for name, value in zip("abcd", values, strict=False)}


@pytest.mark.parametrize(
    ("values", "where", "expected"),
    [
        (["34", "71 years", "", "60 AÑOS"], "x>50", "bd"),
        (["34", "71 years"], "x=71", "b"),
        (["34", "71 years"], "x!=71", "a"),
        (["18-30", "51\u201365", "65+", "<18"], "x>50 years", "bc"),
        (["<18", "18", "<=17"], "x<18", "ac"),
        (["34", "unknown", "71"], ["x>50", "x!=unknown"], "c"),
        (["2019-12-31", "31/12/2021", "01/02/2020"], "x>2020-01-15", "bc"),
        (["12/31/2021", "01/02/2020"], "x>2020-01-15", "a"),
        (["12/31/2021", "31/12/2021", "1.2.2020", "2020/1/2"], "x>15/01/2020", "abc"),
        (["31/12/2021", "2021-12-31", "2021-12-30"], "x=2021-12-31", "ab"),
        (["2019", "2021", "2020-07", "2020-05"], "x>2020-06-15", "bc"),
        (["34", "2021-05-06", "71"], ["x>50", "x!=2021-05-06"], "c"),
        (["007", "7"], "x=7", "b"),
        (["p1", "p1y", "p1 years"], "x=p1", "a"),
        (["18 to 30 years", "65+ yrs", "<18 y"], "x<40", "ac"),
        (["1,2", "0,125", "1200,500"], "x<500", "ab"),
        (TIMES, "x=31/12/2021 10:00", "a"),
        (TIMES, "x=2021-12-31 3:00 PM", "bc"),
        (TIMES, "x=2021-12-31", "abc"),
        (TIMES, "x!=2021", "d"),
        (TIMES, "x>2021-12-31 12:00", "bcd"),
        (TIMES, "x>2021-12-31", "d"),
    ],
)
def test_values_are_read_as_people_write_them(values, where, expected):
    assert meeting(column(values), where) == expected


@pytest.mark.parametrize(
    ("value", "where", "cause"),
    [
        ("unknown", "x>50", "cannot be compared with 50"),
        ("6 months", "x>5", "cannot be compared with 5"),
        ("34", "x>2020-01-01", "cannot be compared with 2020-01-01"),
        ("1,200", "x>500", "is ambiguous"),
        ("2021-12-31", "x>2021-12-31 12:00", "could be on either side"),
        ("41-60", "x>50", "could be on either side of 50"),
        ("2020", "x>2020-06-15", "could be on either side of 2020-06-15"),
        ("01/02/2020", "x>2020-01-15", "is not clearly one date"),
        ("01/02/2020", "x=2020-02-01", "is not clearly one date"),
        ("31/12/55", "x<2000", "is not clearly one date"),
    ],
)
def test_a_value_that_cannot_be_compared_is_named(value, where, cause):
    with pytest.raises(StoreError, match=f"b has '{value}', which {cause}"):
        meeting(column(["", value]), where)


@pytest.mark.parametrize("dates", [["1955-12-31", "1960", "unknown"], ["31/12/55"]])
def test_dates_are_not_blamed_for_a_bound_that_is_no_date(dates):
    with pytest.raises(StoreError, match="x holds dates; give a year or a date"):
        meeting(column(dates), "x>50")


def test_an_ambiguous_date_is_no_bound():
    with pytest.raises(StoreError, match="a date such as 2020-12-31"):
        meeting(column(["31/12/2021"]), "x>01/02/2020")
