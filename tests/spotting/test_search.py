import csv
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus, SignlookupError, to_dataframe
from signlookup.core.errors import BadFileError, LimitError, NoSigningError
from signlookup.demo.footage import save_pose, write_pose
from signlookup.demo.performance import DICTIONARY_SIGNER, RIGHT_HANDED, landmarks
from signlookup.demo.signs import GLOSSES
from signlookup.formats.video_names import Clip, parse_clip
from signlookup.spotting import pipeline


@pytest.fixture(scope="module")
def corpus(poses, tmp_path_factory):
    corpus = Corpus(tmp_path_factory.mktemp("search") / "index")
    corpus.add([poses.corpus], metadata=poses.metadata)
    return corpus


def occurrences(footage, gloss):
    with footage.annotations.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["gloss"] == gloss]
    return sorted((row["video"], float(row["start"]), float(row["end"])) for row in rows)


def assert_found(hits, wanted):
    found = sorted((Path(hit.video).name, hit.start, hit.end) for hit in hits)
    for (video, start, end), (name, first, last) in zip(wanted, found, strict=True):
        overlap = (min(end, last) - max(start, first)) / (max(end, last) - min(start, first))
        assert video == name and overlap >= 0.25


@pytest.mark.parametrize("scorer", [None, "dtw", "cosine"])
@pytest.mark.parametrize("gloss", GLOSSES)
def test_other_signers_of_either_handedness_are_found(corpus, poses, gloss, scorer):
    hits = corpus.search(poses.dictionary / f"{gloss}.pose", top=3, scorer=scorer)
    assert_found(hits, occurrences(poses, gloss))


def test_a_video_clip_is_found_in_video(footage, video_index):
    hits = Corpus(video_index).search(footage.dictionary / "HOUSE.mp4", top=3)
    assert_found(hits, occurrences(footage, "HOUSE"))


def test_the_default_is_the_transformer_and_an_absent_sign_is_weak(poses, tmp_path):
    write_pose(tmp_path / "story.pose", ["SUN", "RIVER", "BIRD", "MOON"], RIGHT_HANDED)
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "story.pose")
    absent, present = (corpus.search(poses.dictionary / f"{g}.pose")[0] for g in ("HOUSE", "BIRD"))
    assert corpus.ranker().name == "transformer"
    assert absent.score < corpus.ranker().threshold < present.score <= 1


def test_hits_are_ranked_and_do_not_overlap(corpus, poses):
    table = to_dataframe(corpus.search(poses.dictionary / "SUN.pose", top=50))
    assert list(table["rank"]) == list(range(1, len(table) + 1))
    assert table.score.is_monotonic_decreasing and len(table) > 3
    for _, hits in table.sort_values("start").groupby(["video", "track"]):
        assert all(a.end <= b.start for a, b in pairwise(hits.itertuples()))


def test_filters_restrict_the_candidates(corpus, poses, monkeypatch):
    monkeypatch.setattr(pipeline, "DEPTH", 0)
    query = poses.dictionary / "SUN.pose"
    for options in ({"within": "*-b.*"}, {"where": {"handedness": "left"}}):
        hits = corpus.search(query, top=3, **options)
        assert [Path(hit.video).stem for hit in hits] == ["story-b"] * 3
    with pytest.raises(SignlookupError, match="matches nothing"):
        corpus.search(query, within="nothing")


def test_min_score_gives_every_hit_however_many(poses, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "DEPTH", 6)
    write_pose(tmp_path / "long.pose", list(GLOSSES) * 30, RIGHT_HANDED)
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "long.pose")
    query = poses.dictionary / "HOUSE.pose"
    everything = corpus.search(query, top=None, exhaustive=True)
    floor = (everything[29].score + everything[30].score) / 2
    hits = corpus.search(query, top=None, min_score=floor)
    assert sorted(hit.start for hit in hits) == sorted(hit.start for hit in everything[:30])


def test_three_cameras_give_one_hit_but_two_signers_give_two(poses, tmp_path):
    points, _ = landmarks(["SUN", "HOUSE", "BIRD"], RIGHT_HANDED)
    for name, late in (("front", 0), ("side", 25), ("top", 50)):
        waiting = np.repeat(points[:1], late, axis=0)
        save_pose(tmp_path / f"{name}.pose", np.concatenate([waiting, points]))

    def found(signers):
        table = tmp_path / "metadata.csv"
        rows = zip(("front", "side", "top"), signers, strict=True)
        lines = [f"{name}.pose,talk,{late},{who}" for late, (name, who) in enumerate(rows)]
        table.write_text("\n".join(["video,recording,offset,signer", *lines]))
        corpus = Corpus(tmp_path / signers)
        corpus.add(sorted(tmp_path.glob("*.pose")), metadata=table)
        hits = corpus.search(poses.dictionary / "HOUSE.pose")
        return sum(hit.score > 0.8 * hits[0].score for hit in hits)

    assert (found("AAA"), found("ABA")) == (1, 2)


def test_a_span_finds_its_sign_whether_or_not_the_video_is_indexed(corpus, poses, tmp_path):
    wanted = occurrences(poses, "RAIN")
    video, start, end = wanted[0]
    copy = shutil.copy(poses.corpus / video, tmp_path / "a@b [1] 100%.pose")
    for name in (video, poses.corpus / video, copy):
        assert_found(corpus.search(f"{name}@{start}-0:{end:06.3f}", top=3), wanted)


def test_what_a_query_names(tmp_path):
    odd = tmp_path / "take@1-2.mp4"
    odd.touch()
    assert parse_clip(str(odd)) == Clip(odd)
    assert parse_clip(f"{odd}@1,5 - 2,25") == Clip(odd, 1.5, 2.25)
    assert parse_clip("missing.MP4") == Clip(Path("missing.MP4"))
    assert [parse_clip(text) for text in ("PT:PRO1@2-3", "x" * 400)] == [None, None]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("missing.mp4", "no such file"),
        ("story-a.pose@3-2", "must end after"),
        ("story-a.pose@900-901", "after the end"),
        ("story-a.pose@1-99", "at most 30 s"),
        ("story-a.pose@1", "VIDEO@START-END"),
        ("story-a.pose@1:99-2:00", "not a time"),
        ("other.mp4@1-2", "not in the index"),
    ],
)
def test_a_bad_query_names_the_file_and_the_cause(corpus, query, cause):
    with pytest.raises(BadFileError, match=cause) as error:
        corpus.search(query)
    assert query.partition("@")[0] in str(error.value)


def test_a_query_with_no_sign_or_too_much_is_refused(corpus, tmp_path):
    points, _ = landmarks(["SUN"], DICTIONARY_SIGNER)
    save_pose(tmp_path / "rest.pose", np.repeat(points[:1], 40, axis=0))
    save_pose(tmp_path / "long.pose", np.tile(points, (40, 1, 1)))
    with pytest.raises(NoSigningError, match="nobody signs"):
        corpus.search(tmp_path / "rest.pose")
    with pytest.raises(LimitError, match="name a span"):
        corpus.search(tmp_path / "long.pose")
