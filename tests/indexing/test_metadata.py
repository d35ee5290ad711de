from pathlib import Path

import pytest

from signlookup.core.errors import BadFileError
from signlookup.indexing.metadata import describe, read_metadata, unique_recording_name
from signlookup.indexing.track_mapping import carry_over
from signlookup_index.records import Description, NewTrack, NewVideo, Person, VideoFile


@pytest.fixture
def described(tmp_path):
    """What a table makes of /v/day1/talk.mp4, which shows `people`."""

    def read(text, people=1, known=None):
        table, video = tmp_path / "table.csv", Path("/v/day1/talk.mp4")
        table.write_text(text, encoding="utf-8")
        entry = read_metadata(table, [video, Path("/v/other.mp4")]).get(video)
        return describe(video, known or Description("talk"), entry, range(1, people + 1))

    return read


@pytest.mark.parametrize(
    "text",
    [
        "video,recording,offset,signer,region\ntalk.mp4,r1,-1.5,Ana,Lima\n",
        "video,recording,offset,signer,region\ntalk.mp4,r1,-1.5,Ana\0,Lima\n",
        "video,recording,Offset (sec),signer,region\ntalk.mp4,r1,-1.5,Ana,Lima\n",
        "video,recording,time_offset_msec,signer,region\ntalk.mp4,r1,-1500.0,Ana,Lima\n",
        "video,recording,offset,offset ms,signer,region\ntalk.mp4,r1,-1.5,,Ana,Lima\n",
        "My corpus\n\nFile name;Recording;Offset;Participant;REGION\nTALK;r1;-1,5;Ana;Lima\n;;;;\n",
        "video\trecording\toffset (ms)\tsigner\tregion\nD:\\day1\\talk.mp4\tr1\t-1500\tAna\tLima\n",
        "video,track,recording,offset,signer,region\nday1/talk.mp4,,r1,\u22120:01.5,Ana,Lima\n"
        "day2/talk.mp4,,r2,0,Bo,Cusco\n",
    ],
)
def test_spellings_of_one_table(described, text):
    assert described(text) == Description("r1", -1.5, {"region": "Lima"}, {1: Person("Ana")})


def test_each_track_has_its_own_signer_and_columns(described):
    text = "video,track,signer,age,topic\ntalk,1,Ana,30,\ntalk,2,Bo,71,\ntalk,,,,school\n"
    people = {1: Person("Ana", {"age": "30"}), 2: Person("Bo", {"age": "71"})}
    assert described(text, 2) == Description("talk", 0, {"topic": "school"}, people)


def test_one_signer_is_not_given_to_two_people(described, caplog):
    assert described("video,signer\ntalk,Ana\n", 2).people == {}
    assert "add a track column" in caplog.text


def test_a_table_changes_only_its_own_columns(described):
    known = Description("r1", 2.0, {"region": "Lima", "age": "30"}, {1: Person("Ana")})
    expected = Description("r1", 2.0, {"region": "Lima", "task": "story"}, {1: Person("Ana")})
    assert described("video,age,task\ntalk,,story\n", known=known) == expected


def test_signers_are_not_carried_over_to_other_tracks(corpus, tmp_path, caplog):
    (tmp_path / "table.csv").write_text("video,signer,recording\nstory-a,Ana,r1\n")
    corpus.add([], metadata=tmp_path / "table.csv")
    store = corpus.store
    (old,), (other,) = store.tracks("story-a"), store.tracks("story-b")
    stranger = NewTrack(0, other.box, store.landmarks(other.id), store.features(other.id))
    new = NewVideo(VideoFile(old.video.path, "other", 1, 1), other.video.duration, [stranger] * 2)
    assert carry_over(store, old.video, [old], new)[1] == Description("r1")
    assert "no longer shows Ana" in caplog.text


def test_rows_that_apply_to_nothing_are_reported(described, caplog):
    described("video,track,signer\ntlak,1,Ana\ntalk,3,Bo\n")
    assert "no such video in the index: tlak" in caplog.text
    assert "has no track 3" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,signer\ntalk,Ana\ntalk,Bo\n", "line 3: .*add a track column"),
        ("video,track\ntalk,left\n", "line 2: the track is a number"),
        ("video,track\ntalk,0\n", "line 2: the track is a number"),
        ("video,offset\ntalk,soon\n", "line 2: 'soon' is not a time"),
        ("video,Offset (frames)\ntalk,31\n", r"cannot use 'Offset \(frames\)' as the offset"),
        ("video,signer\n,Ana\n", "line 2: names no video"),
        ("clip,signer\ntalk,Ana\n", "no column named video"),
    ],
)
def test_mistakes_name_their_line(described, text, message):
    with pytest.raises(BadFileError, match=message):
        described(text)


def test_each_of_many_namesakes_gets_its_own_row_and_recording(tmp_path):
    videos = [Path(f"/v/s{n}/cam/front.mp4") for n in range(1000)]
    rows = "".join(f"s{n}/cam/front.mp4,P{n}\n" for n in range(1000))
    (tmp_path / "table.csv").write_text(f"video,signer\n{rows}")
    entries = read_metadata(tmp_path / "table.csv", videos)
    assert [entries[video].video["signer"] for video in videos] == [f"P{n}" for n in range(1000)]
    taken = set()
    names = [unique_recording_name(video, taken) for video in videos]
    assert names == ["front", "cam-front", *(f"cam-front-{n}" for n in range(2, 1000))]
