from pathlib import Path

import pytest

from signlookup_index import TrackRecord, VideoRecord
from signlookup_index.errors import StoreError
from signlookup_index.matching import having, matching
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
    assert [video.id for video in matching(videos, pattern.format(root=tmp_path))] == expected


def test_a_strict_match_never_reaches_for_a_folder_far_above():
    videos = [VideoRecord(1, Path("/data/pilot/2019/a.mp4"), "", 1.0, "")]
    assert matching(videos, "pilot") == videos
    assert matching(videos, "pilot", loose=False) == []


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
        ("age>50", "b"),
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
        ("region>5", "region has lima, peru"),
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
    videos = [VideoRecord(1, Path(name), "", 1.0, name, 0.0, own) for name, own in fields.items()]
    tracks = [TrackRecord(1, video, 1, 0, 1, (0, 0, 1, 1)) for video in videos]
    if set(expected) <= set(fields):
        assert "".join(t.video.recording for t in having(tracks, where, tracks)) == expected
    else:
        with pytest.raises(StoreError, match=expected):
            having(tracks, where, tracks)
