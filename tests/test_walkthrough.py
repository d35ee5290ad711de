"""The commands of docs/walkthrough.md, in order, on drawn signers."""

import csv
import re
import shlex
import shutil
from pathlib import Path

from signlookup import Corpus
from signlookup.formats.annotations import read_annotations
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf
from tests.test_docs import ROOT

SIGNERS = "video,signer,region,age\nstory-a,P01,north,34\nstory-b,P02,south,71\n"


def lay_out(poses):
    """Only story-a's first four signs are glossed."""
    shutil.copytree(poses.corpus, "videos")
    shutil.copytree(poses.dictionary, "clips")
    Path("signers.csv").write_text(SIGNERS)
    Path("subtitles").mkdir()
    Path("subtitles/story-b.srt").write_text("1\n00:00:00,000 --> 00:00:03,000\nOur house.\n")
    glossed = [Entry(s.start, s.end, s.gloss) for s in read_annotations(poses.annotations)[:4]]
    for story, right in (("story-a", glossed), ("story-b", [])):
        tiers = {"RH-IDgloss": right, "LH-IDgloss": []}
        write_eaf(f"elan/{story}.eaf", [(Path(f"videos/{story}.pose"), 0)], tiers)


def judge():
    """What the page does when its two best new hits for HOUSE are accepted."""
    corpus = Corpus("signlookup-index")
    for hit in corpus.search("HOUSE", 2, unglossed=True):
        corpus.verdicts.accept(hit, "AB")


def test_from_videos_to_frequencies_and_glossed_files(poses, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out(poses)
    originals = {path: path.read_bytes() for path in Path("elan").iterdir()}
    page = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        command, _, file = line.partition(" > ")
        _, *arguments = shlex.split(command, comments=True)
        if arguments[0] == "serve":
            judge()
            continue
        result = cli(*arguments)
        assert result.code == 0, (line, result.stderr)
        if file:
            Path(file).write_text(result.stdout)

    rows = csv.DictReader(Path("frequencies.csv").read_text().splitlines())
    assert [(r["region"], r["tokens"], r["per_1000"]) for r in rows if r["gloss"] == "HOUSE"] == [
        ("south", "2", ""),
        ("north", "1", "250.0"),
    ]
    tiers = read_eaf(Path("glossed/story-b.eaf")).tiers
    assert [a.gloss for hand in ("RH", "LH") for a in tiers[f"{hand}-IDgloss"]] == ["HOUSE"] * 4
    assert len(read_annotations("glossed/story-a.eaf")) == 4
    after = Corpus("signlookup-index").count("HOUSE")
    assert (after.tokens[0], after.per_1000[0]) == (3, 250)
    assert originals == {path: path.read_bytes() for path in Path("elan").iterdir()}
