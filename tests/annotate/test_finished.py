"""A finished stretch claims only time in which every sign still has a token."""

import random
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pympi
import pytest

from signlookup import Corpus, tracking
from signlookup.annotate.glossing import Glossing
from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import overlap_length
from signlookup.demo.footage import save_pose
from signlookup.evaluation.reference import read_reference, scored_regions
from signlookup.spotting.priors.learned import learn, learn_from
from signlookup.training.dataset import imported_tokens
from tests.annotate import test_glossing
from tests.annotate.test_glossing import finish, give, tokens

indexed, talk = test_glossing.indexed, test_glossing.talk


def gloss_all(corpus, signs):
    for at, gloss in signs:
        give(corpus, at, gloss)
    finish(corpus, signs)


def extent(signs):
    return Occurrence(signs[0][0].track, signs[0][0].start, signs[-1][0].end)


def held(spans, signs):
    """Tell for each sign whether its middle is in the spans."""
    return [any(a <= sum(at.span) / 2 <= b for a, b in spans) for at, _ in signs]


def in_full(corpus, signs):
    return held(corpus.priors().imported.glossed_in_full(corpus.store.tracks()[0]), signs)


def imported_into(name, *files):
    other = Corpus(name)
    other.add("talk.pose")
    for file in files:
        other.verdicts.import_files(file)
    return other


def test_a_dropped_sign_is_not_proposed_and_finishes_nothing(talk):
    corpus, signs = talk
    give(corpus, signs[2][0], signs[2][1], hand="right")
    give(corpus, signs[2][0], "", kind="dropped", hand="left")
    give(corpus, signs[3][0], "", kind="dropped", hand="left")
    give(corpus, signs[4][0], "", kind="dropped")
    assert corpus.count().per_1000.isna().all() and not corpus.priors().imported.is_glossed_in_full
    for name in ("work.csv", "work.eaf"):
        corpus.verdicts.export(name)
        assert corpus.verdicts.import_files(name) == 0
        with imported_into(f"from-{name}", name) as other:
            stretch = replace(extent(signs[:6]), track=other.store.tracks()[0])
            assert held(Glossing(other.store).proposals(stretch), signs[2:5]) == [0, 1, 0]
            assert tokens(other) == tokens(corpus)


@pytest.mark.parametrize("loss", ["dispute", "rejection", "rejection by another", "undo"])
def test_a_sign_that_loses_its_token_is_left_to_gloss_again(talk, loss):
    corpus, signs = talk
    (at, gloss), glossing = signs[2], Glossing(corpus.store)
    (first,) = give(corpus, at, gloss)
    for other in (*signs[:2], *signs[3:6]):
        give(corpus, *other)
    finish(corpus, signs)
    assert glossing.next_stretch() is None
    if loss == "dispute":
        give(corpus, at, "ODD", "CD")
    elif loss == "undo":
        corpus.verdicts.undo("AB", first)
    else:
        Verdicts(corpus.store).record(at, gloss, False, "AB" if loss == "rejection" else "CD")
    expected = [number != 2 for number in range(6)]
    assert in_full(corpus, signs[:6]) == expected
    assert held(read_reference(corpus, [])[1][at.track.id], signs[:6]) == expected
    assert glossing.progress()[0].done < 1
    stretch = glossing.next_stretch()
    assert stretch.span == pytest.approx(at.span, abs=0.002)
    is_disputed = loss in ("dispute", "rejection by another")
    assert held(glossing.proposals(stretch), [signs[2]]) == [not is_disputed]
    assert not glossing.finishing(stretch, "AB")
    give(corpus, at, gloss, "CD" if is_disputed else "AB")
    assert all(in_full(corpus, signs[:6])) and glossing.progress()[0].done == 1


def test_hits_take_no_other_signs_from_a_finished_stretch(talk):
    corpus, signs = talk
    gloss_all(corpus, signs[:8])
    before, verdicts = tokens(corpus), Verdicts(corpus.store)
    spans = corpus.priors().imported.glossed_in_full(track := signs[0][0].track)
    verdicts.record(extent(signs[:3]), "LONG", True, "AB")
    verdicts.record(signs[3][0], "ODD", False, "AB")
    gaps = [(a.end, b.start) for (a, _), (b, _) in pairwise(signs[:8])]
    verdicts.record(Occurrence(track, *max(gaps, key=np.ptp)), "ODD", False, "AB")
    assert tokens(corpus) == before and corpus.priors().imported.glossed_in_full(track) == spans
    verdicts.record(signs[4][0], "ODD", True, "AB")
    assert tokens(corpus)[4][1:] == ("ODD", None, True)


@pytest.mark.parametrize("name", ["ab.csv", "ab.eaf"])
def test_one_annotators_export_claims_none_of_the_others_signs(talk, name):
    corpus, signs = talk
    for number, sign in enumerate(signs[:6]):
        give(corpus, *sign, "AB" if number % 2 else "CD")
    finish(corpus, signs[:6])
    corpus.verdicts.export(name, annotator="AB")
    corpus.verdicts.export("cd.csv", annotator="CD")
    with imported_into("other", name) as other:
        assert in_full(other, signs[:6]) == [0, 1] * 3
        other.verdicts.import_files("cd.csv")
        assert all(in_full(other, signs[:6]))


def test_damaged_signs_are_refused(talk):
    corpus, signs = talk
    gloss_all(corpus, signs[:2])
    (path,) = corpus.verdicts.export("work.csv")
    path.write_text(path.read_text(encoding="utf-8").replace("[[", "[[1,"), encoding="utf-8")
    with pytest.raises(BadFileError, match=r"work\.csv.*its signs are damaged"):
        corpus.verdicts.import_files(path)


def test_taking_work_back_reaches_a_colleague_through_elan(talk):
    corpus, signs = talk
    give(corpus, signs[0][0], "")
    finish(corpus, signs[:2])
    corpus.verdicts.export("first.eaf")
    give(corpus, signs[0][0], "", accepted=False)
    Verdicts(corpus.store).record_all(Glossing(corpus.store).reopening(extent(signs[:2]), "CD"))
    corpus.verdicts.export("second.eaf")
    with imported_into("other", "first.eaf") as other:
        assert tokens(other) and all(in_full(other, signs[:2]))
        other.verdicts.import_files("second.eaf")
        assert not tokens(other) and not any(in_full(other, signs[:2]))
        assert other.verdicts.list().empty
    finish(corpus, signs[:2])
    assert all(in_full(corpus, signs[:2]))


def test_a_stretch_is_reopened_by_moving_it_to_the_rejected_tier(talk):
    corpus, signs = talk
    gloss_all(corpus, signs[:2])
    (path,) = corpus.verdicts.export("work.eaf")
    path.write_text(path.read_text().replace("signlookup finished person", "rejected person"))
    assert corpus.verdicts.import_files(path) == 1
    assert not any(in_full(corpus, signs[:2])) and len(tokens(corpus)) == 2
    assert corpus.verdicts.list().empty


def test_signing_between_finished_stretches_is_neither_scored_nor_trained_on(talk):
    corpus, signs = talk
    gloss_all(corpus, signs[:2])
    gloss_all(corpus, signs[3:5])
    for regions in (read_reference(corpus, [])[1], scored_regions(imported_tokens(corpus.store))):
        assert held(regions[signs[0][0].track.id], signs[:5]) == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("place", [1, 3])
def test_inserted_footage_is_not_finished(talk, place):
    corpus, signs = talk
    gloss_all(corpus, signs[:12])
    points = tracking.track(path := corpus.store.videos()[0].path)[0].points
    cut, first, end = (round(25 * signs[n][0].start) for n in (place, 19, 21))
    save_pose(path, np.concatenate([points[:cut], points[first:end], points[cut:]]))
    corpus.add(path)
    spans = corpus.priors().imported.glossed_in_full(corpus.store.tracks()[0])
    inserted = cut / 25, (cut + end - first) / 25
    assert spans and sum(overlap_length(span, inserted) for span in spans) < 0.25


def test_glossing_a_second_camera_takes_nothing_from_the_first(talk):
    _, signs = talk
    shutil.copy("talk.pose", "side.pose")
    Path("cameras.csv").write_text("video,recording\ntalk.pose,r\nside.pose,r\n")
    with Corpus("two") as corpus:
        corpus.add(["talk.pose", "side.pose"], metadata="cameras.csv")
        one, two = (
            [(replace(at, track=track), gloss) for at, gloss in signs[:4]]
            for track in corpus.store.tracks()
        )
        gloss_all(corpus, one)
        before, glossing = tokens(corpus), Glossing(corpus.store)
        for sign in two[:2]:
            give(corpus, *sign)
        assert tokens(corpus) == before and all(in_full(corpus, one))
        assert [len(glossing.signs(extent(camera))) for camera in (one, two)] == [4, 2]
        assert set(read_reference(corpus, [])[1]) == {one[0][0].track.id}


def test_one_gloss_on_each_hand_is_on_both_and_two_placeholders_stay_two(talk):
    corpus, signs = talk
    for hand in ("right", "left"):
        give(corpus, signs[0][0], "PT", hand=hand)
        give(corpus, signs[1][0], "", hand=hand)
    finish(corpus, signs[:2])
    expected = [("PT", "both", True), ("?", "left", True), ("?", "right", True)]
    assert [token[1:] for token in tokens(corpus)] == expected
    give(corpus, signs[1][0], "", hand="left", accepted=False)
    assert [token[1:] for token in tokens(corpus)[1:]] == [("?", "right", False)]


@pytest.mark.parametrize("answers", [[True], [False, True]])
def test_judging_a_token_as_a_hit_keeps_both_hands_signs(talk, answers):
    corpus, ((at, _), *_) = talk
    give(corpus, at, "HAPPY", hand="right")
    give(corpus, at, "PT", hand="left")
    before, verdicts = tokens(corpus), Verdicts(corpus.store)
    for accepted in answers:
        verdicts.record(at, "HAPPY", accepted, "AB", span=(at.start, at.end + 0.04))
    assert tokens(corpus) == before
    verdicts.record(at, "THIRD", True, "AB")
    assert tokens(corpus) == before


def test_an_accepted_hit_that_is_corrected_still_counts_for_precision(talk):
    corpus, signs = talk
    (at, gloss), verdicts = signs[0], Verdicts(corpus.store)
    verdicts.record(at, gloss, True, "AB", score=0.7)
    verdicts.record(signs[1][0], gloss, False, "AB")
    before = verdicts.tally()
    give(corpus, replace(at, end=at.end - 0.08), gloss, hand="left")
    assert verdicts.tally() == before
    for name in ("work.csv", "work.eaf"):
        corpus.verdicts.export(name)
        assert corpus.verdicts.import_files(name) == 0
        with imported_into(f"from-{name}", name) as other:
            assert Verdicts(other.store).tally() == before and tokens(other)[0][2] == "left"


def test_two_annotators_continue_in_different_stretches(talk):
    corpus, _ = talk
    glossing = Glossing(corpus.store)
    first = glossing.next_stretch(annotator="AB")
    give(corpus, Occurrence(first.track, *glossing.proposals(first)[0]), "SUN")
    assert glossing.next_stretch(annotator="ab").start == first.start
    assert glossing.next_stretch(annotator="CD").start >= first.end - 0.2


def test_priors_count_finished_stretches_as_training_does(talk):
    corpus, signs = talk
    gloss_all(corpus, signs[:10])
    give(corpus, *signs[10])
    first = corpus.priors().learn()
    finish(corpus, signs[:11])
    learned = corpus.priors().learn()
    assert (first.total, learned.total) == (10, 11) and first.weights != type(first.weights)()
    fresh = learn(ImportedAnnotations(corpus.store), None, None, lambda _: None)
    given = learn_from(corpus.store.features, learned.background, TokenTable(corpus.store).all())
    for other in (fresh, given):
        assert other.total == learned.total
        assert all(other.signs[key].glossed == s.glossed for key, s in learned.signs.items())
    give(corpus, *signs[11])
    assert corpus.priors().learn().weights is learned.weights


def test_work_that_returns_on_the_users_own_tier_leaves_the_priors_as_they_were(talk):
    corpus, signs = talk
    (document := pympi.Eaf()).add_tier("gloss")
    Path("elan").mkdir()
    document.to_file("elan/talk.eaf")
    gloss_all(corpus, signs[:8])
    corpus.verdicts.export("glossed/", add_to="elan/", own_tiers=True, accepted=True)
    corpus.import_annotations("glossed")
    assert corpus.search(signs[0][1]) and corpus.priors().learn().total == 8


@pytest.mark.parametrize("seed", range(2))
def test_tokens_spans_and_priors_agree_after_any_steps(talk, seed):
    corpus, signs = talk
    chance, signs, glossing = random.Random(seed), signs[:6], Glossing(corpus.store)
    gloss_all(corpus, signs)
    for _ in range(15):
        (at, gloss), who = chance.choice(signs), chance.choice(["AB", "CD"])
        step = chance.choice(["right", "wrong", "reject", "placeholder", "undo"])
        if step == "undo":
            corpus.verdicts.undo(who)
        elif step == "reject":
            Verdicts(corpus.store).record(at, gloss, False, who)
        else:
            give(corpus, at, {"right": gloss, "wrong": "ODD", "placeholder": ""}[step], who)
        found = TokenTable(corpus.store).all().tokens
        claimed = in_full(corpus, signs)
        assert claimed == held([token.span for token in found if token.in_full], signs)
        assert claimed == held(glossing.table().imported.glossed_in_full(at.track), signs)
        assert corpus.priors().learn().total == sum(t.in_full and not t.placeholder for t in found)
