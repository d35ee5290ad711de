from itertools import pairwise

import numpy as np
import pytest

from signlookup.annotate import metrics
from signlookup.annotate.segmenter import (
    LONGEST,
    SHORTEST,
    Segmenter,
    cut,
    segment_by_rule,
    shipped_segmenter,
)
from signlookup.annotate.stretches import LabelledSpan, Stretch
from signlookup.core.spans import to_frame
from signlookup.demo import DICTIONARY_SIGNER, LEFT_HANDED, REST, RIGHT_HANDED, landmarks


@pytest.fixture(scope="module", params=["rule", "shipped"])
def segment(request):
    return segment_by_rule if request.param == "rule" else shipped_segmenter().segment


def test_cuts_tile_the_run_with_signs_of_possible_length():
    chance = np.random.default_rng(0)
    for frames in chance.integers(SHORTEST, 400, 30):
        spans = cut(LabelledSpan(5, 5 + frames), chance.normal(-2, 4, frames + 9), 15, 0.5)
        assert (spans[0].first, spans[-1].end) == (5, 5 + frames)
        assert all(a.end == b.first for a, b in pairwise(spans))
        assert all(SHORTEST <= span.end - span.first <= LONGEST for span in spans)


@pytest.mark.parametrize("signer", [RIGHT_HANDED, LEFT_HANDED], ids=["right", "left"])
def test_signs_are_told_apart(segment, signed, story, signer):
    stretch = signed(story(3, seed=1), signer)
    assert metrics.segment_scores([stretch], [segment(stretch)])["F1@50"] > 0.75


def test_the_rule_keeps_a_repeated_movement_whole(signed):
    assert len(segment_by_rule(signed(["RAIN"], RIGHT_HANDED))) == 1


def test_a_rest_is_no_sign(segment, signed):
    stretch = signed(["SUN", REST, REST, REST, "BIRD"], RIGHT_HANDED)
    middle = (stretch.spans[0].end + stretch.spans[1].first) // 2
    assert not any(span.first - 10 < middle < span.end + 10 for span in segment(stretch))


@pytest.mark.parametrize("frames", [1, 2, 5, 60])
def test_nobody_in_the_picture_is_no_sign(segment, frames):
    assert segment(Stretch.of(np.full((frames, 75, 3), np.nan))) == []


def test_lost_tracking_leaves_the_rest_as_it_was(segment, story):
    points, _ = landmarks(story(3, seed=2), RIGHT_HANDED)
    before = segment(Stretch.of(points))
    points[40:90] = np.nan
    after = segment(Stretch.of(points))
    assert [s for s in after if s.first > 200] == [s for s in before if s.first > 200]


def test_a_trained_segmenter_learns_to_leave_out_transitions(signed, story):
    model = Segmenter.fit([signed(story(4, seed=3), s) for s in (RIGHT_HANDED, DICTIONARY_SIGNER)])
    stretch = signed(story(3, seed=4), LEFT_HANDED)
    scores = metrics.segment_scores([stretch], [model.segment(stretch)])
    assert scores["F1@50"] > 0.9
    assert scores["boundary error"] < 1.5


def test_real_signs_are_found_better_than_by_an_even_grid(segment, shared):
    from signlookup.formats.annotations import read_annotations

    truth = read_annotations(shared / "data/aec/truth.csv")
    spans = [
        LabelledSpan(to_frame(a.start), to_frame(a.end)) for a in truth if "signer-b" in a.video
    ]
    points = np.load(shared / "data/aec/holistic.npz")["corpus/signer-b"]
    stretch = Stretch.of(points, spans=spans)
    grid = metrics.even_grid(stretch, metrics.median_length([stretch]))
    found, trivial = (metrics.segment_scores([stretch], [a]) for a in (segment(stretch), grid))
    assert found["F1@50"] > trivial["F1@50"]
