"""The page's export onto the user's own tiers, beside the command's."""

from pathlib import Path

import pytest

from signlookup.formats.eaf import read_eaf
from tests.model_corpus.page import open_page


@pytest.mark.parametrize("state", ["judged", "reimported"], indirect=True)
def test_the_page_writes_the_same_copies_as_the_command(state, run):
    run(f"verdicts export --accepted --add-to {state.elan} --own-tiers --output again")
    with open_page() as page:
        (folder,) = page.get("export/choices").json()["folders"]
        written = page.post("export/own-tiers", folder=folder, rejected=False)
    assert Path(folder).name == state.elan

    def tiers(place):
        files = {path.name: read_eaf(path).tiers for path in Path(place).glob("*.eaf")}
        each = ((name, a) for name, file in files.items() for tier in file.values() for a in tier)
        return sorted((name, a.tier, a.start, a.end, a.gloss) for name, a in each)

    assert tiers(written["folder"]) == tiers("again") != []
