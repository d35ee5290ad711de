import csv
import io
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Match, Occurrence
from signlookup.core.spans import same_stretch
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import DictionaryClip, read_dictionary
from signlookup.formats.annotations import read_annotations
from signlookup.linking.nms import winners, winning_links
from signlookup.linking.run import update_links
from signlookup_index import TrackRecord, VideoRecord

LOW = 0.05


@pytest.fixture
def corpus(pose_corpus, poses):
    add_clips(pose_corpus, read_dictionary(poses.dictionary))
    return pose_corpus


def places(hits):
    return [(hit.query, hit.video, hit.start, hit.end) for hit in hits]


def test_the_better_entry_wins_each_sign(corpus, poses):
    update_links(corpus, min_score=LOW)
    found, glossed = winning_links(corpus), read_annotations(poses.annotations)
    right = [
        sign
        for sign in glossed
        for hit in found
        if (hit.query, Path(hit.video).name) == (sign.gloss, sign.video)
        and same_stretch((hit.start, hit.end), (sign.start, sign.end))
    ]
    assert len(set(right)) >= 0.75 * len(glossed)
    assert not any(
        a.video == b.video and a.start < b.end and b.start < a.end
        for a, b in combinations(found, 2)
    )


def test_linking_in_steps_gives_what_one_run_does(corpus, poses, tmp_path):
    update_links(corpus, min_score=LOW)
    sources, steps = read_dictionary(poses.dictionary), Corpus(tmp_path / "steps")
    steps.add(poses.corpus / "story-b.pose")
    add_clips(steps, sources[2:])
    assert update_links(steps, min_score=LOW).searched == len(sources) - 2
    add_clips(steps, sources)
    assert update_links(steps, min_score=LOW).searched == 2
    steps.add(poses.corpus)

    def interrupt(progress):
        if progress.done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        update_links(steps, min_score=LOW, progress=interrupt)
    assert update_links(steps, min_score=LOW).searched == len(sources) - 2
    assert update_links(steps, min_score=0.5).searched == 0
    assert places(winning_links(steps)) == places(winning_links(corpus))

    steps.remove("story-a")
    assert {Path(hit.video).stem for hit in winning_links(steps)} == {"story-b"}
    steps.add(poses.corpus)
    update_links(steps, min_score=LOW)
    assert places(winning_links(steps)) == places(winning_links(corpus))


def test_links_are_redone_when_the_entry_the_model_or_the_floor_changes(corpus, poses):
    entries = update_links(corpus, min_score=0.3).searched
    add_clips(corpus, [DictionaryClip("SUN", poses.dictionary / "MOON.pose")])
    assert update_links(corpus, min_score=0.3).searched == 1
    assert update_links(corpus, min_score=0.2).searched == entries
    other = update_links(corpus, min_score=0.2, ranker=corpus.ranker("cosine"))
    assert other.searched == entries
    assert other.model.startswith("cosine")
    Dictionary(corpus).remove(["SUN"])
    assert "SUN" not in {hit.query for hit in winning_links(corpus)}


def test_verdicts_decide_contests_and_outlast_a_second_run(corpus, poses):
    add_clips(corpus, [DictionaryClip("TWIN", poses.dictionary / "HOUSE.pose")])
    update_links(corpus, min_score=LOW)
    first, second = [hit for hit in winning_links(corpus) if hit.query == "HOUSE"][:2]
    for hit, gloss, accepted in ((first, "HOUSE", False), (second, "twin", True)):
        (own,) = corpus.store.tracks(hit.video)
        Verdicts(corpus.store).record(Occurrence(own, hit.start, hit.end), gloss, accepted, "ab")
    update_links(corpus, min_score=LOW / 2)
    after = winning_links(corpus)
    assert not set(places([first, second])) & set(places(after))
    twins = [hit for hit in after if hit.query == "TWIN"]
    assert twins[0] == replace(second, query="TWIN", rank=1, score=1)
    span = first.start, first.end
    assert any(h.video == first.video and same_stretch((h.start, h.end), span) for h in twins)


def test_the_command_sums_up_and_exports(cli, pose_corpus, poses, tmp_path):
    command = ("link", "--min-score", LOW, "--index", pose_corpus.path)
    assert "dictionary is empty" in cli(*command).stderr
    house = poses.dictionary / "HOUSE.pose"
    add_clips(
        pose_corpus, [DictionaryClip("=SUM(1)", house, None, "12"), DictionaryClip("TWIN", house)]
    )
    summary = cli(*command).stdout
    assert "links for 1 of 2 entries" in summary and "signlookup serve" in summary
    assert "TWIN" not in summary and "TWIN" in cli(*command, "--per-gloss").stdout
    rows = list(csv.DictReader(io.StringIO(cli(*command, "--format", "csv").stdout)))
    assert {row["query"] for row in rows} == {"'=SUM(1)"}
    assert cli(*command, "--format", "eaf", "--output", tmp_path / "elan").code == 0
    written = read_annotations(tmp_path / "elan", tiers=["signlookup"])
    assert [sign.vocabulary_id for sign in written] == ["12"] * len(rows)


def track(number, video=1, signer=None):
    record = VideoRecord(video, Path(f"{video}.mp4"), "", 60.0, "recording")
    return TrackRecord(10 * video + number, record, number, 0, 1500, (0, 0, 1, 1), signer)


def test_people_do_not_compete_but_cameras_do():
    ann, bo, ann_again = track(1, 1, "ann"), track(2, 1, "bo"), track(1, 2, "Ann")
    matches = [
        Match(ann, 1, 2, "A", 0.9),
        Match(bo, 1, 2, "B", 0.8),
        Match(ann_again, 1, 2, "C", 0.7),
    ]
    assert [match.query for match in winners(matches)] == ["A", "B"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-20, 80), st.integers(1, 30)), max_size=20))
def test_winners_never_overlap_whatever_their_order(spans):
    matches = [
        Match(track(1), start / 25, (start + length) / 25, f"G{n}", 1 / (n + 1))
        for n, (start, length) in enumerate(spans)
    ]
    won = list(winners(matches))
    assert won == list(winners(reversed(matches)))
    assert won[:1] == matches[:1]
    assert all(a.end <= b.start or b.end <= a.start for a, b in combinations(won, 2))
