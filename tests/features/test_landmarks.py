import numpy as np
import pytest

from signlookup.core import landmarks
from signlookup.core.tracks import LEFT_HAND, LEFT_SHOULDER, RIGHT_HAND, RIGHT_SHOULDER
from signlookup.demo.performance import DICTIONARY_SIGNER, RIGHT_HANDED
from signlookup.demo.performance import landmarks as perform
from signlookup.features.trim import rests
from signlookup.features.trim.performances import signing_span


@pytest.fixture(scope="module")
def house():
    points, [sign] = perform(["HOUSE"], DICTIONARY_SIGNER)
    return points, round(sign.start * 25), round(sign.end * 25)


@pytest.mark.parametrize("seed", range(5))
def test_normalising_forgets_where_and_how_large_the_signer_is(house, seed):
    rng = np.random.default_rng(seed)
    moved = house[0] * rng.uniform(0.2, 3) + [*rng.normal(size=2), 0]
    normalised = landmarks.normalise(moved)
    np.testing.assert_allclose(normalised, landmarks.normalise(house[0]), atol=1e-3)
    width = normalised[:, LEFT_SHOULDER, 0] - normalised[:, RIGHT_SHOULDER, 0]
    np.testing.assert_allclose(width, 1, atol=0.05)


def test_a_short_gap_is_filled_and_a_long_one_is_not():
    points, _ = perform(["SUN", "RIVER", "BIRD", "HOUSE", "RAIN"], RIGHT_HANDED)
    whole = landmarks.normalise(points)
    points[30:33, RIGHT_HAND] = points[50:80, RIGHT_HAND] = np.nan
    filled = landmarks.normalise(points)
    np.testing.assert_allclose(filled[30:33, RIGHT_HAND], whole[30:33, RIGHT_HAND], atol=0.2)
    assert not landmarks.raised(filled)[50:80, 1].any()


def test_mirroring_swaps_the_hands_and_undoes_itself():
    normalised = landmarks.normalise(perform(["BIRD"], RIGHT_HANDED)[0])
    mirrored = landmarks.mirror(normalised)
    swapped = landmarks.raised(normalised)[:, ::-1]
    np.testing.assert_allclose(landmarks.raised(mirrored), swapped, atol=1e-5)
    np.testing.assert_array_equal(landmarks.mirror(mirrored), normalised)
    assert mirrored[0, LEFT_SHOULDER, 0] > 0


def test_rest_is_trimmed_and_a_clip_with_none_stays_whole(house):
    points, start, end = house
    first, last = signing_span(points)
    assert abs(first - start) <= 5 and abs(last - end) <= 5
    assert signing_span(points[start:end]) == (0, end - start)


def test_nobody_signs_at_rest_or_in_an_empty_picture(house):
    assert signing_span(np.repeat(house[0][:1], 40, axis=0)) is None
    assert signing_span(np.full((40, 75, 3), np.nan)) is None
    assert signing_span(np.empty((0, 75, 3))) is None


def test_a_hand_that_keeps_moving_at_the_hip_signs(house):
    points = landmarks.normalise(np.repeat(house[0][20:21], 40, axis=0))
    points[:, LEFT_HAND] = np.nan
    points[:, RIGHT_HAND, 1] += 1.3 - points[0, RIGHT_HAND, 1].mean()
    assert signing_span(points) is None
    points[:, RIGHT_HAND, 0] += 0.1 * np.sin(np.arange(40) * 0.8)[:, None]
    assert signing_span(points) == (0, 40)


def test_a_hand_held_up_for_long_is_not_signing(house):
    points, start, end = house
    held = np.concatenate([points[:end], np.repeat(points[end - 1 : end], 200, axis=0)])
    signing = rests.signing_frames(landmarks.normalise(held))
    assert signing[start:end].all() and not signing[end + 60 :].any()
