import os
import re
import shutil
import time

import pytest

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.sources import read_dictionary
from signlookup.formats.annotations import read_annotations
from signlookup.verdict_files.imports import import_verdicts

pytestmark = pytest.mark.slow


@pytest.fixture
def exported(project, run):
    """HOUSE at 1-1.6 s and at 1.7-2.2 s, accepted; gives their export in a format."""
    for span in ((1.0, 1.6), (1.7, 2.2)):
        project.verdicts.record(project.at("story-a", *span), "HOUSE", True, "AB", score=0.5)

    def export(suffix):
        path = project.folder / f"verdicts.{suffix.removeprefix('old ')}"
        run("verdicts", "export", "--output", path)
        if suffix == "old eaf":  # as the first release wrote it
            edit(path, r'<PROPERTY NAME="signlookup notes">.*?</PROPERTY>', "")
        return path

    return export


def edit(path, pattern, new, count=1):
    time.sleep(0.02)  # File times are coarser than the clock.
    text, found = re.subn(pattern, new, path.read_text(), count=count, flags=re.S)
    assert found
    path.write_text(text)


def spans(project):
    return [(gloss, accepted, start, end) for gloss, accepted, _, _, start, end in project.said()]


@pytest.mark.parametrize("output", ["verdicts.csv", "elan"])
def test_export_and_import_into_another_index(cli, run, project, tmp_path, output):
    verdicts, hits, path = project.verdicts, project.hits("HOUSE"), tmp_path / output
    verdicts.record(hits[0], "=SUM(1)", True, "Ann by the Sea", span=(1.0, 1.52))
    verdicts.record(hits[1], "MAÑANA", False, "Coder (2)")
    verdicts.record(hits[1], "MAÑANA", True, "Coder")
    verdicts.record(hits[2], "# JOB", True, "Coder (2)")
    run("verdicts", "export", "--output", path, "--format", "eaf" if output == "elan" else "csv")
    assert sorted(sign.gloss for sign in read_annotations(path)) == ["# JOB", "=SUM(1)", "MAÑANA"]
    assert import_verdicts(project.corpus.store, [path]) == 0

    other = Corpus(tmp_path / "other")
    other.add(project.video())
    imported = cli("verdicts", "import", path, "--index", other.path).stderr
    assert "4 verdicts new" in imported and "3 of the verdicts are kept unplaced" in imported
    assert import_verdicts(other.store, [path]) == 0
    other.add(project.video("story-b"))
    assert project.said(other) == project.said()
    listed = cli("verdicts", "list", "--format", "csv", "--index", other.path).stdout
    assert "'=SUM(1),1,0,1.0" in listed


@pytest.mark.parametrize("suffix", ["csv", "eaf"])
def test_a_backup_finds_footage_that_has_been_cut_since(project, exported, tmp_path, suffix):
    path, other = exported(suffix), Corpus(tmp_path / "other")
    project.edit(project.video(), slice(10, None))
    for corpus, new in ((project.corpus, 0), (other, 2)):
        corpus.add(project.video())
        assert import_verdicts(corpus.store, [path]) == new
        assert [row[4:] for row in project.said(corpus)] == [(0.6, 1.2), (1.3, 1.8)]


@pytest.mark.parametrize("suffix", ["csv", "eaf", "old eaf"])
@pytest.mark.parametrize("copied", [False, True])
def test_an_old_export_does_not_undo_newer_work(project, exported, run, suffix, copied):
    path = exported(suffix)
    project.verdicts.record(project.at("story-a", 1.0, 1.6), "HOUSE", False, "ab")
    project.verdicts.record(project.at("story-a", 1.7, 2.2), "HOUSE", True, "ab", span=(1.8, 2.4))
    if copied:
        os.utime(path, (time.time() + 60,) * 2)
    assert "2 of the verdicts are left out" in run("verdicts", "import", path).stderr
    assert spans(project) == [("HOUSE", False, 1.0, 1.6), ("HOUSE", True, 1.8, 2.4)]


@pytest.mark.parametrize("date", ["31/12/2020 17:49", "12/31/99 5:49 PM", "2020-12-31 17:49", ""])
def test_nor_does_one_that_a_spreadsheet_has_saved(project, exported, run, date):
    path = exported("csv")
    project.verdicts.record(project.at("story-a", 1.0, 1.6), "HOUSE", False, "ab")
    edit(path, r"\d{4}-\d\d-\d\dT[^,]*", date, count=0)
    assert "0 verdicts new" in run("verdicts", "import", path).stderr
    assert spans(project) == [("HOUSE", False, 1.0, 1.6), ("HOUSE", True, 1.7, 2.2)]


@pytest.mark.parametrize(
    ("date", "cause"), [("01/02/2026 17:49", "day or"), ("soon", "not a date")]
)
def test_dates_that_cannot_be_read_are_refused(exported, run, date, cause):
    path = exported("csv")
    edit(path, r"\d{4}-\d\d-\d\dT[^,]*", date, count=0)
    assert cause in run("verdicts", "import", path, code=1).stderr


@pytest.mark.parametrize("suffix", ["eaf", "old eaf"])
def test_a_boundary_stretched_in_elan_comes_back_and_makes_one_sign(project, exported, suffix):
    path = exported(suffix)
    edit(path, 'TIME_VALUE="1600"', 'TIME_VALUE="2200"')
    assert [import_verdicts(project.corpus.store, [path]) for _ in range(2)] == [1, 0]
    assert spans(project)[0] == ("HOUSE", True, 1.0, 2.2)
    assert project.verdicts.tally()[0].accepted == 1


@pytest.mark.parametrize("suffix", ["csv", "eaf", "old eaf"])
def test_a_corrected_gloss_replaces_the_old_one_each_time(project, exported, run, suffix):
    path = exported(suffix)
    original = shutil.copy2(path, path.with_stem("original"))
    for old, new in (("HOUSE", "HOME"), ("HOME", "ROOF")):
        edit(path, f"(?<=[>\n]){old}", new)
        assert [import_verdicts(project.corpus.store, [path]) for _ in range(2)] == [1, 0]
        assert sorted(spans(project)) == sorted([(new, True, 1.0, 1.6), ("HOUSE", True, 1.7, 2.2)])
    assert import_verdicts(project.corpus.store, [original]) == 0


def test_a_change_of_tier_and_a_new_annotation_come_back(project, exported, run):
    path = exported("eaf")
    edit(path, 'TIER_ID="accepted', 'TIER_ID="rejected')
    edit(path, 'TIME_VALUE="1700"', 'TIME_VALUE="5000"')
    edit(path, 'TIME_VALUE="2200"', 'TIME_VALUE="5500"')
    said = run("verdicts", "import", path).stderr
    assert "deleted in ELAN but kept here" in said and "HOUSE at story-a.pose@1.7" in said
    assert spans(project) == [
        ("HOUSE", False, 1.0, 1.6),
        ("HOUSE", False, 5.0, 5.5),
        ("HOUSE", True, 1.7, 2.2),
    ]


def test_a_colleague_who_changes_her_mind_twice_is_followed(project, exported, cli, tmp_path):
    mine, hit = Corpus(tmp_path / "mine"), project.at("story-a", 1.0, 1.6)
    mine.add(project.video())
    for number, accepted in enumerate((True, False, True)):
        project.verdicts.record(hit, "HOUSE", accepted, "AB", score=0.5)
        path = exported("csv").rename(tmp_path / f"{number}.csv")
        import_verdicts(mine.store, [path])
        assert project.said(mine) == project.said()
    assert import_verdicts(mine.store, sorted(tmp_path.glob("?.csv"))) == 0


def test_a_list_of_hits_judged_in_a_spreadsheet(project, run, tmp_path):
    table = tmp_path / "hits.csv"
    rows = "query;video;start;end;score;Verdict\nA;story-a;1,5;2;0,8;Yes\nA;story-a;3;4;0,7;\n"
    table.write_text(rows + "A;story-b;1;2;0,6;maybe\n")
    assert re.search("line 4.*maybe", run("verdicts", "import", table, code=1).stderr)
    table.write_text(rows)
    assert "--annotator" in run("verdicts", "import", table, code=1).stderr
    assert project.said() == []
    run("verdicts", "import", table, "--annotator", "ab")
    assert project.said() == [("A", True, "ab", "story-a", 1.5, 2.0)]
    assert project.verdicts.all()[0].fingerprints


def test_the_judged_hits_of_a_clip_get_a_gloss_and_never_its_name(project, poses, run, tmp_path):
    table, clip = (
        tmp_path / "hits.csv",
        shutil.copy(poses.dictionary / "HOUSE.pose", tmp_path / "house.pose"),
    )
    header, row = run("search", clip, "--top", 1, "--format", "csv").stdout.splitlines()
    table.write_text(f"{header},verdict\n{row},yes\n")
    command = "verdicts", "import", table, "--annotator"
    assert "which gloss is the query" in run(*command, "ab", code=1).stderr
    run(*command, "ab", "--gloss", "HOME")
    add_clips(project.corpus, read_dictionary(poses.dictionary))
    run(*command, "cd")
    assert [row[:3] for row in project.said()] == [("HOME", True, "ab"), ("HOUSE", True, "cd")]


def test_a_name_alone_does_not_lead_to_another_folders_namesake(project, run, tmp_path):
    table = tmp_path / "hits.csv"
    table.write_text(f"gloss,video,start,end,verdict\nA,{tmp_path}/day2/story-a.pose,1,2,yes\n")
    assert "kept unplaced" in run("verdicts", "import", table, "--annotator", "ab").stderr
    project.corpus.check()
    assert project.said() == []
    (tmp_path / "day2").mkdir()
    project.corpus.add(shutil.copy(project.video("story-b"), tmp_path / "day2/story-a.pose"))
    assert [v.track.video.path.parent.name for v in project.verdicts.all() if v.placed] == ["day2"]


def test_a_verdict_is_placed_by_hand_by_clearing_what_identifies_its_footage(project, exported):
    project.corpus.remove("story-a")
    path = exported("csv")
    edit(path, r"[0-9a-f]{64},t1[^,]+", ",", count=0)
    edit(path, "story-a", "story-b", count=0)
    assert import_verdicts(project.corpus.store, [path]) == 2
    assert [(v.placed, v.track.video.path.stem) for v in Verdicts(project.corpus.store).all()] == [
        (True, "story-b")
    ] * 2


@pytest.mark.parametrize("indexed", [[], ["story-a"], ["story-b"]])
@pytest.mark.parametrize("second", ["HOUSE", "SUN"])
def test_verdicts_of_one_date_and_length_are_not_taken_for_each_other(
    project, poses, run, tmp_path, indexed, second
):
    table, other = tmp_path / "judged.csv", Corpus(tmp_path / "other")
    rows = f"HOUSE,story-a,1,1.6,yes\n{second},story-b,3,3.6,yes\n"
    table.write_text(f"gloss,video,start,end,verdict\n{rows}")
    run("verdicts", "import", table, "--annotator", "ab")
    run("verdicts", "export", "--format", "eaf", "--output", tmp_path / "elan")
    other.add([poses.dictionary / "MOON.pose", *map(project.video, indexed)])
    assert [import_verdicts(other.store, [tmp_path / "elan"]) for _ in range(2)] == [2, 0]
    other.add(tmp_path / "videos")
    assert project.said(other) == project.said()


def test_a_gloss_that_is_used_again_after_a_renaming_comes_back_as_it_went(project, exported, run):
    run("dictionary", "rename", "HOUSE", "HOME")
    project.verdicts.record(project.at("story-a", 5, 5.5), "HOUSE", True, "AB")
    before = project.said()
    assert import_verdicts(project.corpus.store, [exported("csv")]) == 0
    assert project.said() == before


def test_a_tier_about_one_signer_is_not_put_on_another(project, run, tmp_path):
    (table := tmp_path / "signers.csv").write_text("video,signer\nstory-a,P01\n")
    project.corpus.add([], metadata=table)
    project.verdicts.record(project.at("story-a", 1.0, 1.6), "HOUSE", True, "AB")
    run("verdicts", "export", "--output", path := tmp_path / "talk.eaf")
    edit(path, "P01", "P02", count=0)
    edit(path, r'<PROPERTY NAME="signlookup notes">.*?</PROPERTY>', "")
    edit(path, ">HOUSE<", ">SUN<")
    assert "cannot tell whom" in run("verdicts", "import", path, code=1).stderr
    assert [row[0] for row in project.said()] == ["HOUSE"]


def test_a_backup_of_what_is_stored_is_imported_without_reading_landmarks(
    project, exported, monkeypatch
):
    path, store = exported("csv"), project.corpus.store
    monkeypatch.setattr(store, "landmarks", lambda _: pytest.fail("it was sought again"))
    assert import_verdicts(store, [path]) == 0
