import re
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from signlookup import Corpus, Hit, SignlookupError
from signlookup.demo.footage import save_pose
from signlookup.errors import BadFileError
from signlookup.formats.annotations import read_annotations
from signlookup.formats.tiers import verdict_people
from signlookup.people import recognise, same_stretch
from signlookup.review.refine import refine
from signlookup.review.verdicts import Tally, Verdicts
from signlookup.spotting.queries import read_query


@pytest.fixture
def hits(poses):
    """Every occurrence of HOUSE."""
    signs = [sign for sign in read_annotations(poses.annotations) if sign.gloss == "HOUSE"]
    return [Hit("HOUSE", 1, str(poses.corpus / s.video), s.start, s.end, 0.7) for s in signs]


def said(corpus):
    return sorted(
        (v.gloss, v.accepted, v.annotator, v.video, v.track, round(v.start, 3), round(v.end, 3))
        for v in Verdicts(corpus).all()
    )


def test_a_change_of_mind_replaces_and_undo_restores(pose_corpus, hits):
    verdicts, hit = Verdicts(pose_corpus), hits[0]
    verdicts.record(hit, "HOUSE", True, "ab")
    verdicts.record(hit, "TREE", False, "ab")
    verdicts.record(replace(hit, start=hit.start + 0.08), "house", False, "ab")
    verdicts.record(hit, "HOUSE", True, "cd")
    assert [v and v.accepted for v in verdicts.of(hits, "House", "ab")] == [False, None, None]
    assert verdicts.undo("ab").gloss == "house"
    assert verdicts.of(hits, "HOUSE", "ab")[0].accepted
    assert len(verdicts.all()) == 3
    assert verdicts.undo("nobody") is None


def test_a_hit_knows_its_verdict_however_far_the_boundaries_moved(pose_corpus, hits):
    verdicts, hit = Verdicts(pose_corpus), hits[0]
    verdicts.record(hit, "HOUSE", True, "ab", span=(hit.end, hit.end + 0.4))
    assert verdicts.of([hit], "HOUSE", "ab")[0].start == hit.end
    with pytest.raises(SignlookupError, match="not a span"):
        verdicts.record(hit, "HOUSE", True, "ab", span=(2.0, 1.0))


def test_only_what_annotators_agree_on_is_counted_and_trained_on(pose_corpus, hits):
    verdicts = Verdicts(pose_corpus)
    for annotator, answers in {"ab": (True, True, False), "cd": (True, False, False)}.items():
        for hit, accepted in zip(hits, answers, strict=True):
            verdicts.record(hit, "HOUSE", accepted, annotator)
    assert verdicts.tally() == [Tally("HOUSE", 1, 1)]
    assert [token.start for token in verdicts.tokens()] == [hits[0].start]


def test_verdicts_outlive_removal_renaming_and_reencoding(poses, hits, tmp_path):
    videos = shutil.copytree(poses.corpus, tmp_path / "videos")
    corpus, hit = Corpus(tmp_path / "index"), replace(hits[0], video=str(videos / "story-a.pose"))
    corpus.add(videos)
    verdicts, points = Verdicts(corpus), np.array(corpus.store.landmarks(1))
    verdicts.record(hit, "HOUSE", True, "ab")
    save_pose(videos / "story-a.pose", points[:-3])
    assert corpus.add(videos).changed
    assert verdicts.of([hit], "HOUSE", "ab")[0].accepted
    verdicts.record(hit, "HOUSE", False, "ab")

    corpus.remove("story-a")
    assert [verdict.person for verdict in verdicts.all()] == [None]
    renamed = (videos / "story-a.pose").rename(videos / "renamed.pose")
    corpus.add(videos)
    (verdict,) = verdicts.of([replace(hit, video=str(renamed))], "HOUSE", "ab")
    assert (verdict.accepted, verdict.video) == (False, "renamed.pose")


def test_a_verdict_holds_for_another_camera_of_the_signer(poses, hits, tmp_path):
    (tmp_path / "cameras.csv").write_text(
        "video,recording,offset,signer\nstory-a.pose,talk,0,ann\nstory-b.pose,talk,1.5,ann\n"
    )
    corpus, hit = Corpus(tmp_path / "index"), hits[0]
    corpus.add(poses.corpus, metadata=tmp_path / "cameras.csv")
    verdicts = Verdicts(corpus)
    verdicts.record(hit, "HOUSE", True, "ab")
    other = replace(hit, video=hits[1].video, start=hit.start + 1.5, end=hit.end + 1.5)
    assert verdicts.of([other], "HOUSE", "ab")[0].accepted
    corpus.remove("story-a")
    (verdict,) = verdicts.all()
    assert (verdict.video, verdict.start) == ("story-b.pose", pytest.approx(other.start))


def test_a_person_is_known_by_place_when_numbers_shift(pose_corpus):
    track = pose_corpus.store.tracks()[0]
    left = replace(track, number=1, box=(0, 0, 0.4, 1))
    right = replace(track, number=2, box=(0.55, 0, 1, 1))
    assert recognise([left, right], (1, 2), (0.6, 0, 1, 1), number=1) is right
    assert recognise([left], (1, 2), (0.6, 0, 1, 1), number=1) is None


@pytest.mark.parametrize("output", ["verdicts.csv", "elan"])
def test_export_and_import_into_another_index(cli, pose_corpus, poses, hits, tmp_path, output):
    verdicts, path = Verdicts(pose_corpus), tmp_path / output
    verdicts.record(hits[0], "=SUM(1)", True, "Ann by the Sea", span=(1.0, 1.52))
    verdicts.record(hits[1], "MAÑANA", False, "cd")
    verdicts.record(hits[1], "MAÑANA", True, "ab")
    format = ("--format", "eaf" if output == "elan" else "csv")
    assert (
        cli("verdicts", "export", "--output", path, *format, "--index", pose_corpus.path).code == 0
    )
    assert sorted(sign.gloss for sign in read_annotations(path)) == ["=SUM(1)", "MAÑANA"]
    assert verdicts.import_files([path]) == 0

    other = Corpus(tmp_path / "other")
    other.add(poses.corpus / "story-a.pose")
    assert "3 verdicts new" in cli("verdicts", "import", path, "--index", other.path).stderr
    other.add(poses.corpus)
    assert said(other) == said(pose_corpus)
    assert all(verdict.person for verdict in Verdicts(other).all())
    assert (
        "'=SUM(1),1,0,1.0"
        in cli("verdicts", "list", "--format", "csv", "--index", other.path).stdout
    )


def test_an_old_backup_does_not_undo_newer_work(pose_corpus, hits, tmp_path):
    verdicts, backup = Verdicts(pose_corpus), tmp_path / "backup.csv"
    verdicts.record(hits[0], "HOUSE", True, "ab")
    verdicts.export(backup)
    verdicts.record(hits[0], "HOUSE", False, "ab")
    assert verdicts.import_files([backup]) == 0
    with pytest.raises(BadFileError, match="exists"):
        verdicts.export(backup)
    verdicts.export(backup, overwrite=True)
    assert "rejected" in backup.read_text()


def imported_again(corpus, poses, folder, edit=str):
    """Who judged what, after export as ELAN files and import into a new index."""
    paths = Verdicts(corpus).export(folder / "elan", "eaf")
    for path in paths:
        path.write_text(edit(path.read_text()))
    other = Corpus(folder / "other")
    other.add(poses.corpus)
    Verdicts(other).import_files(paths)
    return sorted((verdict.gloss, verdict.annotator) for verdict in Verdicts(other).all())


def test_annotators_names_survive_elan_tiers(pose_corpus, poses, hits, tmp_path):
    # Two glosses on one sign overlap, so each annotator also gets a tier that ends in (2).
    given = [(g, name) for g in "AB" for name in ("Coder", "Coder (2)", "by A by B (3)")]
    for gloss, name in given:
        Verdicts(pose_corpus).record(hits[0], gloss, True, name)
    assert imported_again(pose_corpus, poses, tmp_path) == given


def test_tiers_that_name_the_annotator_only_in_their_name(pose_corpus, poses, hits, tmp_path):
    given = [(gloss, name) for gloss in "AB" for name in ("Ann by the Sea", "Coder (2)")]
    for gloss, name in given:
        Verdicts(pose_corpus).record(hits[0], gloss, True, name)
    edit = partial(re.sub, r' ANNOTATOR="[^"]*"', "")
    assert imported_again(pose_corpus, poses, tmp_path, edit) == given


@pytest.mark.parametrize(
    ("tier", "signer", "annotator", "people"),
    [
        ("accepted A by B by C", "A by B", None, ("A by B", "C")),
        ("accepted A by B by C", "A", None, ("A", "B by C")),
        ("accepted A by B by C (2)", "A by B", "C", ("A by B", "C")),
        ("accepted P01 by renamed", "P01", "AB", ("P01", "renamed")),
        ("rejected person 2 (2)", None, "AB", ("person 2", "AB")),
        ("accepted by AB", None, None, ("", "AB")),
        ("accepted", None, None, ("", None)),
    ],
)
def test_whose_tier_it_is(tier, signer, annotator, people):
    assert verdict_people(tier, signer, annotator, [tier]) == people


def test_corrections_made_in_elan_come_back(pose_corpus, hits, tmp_path):
    verdicts = Verdicts(pose_corpus)
    verdicts.record(hits[0], "HOUSE", True, "ab", span=(1.0, 1.6))
    (path,) = verdicts.export(tmp_path / "elan", "eaf")
    path.write_text(path.read_text().replace('TIME_VALUE="1600"', 'TIME_VALUE="1720"'))
    assert verdicts.import_files([path]) == 1
    assert [(v.start, v.end) for v in verdicts.all()] == [(1.0, 1.72)]


def test_a_list_of_hits_judged_in_a_spreadsheet(pose_corpus, tmp_path):
    table, verdicts = tmp_path / "hits.csv", Verdicts(pose_corpus)
    rows = "query;video;start;end;score;Verdict\nA;story-a;1,5;2;0,8;Yes\nA;story-a;3;4;0,7;\n"
    table.write_text(rows + "A;story-b;1;2;0,6;maybe\n")
    with pytest.raises(BadFileError, match=r"line 4.*maybe"):
        verdicts.import_files([table], "ab")
    table.write_text(rows)
    with pytest.raises(BadFileError, match="--annotator"):
        verdicts.import_files([table])
    assert verdicts.all() == []
    verdicts.import_files([table], "ab")
    assert said(pose_corpus) == [("A", True, "ab", "story-a.pose", 1, 1.5, 2.0)]


def test_refinement_moves_towards_accepted_and_away_from_rejected(pose_corpus, poses, hits):
    verdicts, wrong = Verdicts(pose_corpus), read_query(pose_corpus, poses.dictionary / "SUN.pose")
    sun = pose_corpus.search(wrong, top=1)[0]
    verdicts.record(sun, "HOUSE", False, "ab")
    verdicts.record(hits[0], "HOUSE", True, "ab")

    def score(query, hit):
        found = [h for h in pose_corpus.search(query, top=50) if h.video == hit.video]
        near = [h for h in found if same_stretch((h.start, h.end), (hit.start, hit.end))]
        return max((h.score for h in near), default=0)

    refined = refine(pose_corpus, wrong, verdicts.all("HOUSE"))
    assert score(refined, hits[1]) > score(wrong, hits[1])
    assert score(refined, sun) < score(wrong, sun)
