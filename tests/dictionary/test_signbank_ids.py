"""A token and an entry with one Signbank id are one gloss, whatever language names them."""

import json
import shutil
from itertools import permutations

import pytest

from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.signbank import senses
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf
from tests.annotations.conftest import project, run  # noqa: F401

pytestmark = pytest.mark.slow

EXPORT = (
    "Signbank ID,Dataset,Annotation ID Gloss (English),Annotation ID Gloss (Spanish),Iconic Image\n"
    '7,LSP,SUN,SOL,"""rays, spreading"""\n8,LSP,BIRD,AVE,\n9,LSP,BIRD,PÁJARO,\n'
)
TOKENS = [
    Entry(0.44, 1.1, "SOL", "7"),
    Entry(6.96, 7.6, "SOL"),
    Entry(2.08, 2.8, "AVE", "8"),
    Entry(6.16, 6.8, "AVE", "9"),
    Entry(2.92, 3.6, "CASA", "11"),
]


@pytest.fixture
def steps(project, poses, run):  # noqa: F811
    (signbank := project.folder / "signbank").mkdir()
    (signbank / "export.csv").write_text(EXPORT, encoding="utf-8")
    for gloss, number in (("SUN", 7), ("BIRD", 8), ("RAIN", 9)):
        shutil.copy(poses.dictionary / f"{gloss}.pose", signbank / f"X-{number}.pose")
    write_eaf(elan := project.folder / "a.eaf", [(project.video(), 0)], {"Gloss": TOKENS})
    return {
        "add": lambda: run("dictionary", "add", signbank),
        "import": lambda: run("import", elan),
        "take": lambda: run("dictionary", "import", elan),
    }


def counts(command):
    return {
        row["gloss"]: row["tokens"]
        for row in json.loads(command("count", "--format", "json").stdout)
    }


@pytest.mark.parametrize("order", list(permutations(["add", "import", "take"])), ids="-".join)
def test_tokens_count_for_the_entry_with_their_id(project, run, steps, order):  # noqa: F811
    for step in (*order, *order):
        steps[step]()
    assert counts(run) == {"SUN": 2, "BIRD#8": 1, "BIRD#9": 1, "CASA": 1}
    assert list(Dictionary(project.corpus).searchable) == ["bird#8", "bird#9", "casa", "sun"]
    assert project.corpus.search("SOL")[0].query == "SUN"


def test_verdicts_go_with_their_gloss_to_its_entry(project, run, steps):  # noqa: F811
    steps["import"]()
    project.corpus.search("SOL")
    project.verdicts.record(project.hits("SUN")[-1], "SOL", True, "ab")
    steps["add"]()
    assert counts(run)["SUN"] == 3 and "SOL" not in counts(run)
    assert project.corpus.priors().signs["sun"].count == 3


def test_hits_carry_their_ids_into_elan(project, run, steps):  # noqa: F811
    steps["add"]()
    steps["import"]()
    run("search", "sun", "CASA", "--in", "story-a", "--output", hits := project.folder / "h.eaf")
    written = [
        a for name, tier in read_eaf(hits).tiers.items() for a in tier if "score" not in name
    ]
    assert {(a.gloss, a.vocabulary_id) for a in written} == {("SUN", "7"), ("CASA", "11")}


def test_signbanks_own_quotation_marks_are_no_part_of_a_field(run, steps):  # noqa: F811
    steps["add"]()
    listed = run("dictionary", "list", "--where", "iconic image=rays, spreading", "--format", "csv")
    assert listed.stdout.splitlines()[1:] == ['SUN,1,,7,,LSP,SUN,SOL,"rays, spreading"']


@pytest.mark.parametrize("counts", ["[12/5]", "[12", "[ ", "[ / ]"])
def test_an_ecvs_phonology_is_no_sense(counts):
    description = f"2s, (B,B; ), neutral space {counts}, house, home [place]"
    assert senses({"Description (eng)": description}) == ["house", "home"]


def test_a_wrong_link_moves_only_its_own_token_and_only_until_it_is_mended(project, run, steps):  # noqa: F811
    steps["add"]()
    project.verdicts.record(project.hits("MOON")[-1], "MOON", True, "ab")
    for link, expected in (("7", {"SUN": 1, "MOON": 1}), (None, {"MOON": 2})):
        tiers, path = {"Gloss": [Entry(5.36, 6, "MOON", link)]}, project.folder / "a.eaf"
        write_eaf(path, [(project.video(), 0)], tiers, overwrite=True)
        run("import", path)
        assert counts(run) == expected
