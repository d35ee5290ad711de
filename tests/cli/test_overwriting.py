"""An output is what its name says, replaces a file only with --overwrite, and never an input."""

import csv
import os
import shutil
from pathlib import Path

import pytest

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.sources import DictionaryClip
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf

pytestmark = pytest.mark.slow

SEARCH = ("search", "SUN.pose", "--top", 6)
LINK = ("link", "--min-score", 0.05)
EXPORT = ("verdicts", "export")


@pytest.fixture
def run(cli, pose_corpus, poses, tmp_path, monkeypatch):
    """In a folder with a query and the user's `elan/mine.eaf`, on an index with verdicts."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(poses.dictionary / "SUN.pose", tmp_path)
    add_clips(pose_corpus, [DictionaryClip("SUN", poses.dictionary / "SUN.pose")])
    for track in pose_corpus.store.tracks():
        Verdicts(pose_corpus.store).record(Occurrence(track, 1, 2), "SUN", True, "ab", score=0.5)
    write_eaf("elan/mine.eaf", [(poses.corpus / "story-a.pose", 0)], {"Gloss": [Entry(1, 2, "A")]})
    return lambda *args: cli(*args, "--index", pose_corpus.path)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "output", "last"),
    [
        (SEARCH, "out/hits.csv", "out/hits.csv"),
        (SEARCH, "out/hits.vtt", "out/hits.story-b.vtt"),
        ((*SEARCH, "--add-to", "elan"), "out", "out/story-b.eaf"),
        (LINK, "out/links.json", "out/links.json"),
        ((*LINK, "--format", "eaf"), "out", "out/story-b.eaf"),
        (EXPORT, "out/verdicts.csv", "out/verdicts.csv"),
        ((*EXPORT, "--add-to", "elan"), "out", "out/story-b.eaf"),
        (("export",), "out", "out/tracks.csv"),
    ],
)
def test_a_second_run_writes_nothing_until_told_to(run, command, output, last):
    assert run(*command, "--output", output).code == 0
    written = contents("out")
    assert run(*command, "--output", output).code == 1
    for path in written:
        path.unlink()
    Path(last).write_bytes(noted := written[Path(last)] + b"my note\n")

    refused = run(*command, "--output", output)
    message = f"error: {last}: exists; choose another output, or give --overwrite\n"
    assert (refused.code, refused.stderr) == (1, message)
    assert contents("out") == {Path(last): noted}

    assert run(*command, "--output", output, "--overwrite").code == 0
    assert contents("out").keys() == written.keys()
    assert b"my note" not in Path(last).read_bytes()


@pytest.mark.parametrize("output", ["copies/story-a.eaf", "copies"])
def test_the_refusal_comes_before_the_search(run, output):
    assert run(*SEARCH, "--add-to", "elan", "--output", "copies").code == 0
    before = contents("copies")
    refused = run("search", "missing.mp4", "--format", "eaf", "--output", output)
    assert "--overwrite" in refused.stderr and contents("copies") == before


def test_the_refusal_comes_before_indexing(cli, poses, tmp_path):
    (tmp_path / "hits.csv").touch()
    places = "--corpus", poses.corpus, "--index", tmp_path / "new", "--output"
    for output in "hits.csv", "hits.csv/hits.csv":
        assert cli("search", poses.dictionary / "SUN.pose", *places, tmp_path / output).code == 1
    assert not (tmp_path / "new").exists()


def test_searches_of_different_videos_share_a_folder(run):
    for name in "story-a", "story-b":
        assert run(*SEARCH, "--in", f"{name}*", "--format", "eaf", "--output", "out").code == 0
    assert sorted(path.name for path in contents("out")) == ["story-a.eaf", "story-b.eaf"]


@pytest.mark.parametrize("command", [SEARCH, LINK, EXPORT])
def test_a_copy_among_the_users_files_is_the_users(run, command):
    first = run(*command, "--add-to", "elan", "--output", "elan")
    assert first.code == 0 and "will take the copies as yours" in first.stderr
    Path("elan/mine.eaf").unlink()
    before = contents("elan")
    for add_to, output in ("elan", "elan"), (".", "elan"), ("elan/story-a.eaf",) * 2:
        refused = run(*command, "--add-to", add_to, "--output", output, "--overwrite")
        assert refused.code == 1 and "is an input" in refused.stderr
    assert contents("elan") == before
    assert read_eaf(Path("elan/story-a.eaf")).tiers["Gloss"][0].gloss == "A"


def test_no_input_is_replaced_under_any_name(run, poses):
    Path("link.csv").symlink_to(poses.corpus / "story-a.pose")
    Path("query.csv").hardlink_to("SUN.pose")
    Path("also-elan").symlink_to("elan")
    attempts = [
        (*SEARCH, "--output", "query.csv"),
        ("search", "SUN.pose@0-1", "--output", "query.csv"),
        (*SEARCH, "--add-to", "elan", "--output", "also-elan/mine.eaf"),
        *(
            (*command, "--format", "csv", "--output", output)
            for command in (SEARCH, LINK, EXPORT)
            for output in ("link.csv", "index/catalog.sqlite")
        ),
        (*SEARCH, "--output", "index/signlookup-index.json"),
    ]
    for attempt in attempts:
        before = Path(attempt[-1]).read_bytes()
        assert "is an input" in run(*attempt, "--overwrite").stderr, attempt
        assert Path(attempt[-1]).read_bytes() == before


def test_clips_are_cut_again_only_when_asked(run):
    command = ("search", "SUN.pose", "--top", 1, "--clips", "clips")
    assert run(*command).code == 0
    (clip,) = contents("clips")
    clip.write_bytes(b"mine")
    assert "kept 1 of the clips" in run(*command).stderr and clip.read_bytes() == b"mine"
    assert run(*command, "--overwrite").code == 0 and b"ftyp" in clip.read_bytes()[:12]


def test_files_are_told_apart_where_every_inode_is_zero(run, poses, monkeypatch):
    def stat(path, real=Path.stat, **options):
        fields, more = real(path, **options).__reduce__()[1]
        return os.stat_result((fields[0], 0, *fields[2:]), more)

    monkeypatch.setattr(Path, "stat", stat)
    Path("hits.csv").write_text("old")
    assert run(*SEARCH, "--output", "hits.csv", "--overwrite").code == 0
    assert Path("hits.csv").read_text().startswith("query,rank")
    Path("link.csv").symlink_to(poses.corpus / "story-a.pose")
    assert "is an input" in run(*SEARCH, "--output", "link.csv", "--overwrite").stderr
    shutil.copy("elan/mine.eaf", "elan/twin.eaf")
    assert "linked to the same video" in run(*SEARCH, "--add-to", "elan", "--output", "out").stderr


@pytest.mark.parametrize("command", [SEARCH, LINK, EXPORT])
def test_a_tsv_has_tabs_and_the_cells_of_the_csv(run, command):
    def cells(name, separator):
        assert run(*command, "--output", name).code == 0
        return list(csv.reader(Path(name).read_text().splitlines(), delimiter=separator))

    rows = cells("out.TSV", "\t")
    assert rows[1][0].startswith("SUN") and rows == cells("out.csv", ",")
    assert run(*command, "--format", "tsv").stdout == Path("out.TSV").read_text()


def test_verdicts_come_back_from_a_tsv(run, cli, poses):
    run(*EXPORT, "--output", "verdicts.tsv")
    cli("index", poses.corpus)
    assert cli("verdicts", "import", "verdicts.tsv").stderr == "2 verdicts new or changed\n"


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        *(
            ((*command, *options), cause)
            for command in (SEARCH, LINK, EXPORT)
            for options, cause in (
                (("--output", "x.xlsx"), "cannot write a .xlsx file here"),
                (("--format", "csv", "--output", "x.xlsx"), "a name that ends in .csv\n"),
                (("--format", "csv", "--output", "x.tsv"), "says tsv, but the format is csv"),
                (("--add-to", "elan", "--output", "x.csv"), "says csv, but the format is eaf"),
                (("--format", "eaf", "--output", "x.txt"), "ends in .eaf, or a folder"),
                (("--output", "x/"), "says no format"),
            )
        ),
        ((*EXPORT, "--output", "x.json"), "one of .csv, .tsv, .eaf\n"),
        ((*SEARCH, "--clips", "x.mp4"), "name a folder"),
        ((*LINK, "--clips", "x.mp4"), "name a folder"),
        (("annotate", "SUN.pose", "--output", "x.csv"), "ends in .eaf, or a folder"),
        (("export", "--output", "x.npy"), "name a folder"),
    ],
)
def test_a_name_that_says_something_else_is_refused(run, command, cause):
    refused = run(*command)
    assert refused.code == 1 and cause in refused.stderr and refused.stderr.count("\n") == 1
    assert not list(Path().glob("x*"))


def test_a_name_that_says_nothing_takes_the_format_given(run):
    assert run(*SEARCH, "--format", "tsv", "--output", "hits.txt").code == 0
    assert Path("hits.txt").read_text().startswith("query\trank")
    assert run(*SEARCH, "--format", "eaf", "--output", "hits.v2").code == 0
    assert Path("hits.v2/story-a.eaf").is_file()
