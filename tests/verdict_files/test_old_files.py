"""A file that names only videos and times is imported after those videos have changed."""

import shutil

import numpy as np
import pytest

from signlookup import Corpus
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.realign import work
from signlookup.verdict_files.imports import import_verdicts
from tests.realign.test_work import pair  # noqa: F401
from tests.verdict_files.test_verdict_files import edit

pytestmark = pytest.mark.slow

SIGNS = [("BIRD", 2.08, 2.8), ("HOUSE", 2.92, 3.6), ("SUN", 6.96, 7.6)]
NOTES = r'<PROPERTY NAME="signlookup notes">.*?</PROPERTY>'


def trim(project):
    project.edit(project.video(), slice(25, None))
    project.corpus.add(project.video())


def replace(project):
    shutil.copy(project.video("story-b"), project.video())
    project.corpus.add(project.video())


def load(project, path):
    return import_verdicts(project.corpus.store, [path], "AB")


def starts(project):
    return {v.gloss: round(v.start, 2) if v.placed else None for v in project.verdicts.all()}


def table(project, signs):
    rows = "".join(f"{gloss},story-a,{start},{end},0.5,yes\n" for gloss, start, end in signs)
    (path := project.folder / "hits.csv").write_text(f"query,video,start,end,score,verdict\n{rows}")
    return path


def written(project, run, kind, signs, more=()):
    """A file of verdicts that are stored, and of `more` that were added to it."""
    if kind == "table":
        load(project, table(project, signs))
        return table(project, [*signs, *more])
    for gloss, *span in signs:
        project.verdicts.record(project.at("story-a", *span), gloss, True, "AB", score=0.5)
    run("verdicts", "export", "--output", path := project.folder / "verdicts.eaf")
    if kind == "old eaf":
        edit(path, NOTES, "")
    for gloss, start, end in more:
        slot = '<TIME_SLOT TIME_SLOT_ID="{}" TIME_VALUE="{:.0f}"/>'.format
        edit(path, "(?=</TIME_ORDER>)", slot("x", start * 1000) + slot("y", end * 1000))
        said = '<ALIGNABLE_ANNOTATION ANNOTATION_ID="z" TIME_SLOT_REF1="x" TIME_SLOT_REF2="y">'
        said += f"<ANNOTATION_VALUE>{gloss}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"
        edit(path, "(?=</TIER>)", f"<ANNOTATION>{said}</ANNOTATION>")
    return path


@pytest.mark.parametrize("kind", ["old eaf", "table"])
@pytest.mark.parametrize("signs", [SIGNS, SIGNS[:1]], ids=["three", "one"])
def test_an_unedited_file_changes_nothing(project, run, kind, signs):
    path = written(project, run, kind, signs)
    for change in (trim, trim, replace):
        change(project)
        before = project.verdicts.history()
        assert load(project, path) == 0 and project.verdicts.history() == before


@pytest.mark.parametrize("kind", ["eaf", "old eaf", "table"])
def test_what_was_added_to_a_file_moves_with_the_rest_of_it(project, run, kind):
    path = written(project, run, kind, SIGNS, [("MOON", 5.36, 6.0)])
    trim(project)
    assert "has been edited" in run("verdicts", "import", path, "--annotator", "AB").stderr
    assert starts(project) == {"BIRD": 1.08, "HOUSE": 1.92, "MOON": 4.36, "SUN": 5.96}
    for change in (trim, replace):
        change(project)
        assert load(project, path) == 0


@pytest.mark.parametrize("kind", ["eaf", "old eaf", "table"])
def test_or_is_unplaced_with_the_rest_of_it(project, run, poses, kind):
    path = written(project, run, kind, SIGNS, [("MOON", 5.36, 6.0)])
    replace(project)
    assert [load(project, path) for _ in range(2)] == [1, 0]
    assert project.said() == []
    project.corpus.add(shutil.copy(poses.corpus / "story-a.pose", project.video()))
    assert starts(project)["MOON"] == 5.36


def test_an_addition_beside_a_cut_within_is_unplaced(project, run):
    path = written(project, run, "eaf", SIGNS, [("MOON", 5.36, 6.0)])
    frames = np.arange(project.corpus.store.tracks()[0].frames)
    project.edit(project.video(), (frames < 110) | (frames >= 130))
    project.corpus.add(project.video())
    assert load(project, path) == 1 and starts(project)["MOON"] is None


def test_a_file_in_the_times_of_the_edited_video_is_taken_as_it_is(project, run):
    written(project, run, "table", SIGNS)
    trim(project)
    entries = [Entry(a - 1, b - 1, gloss) for gloss, a, b in [*SIGNS, ("MOON", 5.36, 6.0)]]
    write_eaf(path := project.folder / "new.eaf", [(project.video(), 0)], {"accepted": entries})
    assert load(project, path) == 1 and starts(project)["MOON"] == 4.36


def test_rows_keep_their_people_when_a_crop_renumbers_them(project, pair, run):  # noqa: F811
    path = project.folder / "hits.csv"
    rows = "query,video,track,start,end,verdict\nA,pair,1,2,2.6,yes\nA,pair,2,2,2.6,no\n"
    path.write_text(rows)
    load(project, path)
    run("index", pair, "--crop", "0.5,0,1,1")
    assert load(project, path) == 0
    path.write_text(f"{rows}B,pair,1,4,4.6,yes\nC,pair,2,4,4.6,yes\n")
    assert [load(project, path) for _ in range(2)] == [2, 0]
    placed = [(v.gloss, v.accepted, v.signer) for v in project.verdicts.all() if v.placed]
    assert placed == [("A", False, "Bo"), ("C", True, "Bo")]


def test_a_backup_follows_the_renaming_that_came_after_it(project, run):
    backups = []
    for (_, *span), new in zip(SIGNS, ("HOME", "HUT"), strict=False):
        project.verdicts.record(project.at("story-a", *span), "HOUSE", True, "AB")
        run("verdicts", "export", "--output", path := project.folder / f"{new}.csv")
        run("dictionary", "rename", "HOUSE", new)
        backups.append(path)
    run("dictionary", "rename", "HOME", "HOUSE")
    run("verdicts", "export", "--output", path := project.folder / "last.csv")
    assert [load(project, backup) for backup in (*backups, path)] == [0, 0, 0]
    assert starts(project) == {"HOUSE": 2.08, "HUT": 2.92}


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
@pytest.mark.parametrize("indexed_first", [False, True])
def test_a_video_that_changes_in_a_moved_project_is_redone(
    project, tmp_path_factory, carry, indexed_first
):
    load(project, table(project, SIGNS[:1]))
    new = tmp_path_factory.mktemp("elsewhere")
    for name in ("index", "videos"):
        carry(project.folder / name, new / name)
    project.folder, project.corpus = new, Corpus(new / "index")
    if indexed_first:
        assert len(project.corpus.add(new / "videos").unchanged) == 2
        project.corpus = Corpus(shutil.move(new / "index", new / "videos" / ".index"))
    project.edit(project.video(), slice(25, None))
    assert project.corpus.add(project.video()).changed == [project.video()]
    assert starts(project) == {"BIRD": 1.08} and len(project.corpus.store.videos()) == 2


def test_a_run_that_changes_nothing_does_not_seek_unplaced_verdicts(project, monkeypatch):
    load(project, table(project, SIGNS))
    project.corpus.remove("story-a")
    for name in ("from_record", "Verdicts"):
        monkeypatch.setattr(work, name, lambda *_: pytest.fail("they were gone through"))
    assert project.corpus.add(project.video("story-b")).unchanged


def test_clips_and_imported_files_are_never_overwritten(project, poses, run):
    clips = shutil.copytree(poses.dictionary, project.folder / "clips")
    glosses = shutil.copy(poses.annotations, project.folder)
    (listed := project.folder / "list.csv").write_text("gloss,file\nHOUSE,clips/HOUSE.pose\n")
    run("dictionary", "add", listed)
    run("import", glosses)
    for path in (clips / "HOUSE.pose", listed, glosses):
        said = run("search", "HOUSE", "--output", path, "--format", "csv", "--overwrite", code=1)
        assert "is an input" in said.stderr or path.suffix == ".pose"
