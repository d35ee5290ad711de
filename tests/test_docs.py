import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from signlookup_cli.reference import api_reference, command_reference, help_texts

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    ("name", "make"), [("commands", command_reference), ("api", api_reference)]
)
def test_a_generated_page_is_current(name, make):
    assert (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8") == make(), "run `make docs`"


def test_every_command_shows_an_example_of_itself():
    lacking = [name for name, text in help_texts().items() if name not in text.split("\n\n", 1)[1]]
    assert not lacking


def test_help_imports_no_heavy_library():
    probe = "import sys, signlookup_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"av", "faiss", "numpy", "pandas", "sqlalchemy", "torch"} & set(loaded)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    text = page.read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            slugs = {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}
            assert anchor in slugs, f"{name}#{anchor}"


def test_the_help_lists_every_command_with_a_whole_summary(cli):
    listed = cli("--help").stdout
    assert "..." not in listed.split("\n", 1)[1]
    assert {name.split()[1] for name in help_texts()} <= set(
        re.findall(r"^  (\w+)  ", listed, re.M)
    )
    assert not re.search(r"\[\]|<\w|\{", "".join(help_texts().values()))
    assert cli("--version").stdout == f"signlookup {version('signlookup')}\n"
