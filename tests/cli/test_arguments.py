"""Each path goes to the option before it, and Windows expands nothing but paths."""

import os
import shlex
from pathlib import Path
from types import SimpleNamespace
from typing import get_type_hints

import pytest
import typer.core
from typer.main import get_command

from signlookup import SignlookupError
from signlookup_cli import arguments
from signlookup_cli.main import app

ROOT = get_command(app)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "one", "two", "idx":
        Path(name).mkdir()
    for name in "a.mp4", "b.mp4", "a.csv", "b.csv", "COMMENTS", "one/take[1].mp4", "one/take1.mp4":
        Path(name).touch()


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(arguments, "WINDOWS", True)
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))


def parsed(line, expected):
    """The values that the command gets for the `expected` parameters, each joined by spaces."""
    command, words = ROOT, shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    params = command.make_context("signlookup", words).params
    values = {
        n: params[n] if isinstance(params[n], list | tuple) else [params[n]] for n in expected
    }
    return {name: " ".join(map(str, own)) for name, own in values.items()}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            "train --annotations train.csv --test a.csv b.csv",
            {"annotations": "train.csv", "test": "a.csv b.csv"},
        ),
        (
            "train --test=a.csv b.csv --annotations one two --test c.csv",
            {"annotations": "one two", "test": "a.csv b.csv c.csv"},
        ),
        (
            "evaluate --annotations a.eaf b.eaf --hits a.csv b.csv --tier 'Gloss*'",
            {"annotations": "a.eaf b.eaf", "hits": "a.csv b.csv", "tier": "Gloss*"},
        ),
        ("search SUN --add-to a.eaf b.eaf", {"queries": "SUN", "add_to": "a.eaf b.eaf"}),
        ("search SUN --corpus one two", {"queries": "SUN", "corpus": "one two"}),
        ("search --corpus one two --top 3 SUN", {"queries": "SUN", "corpus": "one two"}),
        ("search --corpus one two --index idx SUN", {"queries": "SUN", "corpus": "one two"}),
        ("search --corpus one two -- -SUN", {"queries": "-SUN", "corpus": "one two"}),
        ("search --corpus one a.mp4 SUN", {"queries": "a.mp4 SUN", "corpus": "one"}),
        ("link --add-to a.eaf b.eaf --output one", {"add_to": "a.eaf b.eaf"}),
        ("verdicts export --add-to a.eaf b.eaf", {"add_to": "a.eaf b.eaf"}),
        ("annotate a.mp4 --model m.st n.st", {"videos": "a.mp4", "model": "m.st n.st"}),
        ("annotate --model m.st a.mp4 b.mp4", {"videos": "a.mp4 b.mp4", "model": "m.st"}),
        ("annotate --add-to one two", {"videos": "two", "add_to": "one"}),
        ("import --index idx one two", {"paths": "one two", "index": "idx"}),
        ("info --picture who.png a.mp4", {"video": "a.mp4", "picture": "who.png"}),
        ("index *.mp4", {"paths": "*.mp4"}),
    ],
)
def test_a_path_goes_to_the_option_before_it(line, expected):
    assert parsed(line, expected) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("search SUN --model m.st n.st", "--model takes one value, but n.st follows m.st"),
        ("search SUN --in a.mp4 b.mp4", "put a glob in quotes"),
        ("evaluate --annotations a.csv --queries one two", "--queries takes one value"),
        ("train --dictionary one two", "--dictionary takes one value"),
        ("index one --metadata a.csv b.csv", "--metadata takes one value"),
        ("count --in a.mp4 b.mp4", "b.mp4 could be for --in or a GLOSS"),
        ("search --word sun --corpus a.mp4 b.mp4", "b.mp4 could be for --corpus or a QUERY"),
        ("search --word sun --corpus a.MKV b.mp4", "b.mp4 could be for --corpus or a QUERY"),
        ("search --word sun --corpus a.mp4 b.pose", "b.pose could be for --corpus or a QUERY"),
        ("annotate --add-to a.eaf b.eaf a.mp4", "b.eaf could be for --add-to or a PATH"),
        ("dictionary add --videos one two a.csv", "two could be for --videos or a PATH"),
    ],
)
def test_a_path_with_no_clear_place_is_refused(line, cause):
    with pytest.raises(SignlookupError, match=cause):
        parsed(line, ())


def test_a_path_after_an_option_of_another_kind_is_not_trained_on(cli):
    run = cli("train", "--test", "a.csv", "--seed", 1, "b.csv")
    assert run.code == 2 and "extra argument" in run.stderr and "b.csv" in run.stderr


def test_every_parameter_that_takes_paths_is_known_to():
    commands = [
        own for c in ROOT.commands.values() for own in getattr(c, "commands", {0: c}).values()
    ]
    for command in commands:
        assert isinstance(command, arguments.PathCommand)
        hints = get_type_hints(command.callback)
        for param in command.params:
            if "Path" in str(hints[param.name]):
                assert param.metavar.strip("[].") in arguments.PATH_METAVARS, param.name


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("count COM* --in *.mp4", {"glosses": "COM*", "within": "*.mp4"}),
        (
            "import *.csv --tier * --skip COM*",
            {"paths": "a.csv b.csv", "tier": "*", "skip": "COM*"},
        ),
        ("search COM* *.mp4 --word *", {"queries": "COM* a.mp4 b.mp4", "word": "*"}),
        ("train --test *.csv --annotations *.eaf", {"test": "a.csv b.csv", "annotations": "*.eaf"}),
        ("index one/take[1].*", {"paths": "one/take[1].mp4"}),
        ("search ~/a.mp4@1-2 --index ~/idx", {"queries": "/ana/a.mp4@1-2", "index": "/ana/idx"}),
        ("dictionary rename ~ $HOME", {"old": "~", "new": "$HOME"}),
        ("remove *.mp4", {"videos": "*.mp4"}),
    ],
)
def test_windows_expands_only_paths(windows, monkeypatch, line, expected):
    monkeypatch.setenv("HOME", "/ana")
    assert parsed(line, expected) == expected


def test_windows_refuses_a_glob_that_gives_an_option_too_much(windows):
    with pytest.raises(SignlookupError, match="--metadata takes one value"):
        parsed("index --metadata *.csv one", ())


def test_windows_counts_a_glob_of_glosses(windows, cli, pose_corpus, poses):
    pose_corpus.import_annotations(poses.annotations)
    Path("HOUSEKEEPING.txt").touch()
    run = cli("count", "HOU*", "--format", "csv", "--index", pose_corpus.path)
    assert [line.split(",")[0] for line in run.stdout.splitlines()] == ["gloss", "HOUSE"]
