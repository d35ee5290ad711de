"""Whole evaluations, on features that spell out what a ranker is to find."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from signlookup.annotations.tokens import Token
from signlookup.core.errors import NoSigningError, SignlookupError
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.reference import scored_regions
from signlookup.evaluation.run import run_queries
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup_index import TrackRecord, VideoRecord

RANKER = Ranker("given", lambda example, windows: windows[..., 0], 0.5, 0.99, "given")
QUERY = Query("x", (None,))


def corpus(*timelines):
    """Each track is two lines with a character a second: its glosses, and scores in tenths."""
    tokens, features = [], {}
    for number, (signer, glosses, scores) in enumerate(timelines, 1):
        video = VideoRecord(number, Path(f"{number}.mp4"), "", len(glosses), str(number))
        track = TrackRecord(number, video, 1, 0, 25 * len(glosses), WHOLE_PICTURE)
        tokens += [Token(track, n, n + 1, g, signer) for n, g in enumerate(glosses) if g != "."]
        tenths = [int(mark.replace(".", "0")) / 10 for mark in scores]
        features[number] = np.repeat(np.array(tenths, np.float32)[:, None], 25, axis=0)
    return tokens, features.__getitem__


def test_only_glossed_stretches_are_scored():
    tokens, features = corpus(
        (None, "x-.-x........-x-",
               "8.7.3...9......."),
    )  # fmt: skip
    assert scored_regions(tokens) == {1: [(0, 5), (13, 16)]}
    report = run_queries(tokens, [EvalQuery("X", QUERY)], RANKER, features)
    figures = report.figures()
    # The 9 is in unglossed footage. The 7 is in a pause, and so is wrong.
    assert figures["mAP"] == approx((1 / 1 + 2 / 3) / 3)
    assert report.scored_seconds == 8
    assert figures["whole"] == approx(
        {"Acc": 5 / 8, "Acc_no": 5 / 8}
        | dict.fromkeys(["F1@10", "F1@25", "F1@50", "spotting_F1"], 2 / 5)
    )


def test_given_regions_and_threshold():
    tokens, features = corpus(
        (None, "x-.-x........-x-",
               "8.7.3...9......."),
    )  # fmt: skip
    probes = [EvalQuery("x", QUERY)]
    report = run_queries(tokens, probes, RANKER, features, regions={1: [(3, 10)]}, threshold=0.2)
    assert report.figures()["mAP"] == 1 / 2
    assert report.figures()["whole"]["F1@50"] == approx(2 / 3)


def test_same_and_other_signer_with_the_query_itself_left_out():
    tokens, features = corpus(
        ("Ana", "x-x-", "9.6."),
        ("ana", "-x--", "7..."),
        ("Bo",  "--x-", "4.8."),
    )  # fmt: skip
    report = run_queries(tokens, [EvalQuery("x", QUERY, origin=tokens[0])], RANKER, features)
    assert report.figures("same-signer")["mAP"] == approx((1 / 2) / 2)
    assert report.figures("other-signer")["mAP"] == 1
    assert report.figures("all")["mAP"] == approx((1 / 1 + 2 / 3) / 3)
    assert report.figures("same-signer")["whole"]["Acc"] == approx(5 / 7)
    assert report.figures("other-signer", "x")["whole"]["F1@50"] == 1


def test_glosses_weigh_the_same_and_a_query_with_no_sign_scores_zero(caplog):
    def empty():
        raise NoSigningError("y.mp4", "nobody signs")

    tokens, features = corpus((None, "x-y-", "9..."))
    probes = [
        EvalQuery("x", QUERY),
        EvalQuery("x", QUERY),
        EvalQuery("y", empty),
        EvalQuery("absent", QUERY),
    ]
    report = run_queries(tokens, probes, RANKER, features)
    assert (report.figures()["mAP"], report.figures()["se"], report.refused) == (0.5, 0.5, 1)
    assert "y.mp4" in caplog.text
    assert "1 queries are left out" in caplog.text
    with pytest.raises(SignlookupError, match="nothing to score"):
        run_queries(tokens, probes[3:], RANKER, features)


def test_windows_far_from_any_gloss_are_not_run():
    seen = []

    def scorer(example, windows):
        seen.append(len(windows))
        return windows[..., 0]

    tokens, features = corpus((None, "x" + "." * 200, "9" + "." * 200))
    report = run_queries(
        tokens, [EvalQuery("x", QUERY)], Ranker("", scorer, 0.5, 0.99, ""), features
    )
    assert (report.figures()["mAP"], seen) == (1, [2])
