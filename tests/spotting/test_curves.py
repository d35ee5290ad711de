from itertools import pairwise, product

import numpy as np
import pytest

from signlookup.models import dtw
from signlookup.spotting.rank import SILENT, Spot, find_spots
from signlookup.spotting.windows import MARGIN, window, window_count


@pytest.mark.parametrize("seed", range(10))
def test_warping_equals_trying_every_path(seed):
    similarity = np.random.default_rng(seed).random((4, 9))
    best = {}
    for first, steps in product(range(9), product((0, 1, 2), repeat=3)):
        path = first + np.cumsum([0, *steps])
        if path[-1] < 9:
            total = similarity[range(4), path].sum() - dtw.STALL_COST * steps.count(0)
            best[path[-1]] = max(best.get(path[-1], (-9, 0)), (total / 4, first))
    score, first = dtw.align(similarity)
    np.testing.assert_allclose(score, [best[end][0] for end in range(9)])
    assert first.tolist() == [best[end][1] for end in range(9)]


def test_a_warped_copy_is_covered_from_its_first_frame_to_its_last():
    target = np.eye(40)
    query = target[[10, 12, 14, 15, 16, 18, 20, 22]]
    curve = dtw.frame_scores(*dtw.align(query @ target.T))
    assert find_spots(curve, 0.9999)[0] == Spot(10, 23, 1.0)


def test_two_peaks_are_two_spots_only_if_the_score_dips_between_them():
    assert len(find_spots(np.array([0.9, 0.9, 0.9, 0.5, 0.8, 0.8, 0.8]), 0.5)) == 1
    assert len(find_spots(np.array([0.9, 0.9, 0.9, 0.2, 0.8, 0.8, 0.8]), 0.5)) == 2


@pytest.mark.parametrize("seed", range(20))
def test_spots_are_ranked_apart_and_never_in_silence(seed):
    rng = np.random.default_rng(seed)
    curve = np.convolve(rng.random(400) ** 8, np.hanning(9), "same")
    curve[rng.random(400) < 0.03] = SILENT
    spots = find_spots(curve, 0.5)
    assert spots and all(a.score >= b.score for a, b in pairwise(spots))
    assert all(a.end <= b.start for a, b in pairwise(sorted(spots, key=lambda s: s.start)))
    assert all(curve[s.start : s.end].min() >= s.score / 2 for s in spots)


@pytest.mark.parametrize("frames", [1, 31, 32, 33, 100])
def test_the_windows_answer_for_every_frame_once(frames):
    features = np.arange(1, frames + 1)[:, None]
    middles = [window(features, n)[MARGIN:-MARGIN] for n in range(window_count(frames))]
    joined = np.concatenate(middles)
    assert (joined[:frames] == features).all() and not joined[frames:].any()


@pytest.mark.parametrize("seed", range(5))
def test_queries_of_any_length_are_warped_together_as_they_are_alone(seed):
    random = np.random.default_rng(seed)
    similarity, counted = random.random((6, 8, 20)), random.random((6, 8)) < 0.6
    counted[:, 0] = True
    scores, firsts = dtw.align(similarity, counted)
    for own, rows, score, first in zip(similarity, counted, scores, firsts, strict=True):
        alone = dtw.align(own[rows])
        assert np.allclose(score, alone[0]) and np.array_equal(first, alone[1])
