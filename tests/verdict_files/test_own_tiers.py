"""story-a is signed with the right hand and story-b with the left. HOUSE and RAIN take both."""

import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pympi
import pytest

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.core.landmarks import signing_hands
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import silent
from signlookup.core.tracks import LEFT_HAND
from signlookup.formats.eaf import read_eaf
from signlookup.realign.annotations import unplaced_sets
from signlookup.spotting.priors.learned import learn
from signlookup.verdict_files.own_tiers import usual_hands
from tests.features.recorded import filmed, sign

pytestmark = pytest.mark.slow

ECV = """<CV_RESOURCE><CONTROLLED_VOCABULARY CV_ID="signs">
<CV_ENTRY_ML CVE_ID="77"><CVE_VALUE LANG_REF="und">Sun</CVE_VALUE></CV_ENTRY_ML>
</CONTROLLED_VOCABULARY></CV_RESOURCE>"""


def elan(project, name, story, tiers, prepare=lambda eaf: None, **options):
    eaf, path = pympi.Eaf(), project.folder / "elan" / name
    eaf.add_linked_file(f"{story}.pose", mimetype="video/mp4")
    prepare(eaf)
    for tier, annotations in tiers.items():
        eaf.add_tier(tier, **options)
        for annotation in annotations:
            eaf.add_annotation(tier, *annotation)
    path.parent.mkdir(parents=True, exist_ok=True)
    eaf.to_file(path)
    return path


def accept(project, *glosses, story="story-a", annotator="AB", accepted=True):
    for gloss in glosses:
        hit = next(hit for hit in project.hits(gloss) if hit.track.video.path.stem == story)
        project.verdicts.record(hit, gloss, accepted, annotator)


def said(path):
    tiers = read_eaf(path).tiers.items()
    return {name: [a.gloss for a in tier] for name, tier in tiers if tier}


@pytest.fixture
def export(project, run):
    def command(*more, source="elan", output="out", code=0):
        places = "--add-to", project.folder / source, "--output", project.folder / output
        return run("verdicts", "export", "--accepted", "--own-tiers", *places, *more, code=code)

    return command


def test_by_hand_marked_and_only_once(project, export):
    a = elan(
        project, "2024/a.eaf", "story-a", {"RH-IDgloss": [(1200, 1800, "X")], "LH-IDgloss": []}
    )
    elan(project, "b.eaf", "story-b", {"GlossR": [], "GlossL": []})
    elan(project, "unfilmed.eaf", "elsewhere", {"Gloss": [(0, 500, "Y")]})
    original = a.read_bytes()
    accept(project, "HOUSE", "SUN", "RIVER")
    accept(project, "SUN", annotator="CD")
    accept(project, "MOON", "RAIN", story="story-b")
    warned = export().stderr
    assert "RIVER at 00:00:01.200 stays" in warned and "overlaps X on RH-IDgloss" in warned
    first, out = said(project.folder / "out/2024/a.eaf"), project.folder / "out"
    assert first == {
        "RH-IDgloss": ["SUN", "X", "HOUSE"],
        "LH-IDgloss": ["HOUSE"],
        "signlookup added": ["accepted by AB"] * 2,
        "signlookup added (2)": ["accepted by AB"],
        "accepted person 1 by AB": ["RIVER"],
    }
    assert [said(out / "b.eaf")[tier] for tier in ("GlossR", "GlossL")] == [
        ["RAIN"],
        ["MOON", "RAIN"],
    ]
    assert said(out / "unfilmed.eaf") == {"Gloss": ["Y"]} and a.read_bytes() == original

    copy = out / "2024/a.eaf"
    copy.write_text(copy.read_text().replace("<ANNOTATION_VALUE>SUN<", "<ANNOTATION_VALUE>SUN-B<"))
    accept(project, "MOON")
    export(source="out", output="next")
    assert said(project.folder / "next/2024/a.eaf") == first | {
        "RH-IDgloss": ["SUN-B", "X", "HOUSE", "MOON"],
        "signlookup added": ["accepted by AB"] * 3,
    }
    assert "is an input" in export("--overwrite", source="out", output="out", code=1).stderr


def test_importing_the_copies_changes_no_count_and_no_rate(project, export, run):
    elan(project, "a.eaf", "story-a", {"GlossR": [(440, 1000, "SUN")], "GlossL": []})
    run("import", project.folder / "elan")
    accept(project, "HOUSE", "MOON")
    before = project.corpus.count()
    assert list(before.per_1000) == [0, 0, 1000]
    export()
    run("import", project.folder / "out")
    assert project.corpus.count().equals(before)
    assert "deleted" not in run("verdicts", "import", project.folder / "out", code=1).stderr


@pytest.mark.parametrize("external", [False, True])
def test_the_tiers_vocabulary_is_used_and_never_extended(project, export, external):
    def prepare(eaf):
        eaf.add_language("und", "http://cdb.iso.org/lg/CDB-00130975-001", "undetermined")
        eaf.add_controlled_vocabulary("signs", "er1" if external else None)
        if external:
            eaf.add_external_ref("er1", "ecv", "./signs.ecv")
        else:
            eaf.add_cv_entry("signs", "77", [("Sun", "und", "")])
        kind = {"LINGUISTIC_TYPE_ID": "id", "CONTROLLED_VOCABULARY_REF": "signs"}
        eaf.add_linguistic_type("id", param_dict=kind | {"TIME_ALIGNABLE": "true"})

    path = elan(project, "a.eaf", "story-a", {"Gloss": []}, prepare, ling="id")
    path.with_name("signs.ecv").write_text(ECV)
    accept(project, "SUN", "MOON")
    assert "the vocabulary signs does not have it" in export().stderr
    copy = project.folder / "out/a.eaf"
    (sun,) = read_eaf(copy).tiers["Gloss"]
    assert (sun.gloss, sun.vocabulary_id) == ("Sun", "77")
    assert said(copy)["accepted person 1 by AB"] == ["MOON"]
    assert len(ET.parse(copy).findall(".//CV_ENTRY_ML")) == (not external)


def test_the_signers_tiers_and_their_dominant_hand(project, export, run):
    (project.folder / "who.csv").write_text("video,signer\nstory-a,S1\nstory-b,S2\n")
    run("index", "--metadata", project.folder / "who.csv")
    names = [f"Gloss {hand} {who}" for who in ("S1", "S2") for hand in ("dominant", "non-dominant")]
    elan(project, "b.eaf", "story-b", dict.fromkeys(names, ()))
    accept(project, "MOON", "BIRD", story="story-b")
    accept(project, "BIRD", story="story-b", annotator="CD", accepted=False)
    assert "another annotator rejected it" in export().stderr
    tiers = said(project.folder / "out/b.eaf")
    assert {name: tiers[name] for name in names if name in tiers} == {"Gloss dominant S2": ["MOON"]}


def test_the_tiers_of_another_known_signer_are_not_written_on(project, export, run):
    (project.folder / "who.csv").write_text("video,signer\nstory-a,Ana\nstory-b,Ben\n")
    run("index", "--metadata", project.folder / "who.csv")
    elan(project, "a.eaf", "story-a", {"Gloss": []}, part="Ben")
    accept(project, "SUN")
    assert "cannot tell which tiers are its signer's" in export().stderr
    assert "Gloss" not in said(project.folder / "out/a.eaf")


def test_tiers_whose_names_say_nothing_are_chosen(project, export):
    elan(project, "a.eaf", "story-a", {"one": [(8000, 8200, "X")], "two": [(8000, 8200, "y")]})
    accept(project, "SUN")
    assert "choose with --tier" in export().stderr
    assert "has a tier 'three'" in export("--tier", "three", output="no", code=1).stderr
    export("--tier", "one", output="chosen")
    assert said(project.folder / "chosen/a.eaf")["one"] == ["SUN", "X"]


def test_a_glosss_own_tokens_decide_the_hands_only_where_the_landmarks_are_unsure(project, export):
    """The user glosses RAIN and SUN with both hands, but in SUN one arm is seen to hang."""
    own = [(n * 100, n * 100 + 90, gloss) for n, gloss in enumerate(["RAIN", "SUN"] * 2)]
    elan(project, "b.eaf", "story-b", {"GlossR": own, "GlossL": own})
    elan(project, "a.eaf", "story-a", {"GlossR": [], "GlossL": []})
    project.corpus.import_annotations(project.folder / "elan/b.eaf")
    assert usual_hands(TokenTable(project.corpus.store).all().tokens) == {"rain": 2, "sun": 2}
    accept(project, "RAIN", "SUN")
    export()
    found = said(project.folder / "out/a.eaf")
    assert (sorted(found["GlossR"]), found["GlossL"]) == (["RAIN", "SUN"], ["RAIN"])


def test_a_hidden_base_hand_counts_if_the_gloss_has_two_hands():
    points, _ = filmed(sign("HOUSE"))
    points[:, LEFT_HAND] = np.nan
    assert signing_hands(points, 0, len(points)) == ("right",)
    assert signing_hands(points, 0, len(points), usual=2) == ("left", "right")


def test_a_tier_for_both_hands_and_those_for_each_do_not_overlap(project, export):
    tiers = {"Gloss right": [(2900, 3500, "X")], "Gloss left": [], "Gloss both": [(440, 1000, "Y")]}
    elan(project, "a.eaf", "story-a", tiers)
    accept(project, "SUN", "HOUSE", "RAIN")
    warned = export().stderr
    assert "overlaps X on Gloss right" in warned and "overlaps Y on Gloss both" in warned
    found = said(project.folder / "out/a.eaf")
    assert (found["Gloss right"], found["Gloss both"]) == (["X"], ["Y", "RAIN"])


def figures(project):
    return {row.gloss: (row.tokens, row.glossed) for row in project.corpus.count().itertuples()}


@pytest.fixture
def written(project, export):
    """HOUSE is added on both hands, within a second of a gloss made by hand."""
    elan(project, "a.eaf", "story-a", {"GlossR": [(2000, 2500, "X")], "GlossL": []})
    accept(project, "HOUSE")
    export()
    return project.folder / "out/a.eaf"


def test_a_written_hit_stays_out_of_the_rate_whatever_the_verdicts(project, written, run):
    run("import", written)
    hit = next(v for v in project.verdicts.all())
    project.verdicts.record(Occurrence(hit.track, hit.start + 0.1, hit.end), "HOUSE", True, "CD")
    assert figures(project) == {"HOUSE": (1, 0), "X": (1, 1)}
    for annotator in ("AB", "CD"):
        accept(project, "HOUSE", annotator=annotator, accepted=False)
    assert figures(project) == {"HOUSE": (1, 0), "X": (1, 1)}


def test_a_written_hit_whose_mark_is_emptied_is_a_gloss_like_any(project, written, run):
    written.write_text(written.read_text().replace("accepted by AB", ""))
    run("import", written)
    assert figures(project) == {"HOUSE": (1, 1), "X": (1, 1)}


def test_a_correction_in_the_file_wins_over_the_verdict(project, written, run):
    written.write_text(written.read_text().replace("VALUE>HOUSE<", "VALUE>HOUSES<"))
    run("import", written)
    accept(project, "MOON")
    assert figures(project) == {"HOUSES": (1, 0), "MOON": (1, 0), "X": (1, 1)}
    assert list(project.corpus.concordance("HOUSE*").gloss) == ["HOUSES"]


def test_a_written_hit_is_no_glossed_stretch_and_says_nothing_of_frequency(project, written, run):
    run("import", written)
    imported = ImportedAnnotations(project.corpus.store)
    assert [layer.covered for layer, _ in imported.sets.values()] == [[(2, 2.5)]]
    signs = learn(imported, None, None, silent).signs
    assert (signs["house"].count, signs["house"].glossed, signs["x"].glossed) == (1, 0, 1)
    assert imported.is_glossed(project.hits("HOUSE")[0])


def test_a_file_of_written_hits_alone(project, export, run):
    elan(project, "a.eaf", "story-a", {"Gloss": []})
    accept(project, "SUN")
    export()
    run("import", project.folder / "out")
    assert figures(project) == {"SUN": (1, 0)} and project.hits("SUN")
    store = project.corpus.store
    store.annotations.update(replace(own, track_key=None) for own in store.annotations.sets())
    (layer,) = unplaced_sets(store)
    assert layer["start"] < layer["end"]


def test_a_signer_known_only_as_a_participant_is_to_be_named_in_the_metadata(project, run):
    run("import", elan(project, "a.eaf", "story-a", {"Gloss": [(440, 1000, "SUN")]}, part="P02"))
    assert "index --metadata" in run("search", "SUN", "--where", "signer=P02", code=1).stderr


def test_the_import_names_a_tier_that_holds_only_two_handed_signs(written, run):
    assert "(GlossL, GlossR)" in "".join(run("import", written)[1:])


def test_a_gloss_that_is_only_added_is_still_suggested(project, written, run):
    written.write_text(written.read_text().replace("VALUE>HOUSE<", "VALUE>DWELLING<"))
    run("import", written)
    assert "DWELLING" in run("search", "DWELING", code=1).stderr
