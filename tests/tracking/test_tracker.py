"""The real models on drawn signers, whose true landmarks are known, and on real footage."""

import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from PIL import Image

from signlookup import demo, tracking
from signlookup.core.errors import SignlookupError
from signlookup.core.tracks import LEFT_HAND, LEFT_SHOULDER, NOSE, RIGHT_HAND, RIGHT_SHOULDER
from signlookup.tracking import litert, mediapipe_models
from tests.tracking.films import ASPECT, FRAMES, perform, write_film

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def right_handed():
    return perform(demo.RIGHT_HANDED)


@pytest.fixture(scope="module")
def left_handed():
    return perform(demo.LEFT_HANDED)


@pytest.fixture
def film(tmp_path):
    return partial(write_film, tmp_path / "film.mp4")


def assert_follows(points, truth, hand):
    """The shoulders throughout, and the signing hand in most frames, on the correct side."""
    width = np.linalg.norm(truth[0, LEFT_SHOULDER, :2] - truth[0, RIGHT_SHOULDER, :2])
    error = np.linalg.norm((points - truth)[..., :2], axis=-1) / width
    raised = truth[:, hand, 1].mean(axis=1) < truth[:, LEFT_SHOULDER, 1] + width
    assert error[:, [LEFT_SHOULDER, RIGHT_SHOULDER]].max() < 0.3
    assert np.mean(error[raised, hand].mean(axis=1) < 0.15) > 0.75


def test_a_clip_is_tracked_from_its_first_frame_to_its_last(film, right_handed):
    frames, truth = right_handed

    (track,) = tracking.track(film(frames), 20, 28)

    assert (track.first_frame, track.end_frame) == (20, 28)
    assert_follows(track.points, truth[20:28], RIGHT_HAND)
    assert np.nanmax(abs(track.points[:, RIGHT_HAND.start, 2])) == 0


def test_two_signers_side_by_side_keep_their_places_across_pieces(film, right_handed, left_handed):
    path = film(np.concatenate([right_handed[0], left_handed[0]], axis=2))

    left, right = tracking.join([tracking.track_piece(path, n, n + 24) for n in (0, 24)])

    assert_follows(left.points, right_handed[1], RIGHT_HAND)
    assert_follows(right.points - (ASPECT, 0, 0), left_handed[1], LEFT_HAND)
    assert left.box[2] < 0.55 and right.box[0] > 0.45


def test_a_crop_picks_one_signer_and_keeps_the_pictures_units(film, right_handed, left_handed):
    path = film(np.concatenate([right_handed[0], left_handed[0]], axis=2))

    (track,) = tracking.track_piece(path, 0, None, crop=(0.5, 0.02, 1, 1))

    assert_follows(track.points - (ASPECT, 0, 0), left_handed[1], LEFT_HAND)
    assert track.box[0] >= 0.5


def test_an_inset_that_appears_late_is_followed_from_its_first_frame(film, right_handed):
    frames, truth = right_handed
    programme = np.full((10 + FRAMES, 720, 1280, 3), 60, np.uint8)
    for picture, frame in zip(programme[10:], frames, strict=True):
        picture[480:704, 980:1260] = Image.fromarray(frame).reduce(2)

    (track,) = tracking.track_piece(film(programme), 0, None)

    assert track.first_frame == 10
    assert_follows((track.points * 720 - (980, 480, 0)) / 224, truth, RIGHT_HAND)
    assert track.box[0] > 0.7 and track.box[1] > 0.6


def test_nobody_is_seen_while_the_film_cuts_away(film, right_handed):
    frames = right_handed[0].copy()
    frames[16:27] = np.linspace(0, 90, frames.shape[2])[:, None]

    (track,) = tracking.track_piece(film(frames), 0, None)

    assert len(track.points) == FRAMES
    assert np.flatnonzero(np.isnan(track.points).all(axis=(1, 2))).tolist() == list(range(16, 27))


def test_a_short_clip_that_opens_on_black_is_tracked(film, right_handed):
    frames = right_handed[0][:13].copy()
    frames[:2] = 0

    (track,) = tracking.track_piece(film(frames), 0, None)

    assert (track.first_frame, track.end_frame) == (2, 13)


def test_footage_with_nobody_gives_no_track(film):
    noise = np.random.default_rng(0).integers(0, 256, (10, 12, 16, 3), np.uint8)

    assert tracking.track(film(noise.repeat(20, 1).repeat(20, 2))) == []


def test_someone_who_sits_still_is_looked_at_once(film, right_handed, monkeypatch):
    path = film([right_handed[0][24]] * 100)
    calls, run = [], mediapipe_models.run
    monkeypatch.setattr(mediapipe_models, "run", lambda *a, **k: calls.append(a[0]) or run(*a, **k))

    tracking.track_piece(path, 0, 1)
    at_first = len(calls)
    (track,) = tracking.track_piece(path, 0, None)

    assert len(calls) == 2 * at_first
    assert np.isfinite(track.points[:, RIGHT_HAND]).all() and len(track.points) == 100


def test_the_face_mesh_lies_on_the_tracked_face(film, right_handed):
    path = film(right_handed[0][:8])
    (track,) = tracking.track_piece(path, 2, 8)

    faces = tracking.face_landmarks(path, track)

    assert faces.shape == (6, 468, 3)
    assert abs(faces[:, 1, :2] - track.points[:, NOSE, :2]).max() < 0.05


def test_tracking_is_silent_and_needs_neither_opengl_nor_torch(film, right_handed):
    code = (
        "import sys; from signlookup import tracking; assert tracking.track(sys.argv[1]);"
        "print(*{'mediapipe', 'cv2', 'torch'} & set(sys.modules), end='')"
    )
    command = [sys.executable, "-c", code, film(right_handed[0][:2])]

    done = subprocess.run(command, capture_output=True, text=True, check=True)

    assert (done.stdout, done.stderr) == ("", "")


def test_a_missing_model_is_named_with_its_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(litert, "MODELS", tmp_path)

    with pytest.raises(SignlookupError, match=r"hand_recrop\.tflite is missing: install"):
        litert._Interpreter(mediapipe_models.RECROP_MODEL)


def test_real_hands_are_found_more_often_than_by_holistic_and_in_the_same_place(shared):
    folder = shared / "data" / "aec"
    with np.load(folder / "holistic.npz") as stored:
        theirs = stored["corpus/signer-b"][:100, LEFT_HAND.start :, :2].reshape(-1, 21, 2)

    (track,) = tracking.track_piece(folder / "corpus" / "signer-b.mp4", 0, 100)

    ours = track.points[:, LEFT_HAND.start :, :2].reshape(-1, 21, 2)
    assert np.isfinite(ours).mean() > np.isfinite(theirs).mean()
    assert np.nanmedian(np.linalg.norm(ours - theirs, axis=-1)) < 0.025
