"""The console spells out control characters, keeps spans whole, and estimates time soberly."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from signlookup.core.progress import Progress
from signlookup_cli.console import StageClock, err, out, say, showing_progress
from signlookup_cli.tables import show_rows

NAME, SHOWN = "a\x1b[2J\x07\n\x9bb", r"a\x1b[2J\x07\x0a\x9bb"


@pytest.fixture
def run(cli, poses, tmp_path, monkeypatch):
    """A video, a query, a field and its value all have the name."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(poses.corpus / "story-a.pose", f"{NAME}.pose")
    shutil.copy(poses.dictionary / "SUN.pose", f"q{NAME}.pose")
    shutil.copy(poses.corpus / "story-b.pose", "b.pose")
    Path("who.csv").write_text(f'video,"{NAME}"\nb.pose,"{NAME}"\n')
    Path("glosses.csv").write_text(f'video,start,end,gloss\nb.pose,1,2,"{NAME}"\n')
    assert cli("index", f"{NAME}.pose", "b.pose", "--metadata", "who.csv").code == 0
    assert cli("import", "glosses.csv").code == 0
    return cli


@pytest.mark.parametrize(
    "command",
    [
        ("info",),
        ("info", f"{NAME}.pose"),
        ("search", f"q{NAME}.pose"),
        ("search", f"gone{NAME}.pose"),
        ("count", "--by", "video", "--by", NAME),
        ("concordance", "*"),
        ("remove", f"{NAME}.pose"),
    ],
)
def test_no_control_character_reaches_the_screen(run, command):
    shown = "".join(run(*command)[1:])
    assert r"\x1b" in shown and not {"\x1b", "\x07", "\x9b"} & set(shown)


def test_data_keeps_the_name(run):
    command = "search", f"q{NAME}.pose", "--in", f"{NAME}.pose", "--top", 1, "--format"
    (from_json,) = json.loads(run(*command, "json").stdout)
    (from_csv,) = csv.DictReader(io.StringIO(run(*command, "csv").stdout))
    assert Path(from_json["video"]).stem == Path(from_csv["video"]).stem == NAME


def test_a_message_stays_on_one_line(capsys):
    say(f"skipping {NAME}\udc9b")
    assert capsys.readouterr().err == f"skipping {SHOWN}\\x9b\n"


def test_a_progress_bar_spells_them_out(monkeypatch, capsys):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(err, "_force_terminal", True)
    monkeypatch.setattr(err, "is_interactive", True)
    with showing_progress() as show:
        show(Progress(NAME, 0, 2))
    assert f"{SHOWN}: 0 of 2" in capsys.readouterr().err


def test_time_left_does_not_count_an_earlier_runs_work():
    clock = StageClock()
    clock.status(Progress("indexing", 3660, 10800, seconds=True, resumed=3600), now=10)
    later = Progress("indexing", 7260, 10800, seconds=True, resumed=3600)
    assert clock.status(later, now=610) == "indexing: 2.0 h of 3.0 h, about 9.8 min left"


def test_time_left_does_not_rest_on_a_slow_start():
    """Loading takes 20 s and two tiny files come first. After them, 4 s are done each second."""
    clock, steps = (
        StageClock(),
        [(0, 0), (20, 0.3), (23, 1.0), *((23 + n, 4 * n) for n in (15, 90))],
    )
    lines = [clock.status(Progress("indexing", done, 756, seconds=True), at) for at, done in steps]
    assert not any("left" in line for line in lines[:3])
    assert [line.split(", ")[1] for line in lines[3:]] == [
        "about 3.5 min left",
        "about 1.7 min left",
    ]


def test_spans_stay_whole_in_a_narrow_terminal(capsys, monkeypatch):
    monkeypatch.setattr(out, "width", 80)
    spans = [f"interview-with-a-long-name-{n}.mp4@1234.56-1235.01" for n in (1, 2)]
    row = ("HOUSE", 12, spans[0], "a gloss of several words", spans[1], 0.5)
    show_rows(
        ("gloss", "tokens", "watch", "like", "compare", "score"), [row], whole=("watch", "compare")
    )
    assert {"HOUSE", *spans, "0.50"} <= set(capsys.readouterr().out.split())
