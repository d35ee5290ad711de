"""Each timeline has a character for each frame. A letter is a sign; its case marks where the next
of the same label begins."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import overlap_length
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.evaluation.metrics import (
    SPOTTING_IOUS,
    Counts,
    Ratio,
    boundary_error,
    frame_accuracy,
    frame_counts,
    integral_ipr,
    iou_counts,
    margin_counts,
    overlap_counts,
    precision_of_frames,
    recall_of_signs,
    runs,
    word_errors,
)
from signlookup.evaluation.search_metrics import (
    balanced_windows,
    detect,
    detect_in_windows,
    judge,
    ranking_figures,
)
from signlookup_index import TrackRecord, VideoRecord


def frames(timeline):
    return [mark.lower().strip(".") for mark in timeline]


def units(timeline):
    return [(*run.span(), run[1].lower()) for run in re.finditer(r"(\w)\1*", timeline)]


def spans(timeline):
    return [unit[:2] for unit in units(timeline)]


def test_frames():
    reference = frames("..aaaa..bb")
    proposed_ = frames("...aaaa.ab")
    assert frame_accuracy(reference, proposed_) == Ratio(7, 10)
    assert frame_counts(reference, proposed_) == Counts(4, 6, 4, 6)
    assert frame_accuracy(reference, proposed_, np.arange(10) < 5) == Ratio(4, 5)
    assert runs(reference) == [(2, 6, "a"), (8, 10, "b")]


def test_f1_at_k_punishes_a_split_sign_and_a_wrong_label():
    reference = units("aaaaaaaaaa....aaaa....bb")
    proposed_ = units("aaaaaa.aaa.......aaa..aa")  # IoU 6/10, a second part, 1/6, wrong label
    assert iou_counts(reference, proposed_, 0.10) == Counts(2, 4, 2, 3)
    assert iou_counts(reference, proposed_, 0.25).f1 == approx(2 / 7)
    # 0.6 passes nine of the thirteen thresholds from 0.2 to 0.8.
    assert iou_counts(reference, proposed_, *SPOTTING_IOUS) == Counts(9, 52, 9, 39)


def test_counts_are_pooled_before_the_ratio():
    assert (Counts(1, 1, 1, 1) + Counts(0, 3, 0, 1)).f1 == approx(2 * 1 / (4 + 2))
    assert Counts().f1 == 0


def test_boundary_error():
    reference = units("..aaaaaa....aaaa..aa")
    proposed_ = units("aaaaaaa.....aaaaa...")  # off by 2 and 1, then by 0 and 1
    assert boundary_error(reference, proposed_) == Ratio(4, 4)
    assert boundary_error(reference, proposed_, min_iou=0.7) == Ratio(1, 2)


def test_units_within_a_margin():
    reference = units("....aa..........aa..bb")
    proposed_ = units("aa..aa..bb............")  # middles 1, 5 and 9; wanted 5, 17 and 21
    assert margin_counts(reference, proposed_, 3) == Counts(1, 3, 1, 3)
    assert margin_counts(reference, proposed_, 4) == Counts(2, 3, 1, 3)
    assert margin_counts(reference, proposed_, 12) == Counts(3, 3, 3, 3)


def test_units_by_overlap_and_their_integral():
    reference = units("aaaaaaaa....")
    proposed_ = units("......aaaa..")  # shared: half of the proposal, a quarter of the reference
    assert overlap_counts(reference, proposed_).f1 == 1
    assert overlap_counts(reference, proposed_, t_p=0.4, t_r=0.2).f1 == 1
    assert overlap_counts(reference, proposed_, t_r=0.3).f1 == 0
    assert integral_ipr([(reference, proposed_)]) == approx((1 / 2 + 1 / 4) / 2)
    # A second file with one sign, missed, makes F1 2/3 wherever it was 1.
    assert integral_ipr([(reference, proposed_), (units("aa"), [])]) == approx(3 / 8 * 2 / 3)
    assert integral_ipr([(reference, reference)]) == 1


UNITS = st.lists(st.tuples(st.integers(0, 40), st.integers(1, 12)), max_size=8).map(
    lambda pairs: [(start, start + length) for start, length in pairs]
)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(UNITS, UNITS)
def test_the_sweep_finds_what_comparing_every_pair_does(reference, proposed):
    right = sum(any(overlap_length(a, b) for b in reference) for a in proposed)
    found = sum(any(overlap_length(a, b) for b in proposed) for a in reference)
    assert overlap_counts(reference, proposed) == Counts(
        right, len(proposed), found, len(reference)
    )
    assert iou_counts(reference, proposed, 0.1).right <= min(right, found)
    assert iou_counts(reference, reference, 1.0).right == len(reference)


@pytest.mark.parametrize(
    ("proposed", "errors"), [("abcd", 0), ("abd", 1), ("axcd", 1), ("xabcdy", 2), ("", 4)]
)
def test_word_errors(proposed, errors):
    assert word_errors("abcd", proposed) == Ratio(errors, 4)


def test_precision_of_frames_and_recall_of_signs():
    assert precision_of_frames("abc", "aaxbbbyy") == Ratio(5, 8)
    assert recall_of_signs("abc", "axb") == Ratio(2, 3)


def test_detection_beside_always_answering_no():
    reference = spans("..aaaa..............")
    proposed_ = spans("....aaaa......aa....")
    figures = detect(reference, proposed_, np.ones(20, bool)).figures()
    expected = {"Acc": 14 / 20, "Acc_no": 16 / 20, "F1@10": 2 / 3, "F1@25": 2 / 3, "F1@50": 0}
    assert figures == approx(expected | {"spotting_F1": 2 / 3 * 3 / 13})


def test_windows_cut_the_units():
    reference = spans("..aaaa......")
    proposed_ = spans("....aaaa....")
    #                  [--][--]         the first holds a miss; the second has IoU 1/2
    counted = detect_in_windows(reference, proposed_, np.array([[0, 4], [4, 8]]))
    assert counted.accuracy == Ratio(4, 8)
    assert counted.at_iou[2] == Counts(1, 1, 1, 2)


def test_balanced_windows_are_half_with_the_sign():
    windows = np.array([[first, first + 64] for first in range(0, 640, 32)])
    chosen = balanced_windows(windows, [(96, 128)], seed=1)[:, 0].tolist()
    assert len(chosen) == len(set(chosen)) == 4
    assert {64, 96} < set(chosen)


def at(start, end, track, video):
    record = VideoRecord(video, Path(f"{video}.mp4"), "", 99, str(video))
    return Occurrence(TrackRecord(track, record, track, 0, 25 * 99, WHOLE_PICTURE), start, end)


def test_an_occurrence_goes_to_the_best_hit_on_its_track():
    occurrences = [at(0, 10, 1, 1), at(20, 30, 1, 1), at(40, 50, 1, 1)]
    hits = [at(0, 10, 2, 1), at(0, 4, 1, 1), at(4, 10, 1, 1), at(20, 30, 1, 1)]
    assert judge(hits, occurrences) == [False, True, False, True]
    assert ranking_figures(hits, occurrences) == approx(
        {"mAP": (1 / 2 + 2 / 4) / 3, "mAP50": (1 / 3 + 2 / 4) / 3, "top1": 0, "top5": 1}
        | {"checked": 4, "found": 2}
    )


def test_an_untimed_video_is_judged_once():
    hits = [at(0, 1, 1, 1), at(2, 3, 1, 1), at(0, 1, 2, 2), at(5, 6, 2, 2)]
    assert judge(hits, [at(0, 99, 2, 2)], untimed={1, 2}) == [False, True]
