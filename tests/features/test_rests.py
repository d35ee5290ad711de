"""Rests in running footage, and in what is made from clips."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.annotate.segmenter import segment_by_rule, shipped_segmenter
from signlookup.annotate.stretches import Stretch
from signlookup.core import spans
from signlookup.core.landmarks import normalise
from signlookup.core.spans import FPS, iou
from signlookup.core.tracks import LEFT_HAND, WHOLE_PICTURE, Track
from signlookup.demo.footage import save_pose
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.saved_examples import save_clip
from signlookup.dictionary.sources import DictionaryClip
from signlookup.features.trim.rests import in_use, sign_between, signing_frames
from signlookup.review.media import read_upload
from signlookup.spotting.queries import indexed_track, sign_in_tracks, signing_track
from signlookup_index.examples import ExampleRecord
from tests.features.recorded import RESTS, filmed, held, rest, sign, with_left_hand_on


@pytest.mark.parametrize("place", RESTS)
def test_resting_is_not_signing_and_no_segment(place):
    points, rows = filmed(sign("HOUSE"), rest(place, 50), sign("RAIN"), move=7)
    active, still = signing_frames(normalise(points)), rows[1]
    assert active[slice(*rows[0])].all() and active[slice(*rows[2])].all()
    assert not active[still[0] + 5 : still[1]].any()
    for segment in (segment_by_rule, shipped_segmenter().segment):
        signs = segment(Stretch.of(points))
        assert signs and all(spans.overlap_length(found, still) <= 5 for found in signs)


def test_a_hold_within_a_sign_remains():
    for shown, row in ((sign("SUN"), 7), (sign("HOUSE"), 12)):
        points, _ = filmed(shown[:row], held(shown[row], 25), shown[row:])
        assert signing_frames(normalise(points)).all()


def test_a_brief_return_to_where_the_signer_rests_is_a_rest():
    brief = sign("HOUSE"), rest("belly", 12), sign("RAIN")
    points, rows = filmed(*brief, move=7)
    assert signing_frames(normalise(points)).all()
    points, _ = filmed(*brief, rest("belly", 50), move=7)
    assert not signing_frames(normalise(points))[slice(*rows[1])].any()


def test_a_hand_that_stays_at_rest_is_out_of_the_corpus_and_the_query_alike():
    points, rows = filmed(rest("desk"), with_left_hand_on("desk", sign("SUN")), rest("desk"))
    left, right = in_use(normalise(points))[slice(*rows[1])].T
    assert not left.any() and right.all()
    assert np.isnan(sign_between(Track(points), *rows[1]).points[:, LEFT_HAND]).all()


def test_a_still_hand_of_the_sign_is_not_at_rest_for_following_one():
    points, rows = filmed(rest("desk"), with_left_hand_on("chest", sign("SUN")), rest("desk"))
    assert not np.isnan(sign_between(Track(points), *rows[1]).points).any()


def test_a_resting_hand_that_the_other_works_on_is_part_of_the_sign():
    tapping = rest("belly", 24)
    tapping[:, 54:, 1] -= 0.15 * abs(np.sin(np.arange(24) / 2.5))[:, None]
    points, rows = filmed(rest("belly"), tapping, rest("belly"))
    assert in_use(normalise(points))[rows[1][0] + 4 : rows[1][1] - 4].all()


@pytest.fixture
def twice():
    """MOON twice between rests, and the rows of the first."""
    points, rows = filmed(rest("belly"), sign("MOON"), rest("belly"), sign("MOON"), rest("belly"))
    return points, rows[1]


def test_every_way_in_reads_one_performance(pose_corpus, poses, tmp_path, twice):
    save_pose(clip := tmp_path / "moon.pose", twice[0])
    seconds = tuple(row / FPS for row in twice[1])
    bare = pose_corpus.search(poses.dictionary / "MOON.pose", top=3)
    add_clips(
        pose_corpus,
        [DictionaryClip("MOON", clip), DictionaryClip("SUN", poses.dictionary / "SUN.pose")],
    )
    for query in (clip, "MOON"):
        for hit in pose_corpus.search(query, top=3):
            same = [(other.start, other.end) for other in bare if other.video == hit.video]
            assert max(iou((hit.start, hit.end), span) for span in same) > 0.5
    assert Dictionary(pose_corpus).clips("MOON")[0][1:3] == seconds
    assert pose_corpus.dictionary.lookup(clip)[0][0] == "MOON"
    assert read_upload(clip, "moon").found == seconds


def test_a_held_sign_is_looked_up(pose_corpus, tmp_path):
    postures = {"HIGH": sign("SUN")[5], "LOW": sign("HOUSE")[-1]}
    for gloss, posture in postures.items():
        save_pose(tmp_path / f"{gloss}.pose", filmed(held(posture, 60))[0])
    add_clips(
        pose_corpus, [DictionaryClip(gloss, tmp_path / f"{gloss}.pose") for gloss in postures]
    )
    for gloss in postures:
        (found, score), _ = pose_corpus.dictionary.lookup(tmp_path / f"{gloss}.pose")
        assert found == gloss and score > 0


def test_an_example_stored_with_its_rests_gains_unless_it_was_cut_by_hand(pose_corpus, twice):
    (points, rows), store = twice, pose_corpus.store
    where = Path("gone.mp4"), "hash", None, 10, len(points), WHOLE_PICTURE, 1
    store.examples.add([(ExampleRecord("MOON", None, None, *where), [points])])
    [old] = store.examples.all()
    stale = pose_corpus.extractor.example(Track(points), old.path)
    store.examples.cache_features(old.id, store.encoding.key, [stale.frames, stale.scales])
    save_clip(store, "CHOSEN", Track(points), b"clip", ".mp4")

    dictionary = Dictionary(pose_corpus)
    assert dictionary.clips("MOON")[0][1:3] == ((10 + rows[0]) / FPS, (10 + rows[1]) / FPS)
    assert dictionary.query("MOON").examples[0].frames.shape[1] == rows[1] - rows[0]
    assert dictionary.clips("CHOSEN")[0][1:3] == (0, len(points) / FPS)
    assert len(store.examples.landmarks(old.id)[0]) == len(points)


def test_nobody_is_found_resting(tmp_path):
    points, rows = filmed(sign("HOUSE"), rest("belly", 75), sign("RAIN"), move=7)
    save_pose(tmp_path / "talk.pose", points)
    save_pose(tmp_path / "folded.pose", filmed(rest("belly"))[0])
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "talk.pose")
    hits = corpus.search(tmp_path / "folded.pose")
    assert hits and all(
        spans.overlap_length((hit.start * FPS, hit.end * FPS), rows[1]) < 3 for hit in hits
    )


def test_tracks_in_one_place_are_told_apart(pose_corpus):
    store = pose_corpus.store
    record = store.tracks()[0]
    shown = Track.stored(store, record).cut(10, 25)
    assert indexed_track(store, shown, record.video.path) == record
    somebody_else = replace(shown, points=shown.points + 0.01)
    assert indexed_track(store, somebody_else, record.video.path) is None


def test_a_replay_on_a_track_of_its_own_does_not_win():
    first = Track(filmed(sign("MOON"))[0])
    replay = Track(filmed(np.repeat(sign("MOON"), 3, axis=0))[0], first_frame=30)
    assert sign_in_tracks(Path("moon.mp4"), [replay, first]).end_frame <= first.end_frame


@pytest.mark.parametrize("name", ["q093", "q133", "q218"])
def test_a_real_sign_between_folded_hands_is_as_long_as_it_is_bare(shared, name):
    found = signing_track(shared / "inputs" / "queries" / f"rest-{name}.mp4")
    frames = tracking.duration(shared / "data" / "aec" / "queries" / f"{name}.mp4") * FPS
    rest_frames = (
        tracking.duration(shared / "inputs" / "queries" / f"rest-{name}.mp4") * FPS - frames
    )
    bare = rest_frames / 2, rest_frames / 2 + frames
    assert iou((found.first_frame, found.end_frame), bare) > 0.75
