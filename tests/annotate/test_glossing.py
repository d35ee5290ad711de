"""What is glossed sign by sign: its stretches, its suggestions, and how it survives."""

import random
import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pympi
import pytest

from signlookup import Corpus, tracking
from signlookup.annotate.glossing import LONGEST_STRETCH, Glossing
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import overlap_length
from signlookup.demo import RIGHT_HANDED
from signlookup.demo.footage import save_pose, write_pose
from signlookup.dictionary.gloss_classifier import GlossClassifier
from signlookup.evaluation.reference import read_reference
from signlookup.training.dataset import imported_tokens


@pytest.fixture(scope="module")
def indexed(tmp_path_factory, story):
    folder = tmp_path_factory.mktemp("glossing")
    signs = write_pose(folder / "talk.pose", story(5, 0), RIGHT_HANDED)
    with Corpus(folder / "index") as corpus:
        corpus.add(folder / "talk.pose")
    return folder, signs


@pytest.fixture
def talk(indexed, tmp_path, monkeypatch):
    """A corpus of one video, and its signs as pairs of an occurrence and a gloss."""
    monkeypatch.chdir(shutil.copytree(indexed[0], tmp_path / "project"))
    with Corpus("index") as corpus:
        (track,) = corpus.store.tracks()
        yield corpus, [(Occurrence(track, s.start, s.end), s.gloss) for s in indexed[1]]


def give(corpus, at, gloss, annotator="AB", **more):
    fields = {"accepted": True, "annotator": annotator, "made": "", "proposed": at.span}
    fields |= {"kind": "gloss" if gloss else "placeholder"} | more
    return Verdicts(corpus.store).record_all([Verdict(at.track, *at.span, gloss, **fields)])


def finish(corpus, signs):
    stretch = Occurrence(signs[0][0].track, signs[0][0].start, signs[-1][0].end)
    return Verdicts(corpus.store).record_all(Glossing(corpus.store).finishing(stretch, "AB"))


def tokens(corpus, shift=0.0):
    found = TokenTable(corpus.store).all().tokens
    return sorted((round(t.start - shift, 2), t.gloss, t.hand, t.in_full) for t in found)


@pytest.fixture
def glossed(talk):
    """Eight signs are finished, with a placeholder and two hands at once. A ninth is not."""
    corpus, signs = talk
    for at, gloss in signs[1:9]:
        give(corpus, at, gloss, hand="right")
    give(corpus, signs[0][0], "")
    give(corpus, signs[2][0], "BUOY", hand="left")
    finish(corpus, signs[:8])
    assert [in_full for *_, in_full in tokens(corpus)] == [True] * 9 + [False]
    return talk


def test_only_a_finished_stretch_counts_as_glossed_in_full(glossed):
    corpus, signs = glossed
    table = corpus.count()
    assert (table.tokens.sum(), table.glossed.sum(), set(table.out_of)) == (9, 8, {8})
    assert len(imported_tokens(corpus.store)) == 8
    assert len(imported_tokens(corpus.store, placeholders=True)) == 9
    assert len(read_reference(corpus, [])[0]) == 8 and corpus.evaluate()
    assert corpus.verdicts.list().empty

    def unglossed_hits_in_the_stretch():
        hits = corpus.search(signs[1][1], unglossed=True)
        return [h for h in hits if signs[0][0].start < (h.start + h.end) / 2 < signs[7][0].end]

    assert not unglossed_hits_in_the_stretch()
    assert not finish(corpus, signs[:8])
    while any(verdict.kind == "finished" for verdict in Verdicts(corpus.store).all()):
        corpus.verdicts.undo("AB")
    assert corpus.count().per_1000.isna().all()
    assert unglossed_hits_in_the_stretch()


def test_a_sign_that_is_made_twice_in_a_row_is_two_tokens(talk):
    corpus, ((at, gloss), *_) = talk
    middle = round((at.start + at.end) / 2, 2)
    give(corpus, at, gloss)
    for half in (replace(at, end=middle), replace(at, start=middle)):
        give(corpus, half, gloss)
    assert [start for start, *_ in tokens(corpus)] == [round(at.start, 2), middle]
    give(corpus, at, "")
    assert tokens(corpus) == [(round(at.start, 2), "?", None, False)]
    give(corpus, at, gloss, "CD")
    assert [name for _, name, *_ in tokens(corpus)] == [gloss]


@pytest.mark.parametrize("name", ["backup.csv", "backup.eaf"])
def test_the_work_goes_through_a_file_into_an_index_of_an_edited_video(glossed, name):
    corpus, _ = glossed
    corpus.dictionary.rename("BUOY", "POINT")
    before = tokens(corpus)
    corpus.verdicts.export(name)
    assert corpus.verdicts.import_files(name) == 0
    points = tracking.track(corpus.store.videos()[0].path)[0].points
    save_pose(corpus.store.videos()[0].path, points[[0] * 50 + [*range(len(points))]])
    with Corpus("other") as other:
        other.add("talk.pose")
        other.verdicts.import_files(name)
        assert tokens(other, 2.0) == before
        assert other.verdicts.import_files(name) == 0
    corpus.add("talk.pose")
    assert tokens(corpus, 2.0) == before


@pytest.mark.parametrize("name", ["backup.csv", "backup.eaf"])
def test_an_export_that_is_imported_as_glosses_adds_no_token(glossed, name):
    corpus, _ = glossed
    before = corpus.count()
    corpus.verdicts.export(name)
    corpus.import_annotations(name)
    assert corpus.count().equals(before)


def test_a_placeholder_and_a_hand_are_corrected_in_elan(glossed, tmp_path):
    corpus, signs = glossed
    (path,) = corpus.verdicts.export("work.eaf")
    text = path.read_text().replace(">?<", ">FIRST<").replace(">right<", ">both<", 1)
    path.write_text(text)
    assert corpus.verdicts.import_files(path) == 2
    assert [token[1:] for token in tokens(corpus)[:2]] == [
        ("FIRST", None, True),
        (signs[1][1], "both", True),
    ]


def test_a_cut_leaves_only_the_signing_that_was_seen_finished(talk):
    corpus, signs = talk
    finish(corpus, signs[:18])
    points = tracking.track(path := corpus.store.videos()[0].path)[0].points
    cut, length = round(25 * signs[6][0].start), round(25 * signs[18][0].start)
    save_pose(path, np.concatenate([points[:cut], points[length:]]))
    corpus.add(path)
    done = corpus.priors().imported.glossed_in_full(corpus.store.tracks()[0])
    assert done and done[-1][1] < cut / 25 + 2


@pytest.mark.parametrize("seed", range(2))
def test_stretches_in_any_order_cover_every_sign_once(talk, seed):
    corpus, signs = talk
    glossing, chance, done, shares = Glossing(corpus.store), random.Random(seed), [], [0.0]
    while stretch := glossing.random_stretch(chance) if seed else glossing.next_stretch():
        assert 0 < stretch.end - stretch.start < LONGEST_STRETCH + 1
        done += glossing.proposals(stretch)
        Verdicts(corpus.store).record_all(glossing.finishing(stretch, "AB"))
        assert not glossing.proposals(stretch)
        shares.append(glossing.progress()[0].done)
    assert shares == sorted(set(shares)) and shares[-1] == 1 and len(shares) > 2
    assert not any(overlap_length(a, b) for a, b in pairwise(sorted(done)))
    assert all(any(overlap_length(at.span, span) for span in done) for at, _ in signs)


def test_suggestions_that_follow_each_change_are_those_of_a_fresh_start(talk):
    corpus, signs = talk
    classifier, chance = GlossClassifier(corpus), random.Random(0)
    assert classifier.rank_at(signs[0][0]) == []
    for _ in range(25):
        at, gloss = chance.choice(signs[:10])
        step = chance.choice(["right", "right", "wrong", "reject", "undo"])
        if step == "undo":
            corpus.verdicts.undo("AB")
        else:
            name = "ODD" if step == "wrong" else gloss
            give(corpus, at, name, chance.choice(["AB", "AB", "CD"]), accepted=step != "reject")
        asked = chance.choice(signs)[0]
        fresh = dict(GlossClassifier(corpus).rank_at(asked))
        assert dict(classifier.rank_at(asked)) == pytest.approx(fresh, rel=0.01)
    assert len(fresh) > 2


def test_lookup_follows_a_new_token_a_renaming_and_a_new_entry(talk, poses):
    corpus, signs = talk
    (first, gloss), (again, _) = [sign for sign in signs if sign[1] == "SUN"][:2]
    span = f"talk.pose@{again.start}-{again.end}"
    give(corpus, first, gloss)
    assert [name for name, _ in corpus.dictionary.lookup(span)] == ["SUN"]
    corpus.dictionary.rename("SUN", "SOL")
    assert [name for name, _ in corpus.dictionary.lookup(span)] == ["SOL"]
    corpus.dictionary.add(poses.dictionary / "MOON.pose")
    assert [name for name, _ in corpus.dictionary.lookup(span)] == ["SOL", "MOON"]


def test_drafts_leave_out_what_is_glossed_or_rejected(glossed):
    corpus, signs = glossed
    (denied, gloss), reports = next(s for s in signs[9:] if s[1] == signs[1][1]), []
    Verdicts(corpus.store).record(denied, gloss, False, "AB")
    corpus.annotate("talk.pose", "all.eaf")
    corpus.annotate("talk.pose", "rest.eaf", unglossed=True, progress=reports.append)

    def drafted(name, tier, at):
        found = pympi.Eaf(name).get_annotation_data_at_time(tier, 500 * (at.start + at.end))
        return [value for *_, value in found]

    assert all(drafted("all.eaf", "signs", at) for at, _ in signs)
    assert [bool(drafted("rest.eaf", "signs", at)) for at, _ in signs] == [
        number > 8 for number in range(len(signs))
    ]
    named = [name for at, name in signs[9:] if drafted("rest.eaf", "gloss", at) == [name]]
    assert gloss in named and drafted("rest.eaf", "gloss", denied) != [gloss]
    done = [report.done for report in reports if report.stage == "annotating"]
    assert done == sorted(done) and len(set(done)) > 10 and done[-1] == reports[-1].total

    finish(corpus, signs)
    report = corpus.annotate("talk.pose", "none.eaf", unglossed=True)
    assert (report.written, report.skipped) == ([], [])


def test_features_without_landmarks_are_cut_evenly_and_suggested(talk, footage, tmp_path):
    pose, _ = talk
    (tmp_path / "rows").mkdir()
    video = footage.corpus / "story-a.mp4"
    frames = round(25 * tracking.duration(video))
    np.save(tmp_path / "rows/story-a.npy", pose.store.features(pose.store.tracks()[0].id)[:frames])
    with Corpus("files", features=f"files:{tmp_path / 'rows'}", settings={"rate": 25}) as corpus:
        corpus.add(video)
        glossing = Glossing(corpus.store)
        stretch = glossing.next_stretch()
        first, *others = (Occurrence(stretch.track, *s) for s in glossing.proposals(stretch))
        assert len(others) > 5 and all(0.15 < at.end - at.start < 0.8 for at in others)
        give(corpus, first, "ONE")
        assert [gloss for gloss, _ in GlossClassifier(corpus).rank_at(others[0])] == ["ONE"]
        corpus.annotate(video, "draft.eaf", min_score=0, unglossed=True)
        assert len(pympi.Eaf("draft.eaf").get_annotation_data_for_tier("gloss")) >= len(others) - 1
        (error,) = corpus.annotate(video, "more.eaf", articulators=True).skipped
        assert "needs landmarks" in str(error)


def test_the_list_of_verdicts_says_where_glossed_signs_are_counted(glossed, caplog):
    assert glossed[0].verdicts.list().empty and "`corpus.count()` counts" in caplog.text
