"""Where trimming is unsure, a clip is searched with a second, wider reading too."""

import numpy as np
import pytest

from signlookup.core.tracks import Track
from signlookup.demo.footage import save_pose
from signlookup.features.trim.readings import pick_sign, readings
from signlookup.review.media import read_upload
from signlookup.spotting.queries import signing_track
from tests.features.recorded import RESTS, filmed, held, rest, sign


def spans(points, named=None):
    return [
        (r.first_frame, r.end_frame) for r in readings(pick_sign("clip", [Track(points)], named)[1])
    ]


@pytest.fixture
def two_parts():
    """A slow sign whose first part ends in a long hold at the chest."""
    return filmed(sign("SUN"), rest("chest", 32), sign("RIVER"), move=6)


@pytest.mark.parametrize("place", RESTS)
def test_a_sign_between_rests_has_one_reading(place):
    points, _ = filmed(rest(place, 30), sign("HOUSE"), rest(place, 30), move=7)
    assert len(spans(points)) == 1


@pytest.mark.parametrize("place", RESTS)
def test_a_rest_that_a_cut_parts_from_the_sign_is_no_reading(place):
    parts = [rest(place, 30), sign("SUN")]
    assert [len(spans(filmed(*order)[0])) for order in (parts, parts[::-1])] == [1, 1]


def test_the_wider_reading_has_both_parts_and_a_named_span_has_none(two_parts):
    points, rows = two_parts
    trimmed, wider = spans(points)
    assert trimmed[1] <= rows[2][0] and wider[0] <= rows[0][0] + 3 and wider[1] >= rows[2][1] - 3
    assert len(spans(points, (0, len(points)))) == 1


def test_a_clip_its_entry_and_its_upload_have_the_same_readings(two_parts, pose_corpus, tmp_path):
    save_pose(clip := tmp_path / "SLOW.pose", two_parts[0])
    pose_corpus.dictionary.add(clip)
    shown = pose_corpus.query(clip).examples
    for mine, stored in zip(shown, pose_corpus.query("SLOW").examples, strict=True):
        np.testing.assert_allclose(mine.frames, stored.frames, atol=1e-3)
    upload = read_upload(clip, clip.name)
    assert len(shown) == len(readings(upload.sign(*upload.found))) == 2
    assert len(readings(upload.sign(0, 0.5))) == 1
    assert pose_corpus.dictionary.list().examples.item() == 1
    assert pose_corpus.dictionary.lookup(clip)[0][0] == "SLOW"


def test_a_clip_in_which_the_hands_never_move_gets_a_warning(pose_corpus, poses, tmp_path, caplog):
    pose_corpus.search(poses.dictionary / "SUN.pose")
    assert "never move" not in caplog.text
    save_pose(clip := tmp_path / "STILL.pose", filmed(held(sign("SUN")[7], 40))[0])
    for use in (pose_corpus.search, pose_corpus.dictionary.add, pose_corpus.dictionary.lookup):
        caplog.clear()
        use(clip)
        assert "STILL.pose: the hands never move" in caplog.text


@pytest.mark.parametrize(("name", "first", "end"), [("w3014b6", 22, 34), ("w4d89fc", 5, 30)])
def test_real_clips_keep_their_opening_and_closing_holds(shared, name, first, end):
    widest = readings(signing_track(shared / f"data/wlasl/corpus/{name}.mp4"))[-1]
    assert widest.first_frame <= first and widest.end_frame >= end
