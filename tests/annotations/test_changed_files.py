"""The index mirrors the imported files, whatever ordinary thing is done to them."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.formats.eaf_writing import Entry, write_eaf

pytestmark = pytest.mark.slow

SUN, RIVER, BIRD = Entry(0.44, 1, "SUN"), Entry(1.2, 1.84, "RIVER"), Entry(2.08, 2.7, "BIRD")


def counts(corpus):
    return {row.gloss: row.tokens for row in corpus.count().itertuples()}


def elan(project, name="a", video="story-a", **tiers):
    path = project.folder / "elan" / f"{name}.eaf"
    write_eaf(path, [(project.video(video), 0)], tiers or {"Gloss": [SUN, RIVER]}, overwrite=True)
    return path


def correct(path, old, new):
    path.write_text(path.read_text().replace(f">{old}<", f">{new}<"))


@pytest.mark.parametrize("paths", [["elan"], None])
def test_a_copy_of_the_project_follows_its_own_files(project, tmp_path_factory, monkeypatch, paths):
    elan(project, "b", "story-b", Gloss=[BIRD])
    project.corpus.import_annotations(elan(project).parent)
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("copy") / "project")
    monkeypatch.chdir(copy)
    correct(copy / "elan/a.eaf", "SUN", "MOON")
    (copy / "elan/b.eaf").unlink()
    Corpus("index").import_annotations(paths)
    assert counts(Corpus("index")) == {"MOON": 1, "RIVER": 1}
    assert counts(project.corpus) == {"BIRD": 1, "RIVER": 1, "SUN": 1}


def test_an_index_that_is_moved_alone_keeps_its_files(project, tmp_path_factory):
    path = elan(project)
    project.corpus.import_annotations(project.folder)
    moved = Corpus(shutil.move(project.corpus.path, tmp_path_factory.mktemp("away") / "index"))
    correct(path, "SUN", "MOON")
    assert [file.path for file in moved.import_annotations().files if file.added] == [path]
    assert counts(moved) == {"MOON": 1, "RIVER": 1}


def test_a_folder_that_is_left_behind_is_still_followed(project, tmp_path_factory):
    project.corpus.import_annotations((path := elan(project)).parent)
    new = tmp_path_factory.mktemp("away")
    for name in ("index", "videos"):
        shutil.move(project.folder / name, new)
    correct(path, "SUN", "MOON")
    assert not Corpus(new / "index").import_annotations().deleted
    assert counts(Corpus(new / "index")) == {"MOON": 1, "RIVER": 1}


@pytest.mark.parametrize("named", [True, False])
def test_a_deleted_file_takes_its_glosses_along(project, run, named):
    first, second = elan(project), elan(project, "b", "story-b", Gloss=[BIRD])
    run("import", first.parent)
    first.unlink()
    assert f"{first}: missing" in run("info").stdout
    said = run("import", *[first.parent] * named).stderr
    assert f"{first}: has been deleted; 2 annotations removed" in said
    assert counts(project.corpus) == {"BIRD": 1}
    second.unlink()
    run("import", *[first.parent] * named)
    assert "no tokens yet" in run("count", code=1).stderr


def test_the_files_of_a_folder_that_is_away_stay(project, run, tmp_path):
    (tmp_path / "drive").mkdir()
    run("import", shutil.copytree(elan(project).parent, tmp_path / "drive/elan"))
    shutil.rmtree(tmp_path / "drive/elan")
    assert "cannot be found" in run("import", code=1).stderr
    assert counts(project.corpus) == {"RIVER": 1, "SUN": 1}


@pytest.mark.parametrize("name", ["story-a.csv", "story-a.srt", "story-a.eaf"])
def test_an_empty_file_is_a_bad_file(project, run, name):
    (table := project.folder / "story-a.csv").write_text("start,end,gloss\n1,2,SUN\n")
    run("import", table)
    (project.folder / name).write_bytes(b"")
    assert f"{name}: is empty" in run("import", project.folder, code=1).stderr
    assert counts(project.corpus) == {"SUN": 1}


@pytest.mark.parametrize(
    "again", ["import", "import elan", "import elan/a.eaf", "dictionary import elan"]
)
def test_options_are_remembered(project, run, monkeypatch, again):
    monkeypatch.chdir(project.folder)
    path = elan(project, A=[SUN, Entry(1.2, 1.84, "NNN")], B=[BIRD], Gloss=[Entry(5, 6, "OTHER")])
    run("import", "elan", "--tier", "A", "--tier", "B", "--skip", "NNN")
    correct(path, "SUN", "MOON")
    run(*again.split())
    assert counts(project.corpus) == {"BIRD": 1, "MOON": 1}


def test_a_new_or_moved_file_gets_the_options_and_one_option_leaves_the_rest(project, run):
    folder = elan(project, A=[SUN, Entry(1.2, 1.84, "NNN")], B=[BIRD]).parent
    run("import", folder, "--tier", "A", "--skip", "NNN")
    elan(project, "b", "story-b", A=[RIVER, Entry(3, 3.5, "NNN")], B=[BIRD])
    assert "b.eaf: 1 gloss, 1 placeholder (A)" in run("import").stderr
    folder = folder.rename(folder.with_name("renamed"))
    run("import", code=1), run("import", folder)
    shutil.copy(folder / "a.eaf", folder / "again.eaf")
    assert "again.eaf: 1 gloss, 1 placeholder (A)" in run("import").stderr
    assert counts(project.corpus) == {"RIVER": 1, "SUN": 1}
    run("dictionary", "import", folder, "--tier", "B")
    assert counts(project.corpus) == {"BIRD": 2, "RIVER": 1, "SUN": 1}
    run("import", folder, "--tier", "A")
    assert counts(project.corpus) == {"RIVER": 1, "SUN": 1}


def test_slips_with_tiers_lose_nothing(project, run):
    path = elan(project, A=[SUN], B=[BIRD])
    run("import", path, "--tier", "A", "--tier", "B")
    assert "may be repeated" in run("import", path, "--tier", "A", "B", code=1).stderr
    assert "name the files" in run("import", "--tier", "A", code=1).stderr
    elan(project, C=[SUN], B=[BIRD])
    assert "no tier 'A'" in run("import", code=1).stderr
    assert counts(project.corpus) == {"BIRD": 1, "SUN": 1}


def test_a_file_follows_its_video_to_a_new_name(project, run):
    run("import", path := elan(project))
    run("index", project.video().rename(project.video("renamed")))
    for old, new in (("SUN", "MOON"), ("MOON", "RAIN")):
        correct(path, old, new)
        run("import", path)
        assert counts(project.corpus) == {new: 1, "RIVER": 1}


def test_a_copy_of_a_file_follows_a_renamed_video_and_is_refused_for_a_trimmed_one(project, run):
    run("import", folder := elan(project).parent)
    run("index", project.video().rename(project.video("renamed")))
    project.verdicts.record(project.at("renamed", 2.92, 3.6), "HOUSE", True, "AB")
    export = "verdicts", "export", "--add-to", folder, "--own-tiers", "--output"
    run(*export, out := project.folder / "out")
    run("import", "--forget", folder), run("import", out)
    assert counts(project.corpus) == {"HOUSE": 1, "RIVER": 1, "SUN": 1}
    assert "renamed.pose" in (out / "a.eaf").read_text()

    run("import", folder)
    project.edit(project.video("renamed"), slice(10, None))
    run("index", project.video("renamed"))
    for _ in range(2):
        assert "by -0.4 s in ELAN" in run(*export, project.folder / "again", code=1).stderr
        run("import", folder)
    run("import", "--forget", folder, out)
    assert "saved before renamed.pose was edited" in run("import", folder).stderr


def test_a_video_that_is_renamed_in_a_copy_of_a_rearranged_project_has_moved(
    project, tmp_path_factory
):
    project.corpus.import_annotations(elan(project).parent)
    (project.folder / "sub").mkdir()
    Corpus(shutil.move(project.corpus.path, project.folder / "sub")).import_annotations()
    copy = shutil.copytree(project.folder, tmp_path_factory.mktemp("copy") / "project")
    (copy / "videos/story-a.pose").rename(copy / "videos/renamed.pose")
    correct(copy / "elan/a.eaf", "SUN", "MOON")
    corpus = Corpus(copy / "sub/index")
    assert not corpus.add(copy / "videos").added
    corpus.import_annotations()
    assert counts(corpus) == {"MOON": 1, "RIVER": 1}


def test_a_renamed_file_keeps_its_own_options(project, run):
    run("import", (path := elan(project)).parent)
    run("import", path, "--skip", "RIVER")
    path.rename(path.with_stem("renamed"))
    run("import")
    assert counts(project.corpus) == {"SUN": 1}


def test_changes_are_told_until_they_are_imported(project, run):
    run("import", path := elan(project))
    sets = project.corpus.store.annotations.sets()
    path.write_text(path.read_text())
    assert run("count").stderr == "" and "unchanged" in run("import", path).stderr
    assert project.corpus.store.annotations.sets() == sets
    correct(path, "SUN", "SIN")
    assert f"changed or missing since the last import: {path}" in run("count").stderr
    assert json.loads(run("info", "--format", "json").stdout)["imported"]["changed"] == {
        str(path): "changed"
    }
    assert "1 added and 1 removed" in run("import").stderr
    assert run("count").stderr == "" and "not as they were" not in run("info").stdout


def test_a_forgotten_file_stays_out_and_a_new_video_gets_its_rows(project, poses, run):
    folder = elan(project, Gloss=[Entry(3.8, 4.2, "DRAFT")]).parent
    shutil.copy(poses.annotations, folder)
    project.corpus.erase("story-b")
    run("import", folder)
    run("import", "--forget", folder / "a.eaf")
    run("index", project.video("story-b"))
    run("import")
    assert sum(counts(project.corpus).values()) == 18 and "DRAFT" not in counts(project.corpus)


def test_a_translator_who_is_a_participant_loses_no_text(project, run):
    tiers = {"Gloss": [SUN, BIRD], "Translation": [Entry(0.4, 2.7, "The sun and a bird")]}
    people = {"Gloss": "P", "Translation": "Maria"}
    write_eaf(path := project.folder / "a.eaf", [(project.video(), 0)], tiers, participants=people)
    assert "2 glosses, 1 piece of text" in run("import", path).stderr


@pytest.fixture
def repeated(project):
    """Ana's story is judged and glossed. Ben's video repeats its footage."""
    project.edit(project.video(), slice(10, None), to=project.video("bens"))
    shutil.copy(project.video(), project.video("twin"))
    (table := project.folder / "who.csv").write_text(
        "video,signer\nstory-a,Ana\nbens,Ben\ntwin,Cy\n"
    )
    project.corpus.add(project.folder / "videos", metadata=table)
    project.corpus.import_annotations(elan(project))
    project.verdicts.record(project.hits("HOUSE")[0], "HOUSE", True, "AB")


def test_work_never_goes_to_another_signers_video(project, run, repeated):
    run("dictionary", "import")
    run("remove", "story-a")
    run("check")
    assert "no tokens yet" in run("count", code=1).stderr
    assert json.loads(run("dictionary", "list", "--format", "json").stdout) == []
    project.edit(project.video(), slice(5, None), to=project.video("unnamed"))
    said = run("index", project.video("unnamed")).stderr
    assert said.count(f"went to the same signing in {project.video('unnamed')}") == 2
    assert counts(project.corpus) == {"HOUSE": 1, "RIVER": 1, "SUN": 1}
    run("remove", "unnamed")
    assert "no tokens yet" in run("count", code=1).stderr


def test_the_file_of_an_erased_video_can_be_left_out_of_its_folder(project, run):
    elan(project, "b", "story-b", Gloss=[BIRD])
    run("import", (path := elan(project)).parent)
    run("remove", "--erase", "story-a")
    run("import", code=1), run("import", "--forget", path), run("import")
    assert counts(project.corpus) == {"BIRD": 1}


@pytest.mark.parametrize("removed_first", [False, True])
def test_erasing_leaves_nothing_of_a_video(project, run, repeated, removed_first):
    index = project.corpus.path
    run(
        "import",
        elan(project, Gloss=[SUN, Entry(1.2, 1.84, "SECRET")], ft=[Entry(0, 3, "private")]),
    )
    run("dictionary", "import")
    project.verdicts.record(project.hits("HOUSE")[0], "HOUSE", False, "AB")
    project.verdicts.record(project.hits("MOON")[-1], "MOON", True, "AB")
    with closing(sqlite3.connect(index / "catalog.sqlite")) as catalog:
        catalog.execute(f"VACUUM INTO '{index}/catalog-0006.sqlite'")
    if removed_first:
        run("remove", "story-a")

    said = run("remove", "--erase", "story-a").stderr
    assert "deleted 1 verdict, 3 annotations, 2 examples" in said and "a.eaf" in said
    held = b"".join(path.read_bytes() for path in index.rglob("*") if path.is_file()).lower()
    assert not [word for word in (b"story-a", b"secret", b"private", b"house") if word in held]
    assert [verdict.gloss for verdict in Verdicts(project.corpus.store).history()] == ["MOON"]
    assert "unplaced" not in run("check").stdout and project.video().exists()
