import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from signlookup_cli.reference import help_texts, reference

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_command_reference_is_current():
    written = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert written == reference(), "run `make docs`"


def test_every_command_shows_an_example_of_itself():
    lacking = [name for name, text in help_texts().items() if name not in text.split("\n\n", 1)[1]]
    assert not lacking


def test_help_imports_no_heavy_library():
    probe = "import sys, signlookup_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"av", "faiss", "numpy", "pandas", "sqlalchemy", "torch"} & set(loaded)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert not [target for target in targets if not (page.parent / target).exists()]


def test_the_help_lists_every_command_with_a_whole_summary(cli):
    listed = cli("--help").stdout
    assert "..." not in listed.split("\n", 1)[1]
    assert {name.split()[1] for name in help_texts()} <= set(
        re.findall(r"^  (\w+)  ", listed, re.M)
    )
    assert not re.search(r"\[\]|<\w|\{", "".join(help_texts().values()))
    assert cli("--version").stdout == f"signlookup {version('signlookup')}\n"
