"""story-a: 0.44 SUN  1.2 RIVER  2.08 BIRD  2.92 HOUSE  4.44 RAIN ... 6.96 SUN  7.72 RIVER"""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from pose_format import Pose

from signlookup import Corpus, SignlookupError, to_dataframe, tracking, video
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.formats.video_names import Clip, parse_clip
from signlookup.spotting.scope import select

pytestmark = pytest.mark.slow


@pytest.fixture
def run(poses, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "who.csv").write_text("video,age,score\nstory-a,34,good\nstory-b,71,\n")
    Corpus("signlookup-index").add(poses.corpus, metadata="who.csv")

    def command(*arguments, code=0):
        result = cli(*arguments)
        assert result.code == code, result.stderr
        return result

    command("dictionary", "add", poses.dictionary)
    return command


def test_hits_and_links_keep_to_a_span_and_carry_the_metadata(run):
    for command in (["search", "SUN"], ["link"]):
        table = run(*command, "--in", "story-a.pose@6-8.5", "--where", "age<50", "--format", "csv")
        header, *_ = csv.reader(io.StringIO(table.stdout))
        assert header[-5:] == ["word", "age", "metadata_score", "video_hash", "box"]
        hits = [row for row in csv.DictReader(io.StringIO(table.stdout)) if row["query"] == "SUN"]
        assert float(hits[0]["start"]) == pytest.approx(6.96, abs=0.3) and float(hits[0]["score"])
        assert all(float(h["end"]) > 6 and h["metadata_score"] == "good" for h in hits)
    assert set(to_dataframe(Corpus("signlookup-index").search("SUN", where="age>50")).age) == {71}


@pytest.mark.parametrize("imported", [False, True])
def test_a_sequence_is_found_in_its_order(run, poses, imported):
    if imported:
        run("import", poses.annotations)
    hits = json.loads(run("search", "sun river", "--format", "json").stdout)
    assert {hit["query"] for hit in hits} == {"SUN RIVER"}
    best = sorted((hit["start"], hit["end"]) for hit in hits[:2])
    np.testing.assert_allclose(best, [(0.44, 1.85), (6.96, 8.35)], atol=0.3)
    corpus = Corpus("signlookup-index")
    assert corpus.search("RIVER SUN", min_score=hits[1]["score"] / 2) == []
    assert corpus.search("SUN RIVER BIRD", 1)[0].end == pytest.approx(2.7, abs=0.3)
    assert "'RIVR' is not" in run("search", "SUN RIVR", code=1).stderr


def test_clips_sort_by_rank_and_show_their_context(run, tmp_path):
    def cut(folder, *more):
        run("search", "HOUSE", "--in", "story-a", "--clips", folder, *more)
        return sorted((tmp_path / folder).iterdir())

    plain = cut("plain", "--top", 3)
    assert [path.name.split("_")[1] for path in plain] == ["001", "002", "003"]
    (wide,) = cut("wide", "--top", 1, "--context", 1)
    assert video.probe(wide).frames == video.probe(plain[0]).frames + 40
    (tmp_path / "text.csv").write_text("video,start,end,text\nstory-a,0,1.9,a b\nstory-a,2,6,c d\n")
    run("import", "text.csv")
    (whole,) = cut("whole", "--top", 1, "--context", "utterance")
    assert "_in_2.00-" in whole.name and video.probe(whole).frames >= 100
    assert "seconds" in run("search", "SUN", "--clips", "no", "--context", "-1", code=1).stderr


def test_files_without_hits_are_copied_too(run, poses, tmp_path):
    for name in ("story-a", "story-b"):
        media = [(poses.corpus / f"{name}.pose", 0)]
        write_eaf(f"elan/{name}.eaf", media, {"Gloss": [Entry(1, 2, "MINE")]})
    command = "search", "SUN", "--in", "story-a", "--add-to", "elan", "--output", "out"
    run(*command)
    assert list(read_eaf(tmp_path / "out/story-b.eaf").tiers) == ["Gloss"]
    assert "signlookup" in read_eaf(tmp_path / "out/story-a.eaf").tiers
    (tmp_path / "out/story-a.eaf").unlink()
    assert "story-b.eaf: exists" in run(*command, code=1).stderr


def test_exported_poses_are_read_by_pose_format_and_give_the_same_track(run, poses, tmp_path):
    run("export", "story-a", "--format", "pose", "--output", "poses")
    path = tmp_path / "poses/story-a.track1.pose"
    pose = Pose.read(path.read_bytes())
    assert (pose.body.fps, pose.header.dimensions.width) == (25, 560)
    (again,), (original,) = tracking.track(path), tracking.track(poses.corpus / "story-a.pose")
    np.testing.assert_allclose(again.points, original.points, atol=1e-4)


@pytest.mark.parametrize("span", ["2-3.7", "2s-3700ms", "0:02 \u2013 0:03,7"])
def test_a_query_and_a_scope_spell_a_span_alike(run, span):
    where = f"story-a.pose@{span}"
    corpus = Corpus("signlookup-index")
    assert select(corpus.store, where).span == (2, 3.7)
    assert parse_clip(where) == Clip(Path("story-a.pose"), 2, 3.7)


@pytest.mark.parametrize(
    ("span", "cause"),
    [("2", "VIDEO@START-END"), ("2-", "VIDEO@START-END"), ("3-2", "must end"), ("2-x", "'x'")],
)
def test_a_query_and_a_scope_refuse_a_span_alike(run, span, cause):
    where = f"story-a.pose@{span}"
    refusal = run("search", where, code=1).stderr
    assert cause in refusal and run("search", "SUN", "--in", where, code=1).stderr == refusal


def test_tracks_within_and_where_all_hold(run):
    corpus = Corpus("signlookup-index")
    a, b = corpus.store.tracks()
    hits = corpus.search("SUN", tracks=[a, b], within="story-a@6-8.5")
    assert hits[0].start == pytest.approx(6.96, abs=0.3)
    assert all(hit.recording == "story-a" and hit.end > 6 for hit in hits)
    assert {h.recording for h in corpus.search("SUN", tracks=[a, b], where="age>50")} == {"story-b"}
    assert {h.recording for h in corpus.search("SUN", tracks=[a], within="story*")} == {"story-a"}
    with pytest.raises(SignlookupError, match="none of these tracks"):
        corpus.search("SUN", tracks=[a], where="age>50")
