"""The shell steps of each guide run in order, and leave what the guide's Python version does."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

from signlookup import Corpus
from tests.test_doc_snippets import (
    GUIDE_CHECKS,
    GUIDES,
    INDEX,
    blocks,
    shared_project,
    shorten_training,
)


def arguments_of(line):
    """Split a command as a shell does, which expands a glob unless it is in quotes."""
    program, *words = shlex.split(line, comments=True)
    assert program == "signlookup"
    arguments = []
    for word in words:
        expands = "*" in word and word in line.split()
        arguments += sorted(Path().glob(word)) if expands else [word]
    return arguments


def judge(corpus, *, annotator, **options):
    """Stand in for `serve`: an annotator accepts the two best new hits for HOUSE."""
    if annotator:
        for hit in corpus.search("HOUSE", 2, unglossed=True):
            corpus.verdicts.accept(hit, annotator)


def gloss_steps(printed):
    assert "There are links for 5 of 5 entries" in printed["link --unglossed"]
    assert printed["concordance HOUSE --where 'age>50'"].count("story-b") == 2
    assert "Group 1, 3 of 3 tokens" in printed["discover HOUSE"]
    assert "region: south (2 of 2), north (1 of 1)" in printed["discover HOUSE"]


def dictionary_steps(printed):
    assert pd.read_csv("lookup.csv").gloss[0] == "HOUSE"
    assert "HOUSE" in printed["dictionary list"] and "MOON" in printed["dictionary lookup HOUSE"]


def archive_steps(printed):
    assert "monday.mp4" in printed["info"] and "monday.mp4" in printed["search house.mp4"]
    assert "story-b" in printed["search talk.mp4@1:02.5-1:03.1"]
    assert "story-b" in printed["search --word house"]


def spotter_steps(printed):
    assert "other-signer" in next(
        text for line, text in printed.items() if line.startswith("evaluate")
    )
    assert any("mAP" in text for command, text in printed.items() if command.startswith("train"))


STEP_CHECKS = {
    "gloss-a-corpus": gloss_steps,
    "keep-a-dictionary": dictionary_steps,
    "search-an-archive": archive_steps,
    "evaluate-a-spotter": spotter_steps,
}


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_the_shell_steps_do_what_the_guide_says(
    guide, footage, poses, cli, tmp_path, tmp_path_factory, monkeypatch
):
    project = shared_project(footage, poses, tmp_path_factory.getbasetemp())
    monkeypatch.chdir(project.copy(tmp_path / "work", guide.stem))
    monkeypatch.setattr(Corpus, "serve", judge)
    shorten_training(monkeypatch)
    assert not Path(INDEX).exists()
    originals = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    printed = {}
    for line in "".join(blocks(guide, "sh")).splitlines():
        result = cli(*arguments_of(line))
        assert result.code == 0, (line, result.stderr)
        printed[line.removeprefix("signlookup ")] = result.stdout

    STEP_CHECKS[guide.stem](printed)
    GUIDE_CHECKS[guide.stem](project)
    assert originals == {path: path.read_bytes() for path in originals}
