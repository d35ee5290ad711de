"""One sign is one token, for every command, whatever is said of it and in whichever order."""

import csv
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from signlookup import Corpus
from signlookup.annotations.token_table import TokenTable
from signlookup.dictionary.saved_examples import accept_as_gloss
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry
from signlookup.lexicon.audit import find_problems
from signlookup.review.search_routes import surroundings
from signlookup.verdict_files.imports import import_verdicts
from tests.annotations.test_changed_files import BIRD, RIVER, SUN, correct, elan

pytestmark = pytest.mark.slow


def counts(project):
    """Count the tokens, and check that the ranking has learned from just those."""
    found = TokenTable(project.corpus.store).all().tokens
    table = {row.gloss: row.tokens for row in project.corpus.count().itertuples()} if found else {}
    assert {sign.gloss: sign.count for sign in project.corpus.priors().signs.values()} == table
    return table


def conflicts(project):
    return [found.note for found in find_problems(project.corpus) if found.kind == "conflict"]


def judge(project, gloss, start, end, accepted=True, by="AB", span=None):
    project.verdicts.record(project.at("story-a", start, end), gloss, accepted, by, span=span)


@pytest.fixture
def glossed(project, run):
    run("import", path := elan(project, Gloss=[SUN, RIVER, Entry(6.96, 7.6, "SUN")]))
    return path


# Renaming


def test_imported_glosses_are_merged(project, run, glossed):
    assert "--merge" in run("dictionary", "rename", "river", "sun", code=1).stderr
    run("dictionary", "rename", "river", "sun", "--merge")
    assert counts(project) == {"SUN": 3}
    run("import", elan(project, "b", "story-b", Gloss=[RIVER]))
    judge(project, "RIVER", 7.72, 8.3)
    assert counts(project) == {"SUN": 5} and project.corpus.search("RIVER")[0].query == "SUN"
    assert "RIVER stands for SUN" in run("count", "RIVER").stderr
    assert "has been renamed SUN" in run("dictionary", "rename", "RIVER", "X", code=1).stderr


def test_a_swap_holds_until_the_files_are_swapped_too(project, run, glossed):
    judge(project, "RIVER", 7.72, 8.3), judge(project, "RIVER", 4.44, 5.1)
    run("verdicts", "export", "--output", backup := project.folder / "backup.csv")
    for old, new in (("SUN", "T"), ("RIVER", "SUN"), ("T", "RIVER")):
        run("dictionary", "rename", old, new)
    swapped = {"SUN": 3, "RIVER": 2}
    assert counts(project) == swapped
    elan(project, Gloss=[SUN, RIVER, BIRD, Entry(7, 7.6, "SUN")])
    backup.touch()
    run("import"), run("verdicts", "import", backup)
    assert counts(project) == swapped | {"BIRD": 1}
    for old, new in (("SUN", "T"), ("RIVER", "SUN"), ("T", "RIVER")):
        correct(glossed, old, new)
    run("import")
    assert counts(project) == swapped | {"BIRD": 1}


def test_a_renaming_outlasts_a_file_that_follows_it_in_part(project, run, glossed):
    run("dictionary", "import")
    run("dictionary", "rename", "SUN", "SOL")
    glossed.write_text(glossed.read_text().replace(">SUN<", ">SOL<", 1))
    run("dictionary", "import", glossed)
    assert counts(project) == {"SOL": 2, "RIVER": 1}


def test_correcting_a_glosss_last_token_leaves_its_verdicts(project, run, glossed):
    run("dictionary", "import")
    judge(project, "RIVER", 7.72, 8.3)
    correct(glossed, "RIVER", "SUN")
    run("dictionary", "import", glossed)
    assert counts(project) == {"SUN": 3, "RIVER": 1}


def test_two_hands_that_come_to_have_one_gloss_are_one_token(project, run):
    run("import", elan(project, GlossR=[SUN], GlossL=[Entry(0.44, 1, "SOL")]))
    run("dictionary", "rename", "SUN", "SOL", "--merge")
    assert counts(project) == {"SOL": 1}


def test_a_verdict_that_is_undone_does_not_keep_a_former_name(project, run, glossed):
    run("dictionary", "rename", "SUN", "SOL")
    judge(project, "SUN", 5.36, 6)
    project.verdicts.undo("AB")
    run("import", elan(project, "b", "story-b", Gloss=[SUN]))
    assert counts(project) == {"SOL": 3, "RIVER": 1}


# Claims that conflict


@pytest.mark.parametrize("as_group", [False, True])
def test_a_gloss_outranks_a_hit(project, glossed, as_group):
    hit = project.at("story-a", 1.24, 1.8)
    if as_group:
        accept_as_gloss(project.corpus.store, "MOON", [hit], "AB")
    else:
        judge(project, "MOON", *hit.span)
    judge(project, "SUN", 0.44, 1, accepted=False)
    assert counts(project) == {"SUN": 2, "RIVER": 1}
    assert conflicts(project) == [
        "a.eaf has SUN on Gloss, but AB rejected SUN; SUN counts",
        "a.eaf has RIVER on Gloss, but AB accepted MOON; RIVER counts",
    ]


def test_a_gloss_counts_though_annotators_dispute_it(project, glossed):
    judge(project, "SUN", 0.44, 1), judge(project, "SUN", 0.44, 1, accepted=False, by="CD")
    assert conflicts(project) == ["AB accepted SUN, but CD rejected SUN; SUN counts"]


def test_a_later_acceptance_replaces_ones_own_and_disputes_anothers(project):
    hit = project.at("story-a", 1.24, 1.8)
    judge(project, "SUN", 1.2, 1.84)
    judge(project, "RIVER", *hit.span)
    assert counts(project) == {"RIVER": 1} and len(project.verdicts.all()) == 1
    assert surroundings(project.corpus.priors(), [hit], [])[0]["around"] == [[], ["RIVER"], []]
    judge(project, "MOON", *hit.span, by="CD")
    assert counts(project) == {}
    assert conflicts(project) == ["AB accepted RIVER, but CD accepted MOON; neither counts"]
    project.verdicts.undo("CD")
    assert counts(project) == {"RIVER": 1}


def test_a_sign_that_is_stretched_over_another_and_back_leaves_it(project):
    judge(project, "BIRD", 2.08, 2.7)
    judge(project, "RIVER", 1.2, 1.84, span=(1.2, 2.7))
    assert counts(project) == {"RIVER": 1}
    judge(project, "RIVER", 1.2, 1.84)
    assert counts(project) == {"RIVER": 1, "BIRD": 1}


def test_of_two_files_the_later_counts_but_two_hands_make_two_signs(project, run):
    run("import", elan(project, "a", GlossR=[SUN, RIVER, BIRD]))
    time.sleep(0.02)
    moon, rain = Entry(0.5, 1, "MOON"), Entry(1.2, 1.8, "RAIN")
    run("import", elan(project, "b", GlossR=[moon, BIRD], GlossL=[rain]))
    assert counts(project) == {"MOON": 1, "RIVER": 1, "RAIN": 1, "BIRD": 1}
    assert conflicts(project) == [
        "b.eaf has MOON on GlossR, but a.eaf has SUN on GlossR; MOON counts"
    ]


def test_a_held_hand_leaves_the_other_free(project, run):
    run("import", elan(project, GlossR=[SUN, RIVER], GlossL=[Entry(0.44, 3.6, "SUN")]))
    run("import", elan(project, "b", GlossL=[Entry(4.4, 7.6, "LIST")]))
    judge(project, "MOON", 5.36, 6)
    assert counts(project) == {"SUN": 1, "RIVER": 1, "LIST": 1, "MOON": 1}


# Hits on parts of a sign


@pytest.mark.parametrize(
    ("hits", "tokens"),
    [
        ([(2.92, 3.24, None), (3.24, 3.6, None)], [(2.92, 3.6)]),
        ([(2.92, 3.32, None), (3.2, 3.6, None)], [(2.92, 3.6)]),
        ([(2.92, 3.16, (2.92, 3.6)), (3.28, 3.6, None)], [(2.92, 3.6)]),
        ([(2.92, 3.2, None), (3.28, 3.6, None)], [(2.92, 3.2), (3.28, 3.6)]),
        ([(2.92, 3.32, (2.92, 3.24)), (3.24, 3.6, None)], [(2.92, 3.24), (3.24, 3.6)]),
    ],
    ids=["halves", "overlapping", "widened", "twice", "parted by hand"],
)
def test_parts_of_a_sign_are_one_token_and_one_annotation(project, run, hits, tokens):
    folder = elan(project, Gloss=[SUN]).parent
    for start, end, span in hits:
        judge(project, "HOUSE", start, end, span=span)
    assert counts(project) == {"HOUSE": len(tokens)}
    run(
        "verdicts",
        "export",
        "--add-to",
        folder,
        "--own-tiers",
        "--output",
        out := project.folder / "out",
    )
    assert [(a.start, a.end) for a in read_eaf(out / "a.eaf").tiers["Gloss"][1:]] == tokens
    run("verdicts", "export", "--output", checked := project.folder / "checked.eaf")
    assert [(a.start, a.end) for a in read_eaf(checked).tiers["accepted person 1 by AB"]] == tokens
    assert import_verdicts(project.corpus.store, [checked]) == 0
    correct(checked, "HOUSE", "HOME")
    run("verdicts", "import", checked)
    assert counts(project) == {"HOME": len(tokens)}


def test_a_sign_of_two_parts_is_shortened_in_elan_and_a_written_hit_is_moved(project, run):
    judge(project, "HOUSE", 2.92, 3.24), judge(project, "HOUSE", 3.24, 3.6)
    run("verdicts", "export", "--output", checked := project.folder / "checked.eaf")
    time.sleep(0.02)
    checked.write_text(checked.read_text().replace('"3600"', '"3120"'))
    run("verdicts", "import", checked)
    assert [verdict.span for verdict in project.verdicts.all()] == [(2.92, 3.12)]
    folder, out = elan(project, Gloss=[SUN]).parent, project.folder / "out/a.eaf"
    run("verdicts", "export", "--add-to", folder, "--own-tiers", "--output", out)
    out.write_text(out.read_text().replace('"3120"', '"3600"').replace('"2920"', '"3040"'))
    run("import", out)
    assert counts(project) == {"HOUSE": 1, "SUN": 1}


@pytest.mark.parametrize(("own", "tokens"), [([(3.28, 3.6)], 1), ([(2.92, 3.2), (3.28, 3.6)], 2)])
def test_a_second_annotator_joins_only_what_the_first_has_not_parted(project, own, tokens):
    for span in own:
        judge(project, "HOUSE", *span)
    judge(project, "HOUSE", 2.92, 3.24, by="CD")
    assert counts(project) == {"HOUSE": tokens}


def test_a_hit_at_corrected_boundaries_is_answered_already(project):
    judge(project, "HOUSE", 2.6, 3.0, span=(2.92, 3.6))
    again = project.at("story-a", 2.96, 3.56)
    (shown,) = project.verdicts.of([again], "HOUSE", "AB")
    assert shown.accepted and shown.span == (2.92, 3.6)
    judge(project, "HOUSE", *again.span, span=shown.span)
    judge(project, "HOUSE", 3.36, 3.6, accepted=False)
    assert [v.span for v in project.verdicts.all() if v.accepted] == [(2.92, 3.6)]
    assert counts(project) == {"HOUSE": 1}
    judge(project, "HOUSE", *again.span, accepted=False, span=shown.span)
    assert counts(project) == {}


# Files of verdicts


@pytest.fixture(params=["hits", "by hand", "export"])
def listed(request, project, poses, run):
    """Gives a function that saves the one row of a list with some cells changed."""
    path = project.folder / "list.csv"
    if request.param == "hits":
        text = run(
            "search",
            poses.dictionary / "HOUSE.pose",
            "--in",
            "story-a",
            "--top",
            1,
            "--format",
            "csv",
        ).stdout
    elif request.param == "export":
        judge(project, "HOUSE", 2.92, 3.6)
        text = run("verdicts", "export").stdout
    else:
        text = "gloss,video,start,end\nHOUSE,story-a,2.92,3.6\n"
    (row,) = csv.DictReader(text.splitlines())

    def save(gloss="HOUSE", verdict="yes", **cells):
        time.sleep(0.02)  # File times are coarser than the clock.
        row.update({"query" if "query" in row else "gloss": gloss, "verdict": verdict}, **cells)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([row, row.values()])
        return path

    return save


def test_a_row_says_what_it_said_last(project, listed):
    steps = [("HOUSE", "yes"), ("HOME", "yes"), ("HOME", "no"), ("HOME", "yes"), ("HOUSE", "yes")]
    for gloss, verdict in steps:
        path = listed(gloss, verdict)
        import_verdicts(project.corpus.store, [path], "AB")
        assert import_verdicts(project.corpus.store, [listed(gloss, verdict)], "AB") == 0
        assert [(v.gloss, v.accepted) for v in project.verdicts.all()] == [
            (gloss, verdict == "yes")
        ]
    judge(project, "HOUSE", *project.verdicts.all()[0].span, accepted=False)
    assert import_verdicts(project.corpus.store, [listed()], "AB") == 0


def test_a_row_may_go_back_to_what_was_said_before_or_be_saved_under_new_names(project, listed):
    judge(project, "HOUSE", 2.92, 3.6, accepted=False)
    for number, gloss in enumerate(["HOME", "ROOF", "HOME"]):
        path = listed(gloss).rename(project.folder / f"{number}.csv")
        assert import_verdicts(project.corpus.store, [path], "AB") == 1
        assert counts(project) == {gloss: 1}


def test_an_export_is_edited_copied_from_and_taken_to_another_index(project, run, tmp_path):
    judge(project, "HOUSE", 2.92, 3.6), judge(project, "HOUSE", 2.92, 3.6, accepted=False)
    (original := tmp_path / "original.csv").write_text(text := run("verdicts", "export").stdout)
    header, row = text.replace("rejected", "accepted").splitlines()
    time.sleep(0.02)
    copied = row.replace("2.92,3.6", "0.44,1.0", 1)
    (edited := tmp_path / "edited.csv").write_text(f"{header}\n{copied}\n{row}\n")
    (other := Corpus(tmp_path / "other")).add(project.video())
    for corpus in (project.corpus, other):
        assert [import_verdicts(corpus.store, [path]) for path in (edited, original)] == [2, 0]
        assert list(corpus.count().tokens) == [2]


def test_a_row_whose_times_are_corrected_replaces_its_verdict(project, listed):
    for start, end, answer in (
        (2.92, 3.6, "yes"),
        (3.4, 3.55, "yes"),
        (3.5, 4.0, "yes"),
        (3.5, 4.0, "no"),
    ):
        import_verdicts(project.corpus.store, [listed(verdict=answer, start=start, end=end)], "AB")
        assert [(*v.span, v.accepted) for v in project.verdicts.all()] == [
            (start, end, answer == "yes")
        ]


def test_a_colleagues_renaming_changes_no_verdict_that_both_have(project, run, cli, tmp_path):
    judge(project, "HOUSE", 2.92, 3.6)
    theirs = shutil.copytree(project.corpus.path, tmp_path / "theirs")
    cli("dictionary", "rename", "HOUSE", "HOME", "--index", theirs)
    cli("verdicts", "export", "--output", path := tmp_path / "theirs.csv", "--index", theirs)
    assert import_verdicts(project.corpus.store, [path]) == 0 and "HOME" in path.read_text()


def test_a_list_is_placed_on_its_signs_after_a_trim(project, listed):
    path = listed("HOME")
    time.sleep(0.02)
    for _ in range(2):
        project.edit(project.video(), slice(20, None))
        project.corpus.add(project.video())
    import_verdicts(project.corpus.store, [path], "AB")
    (verdict,) = project.verdicts.all()
    assert verdict.gloss == "HOME" and verdict.placed
    assert (verdict.start + verdict.end) / 2 == pytest.approx(3.26 - 1.6, abs=0.15)


def test_a_list_of_hits_may_be_judged_after_the_trim_but_not_on_other_footage(project, poses, run):
    text = run("search", poses.dictionary / "SUN.pose", "--top", 3, "--format", "csv").stdout
    header, *rows = text.splitlines()
    project.edit(project.video(), slice(75, None))
    project.edit(project.video("story-b"), slice(None, None, -1))
    project.corpus.add(project.folder / "videos")
    (path := project.folder / "hits.csv").write_text(
        "\n".join([f"{header},verdict", *(f"{row},yes" for row in rows)])
    )
    assert (
        "2 of the verdicts are kept unplaced"
        in run("verdicts", "import", path, "--annotator", "AB", "--gloss", "SUN").stderr
    )
    assert [row[4] for row in project.said()] == [pytest.approx(6.96 - 3, abs=0.15)]


def test_two_imports_at_once_store_each_verdict_once(project):
    rows = "".join(f"G{n},story-a,{n / 10},{n / 10 + 0.05},no\n" for n in range(5, 80))
    (path := project.folder / "list.csv").write_text(f"gloss,video,start,end,verdict\n{rows}")
    with ThreadPoolExecutor(3) as pool:
        stores = [Corpus(project.corpus.path).store for _ in range(3)]
        new = pool.map(lambda store: import_verdicts(store, [path], "AB"), stores)
        assert sorted(new) == [0, 0, 75]
    assert len(project.verdicts.history()) == 75


# What is glossed in full


def test_accepted_hits_never_become_the_truth(project, run):
    signs = [Entry(s.start, s.end, s.gloss) for s in project.signs if s.video == "story-a.pose"]
    run("import", folder := elan(project, Gloss=signs[:3] + signs[-3:]).parent)

    def figures(*options):
        report = json.loads(run("evaluate", "--form-only", "--format", "json", *options).stdout)
        return report["all"], report["per_gloss"]

    before = figures()
    for sign in signs[3:6]:
        judge(project, "SUN", sign.start, sign.end)
    run(
        "verdicts",
        "export",
        "--add-to",
        folder,
        "--own-tiers",
        "--output",
        out := project.folder / "out",
    )
    run("import", "--forget", folder), run("import", out)
    assert figures() == figures("--annotations", out) == before and counts(project)["SUN"] == 5


def test_a_file_of_selected_signs_gives_no_rate_and_no_truth(project, run):
    run("import", path := elan(project, Gloss=[SUN, Entry(6.96, 7.6, "SUN")]), "--partial")
    (row,) = project.corpus.count().itertuples()
    assert (row.tokens, row.out_of) == (2, 0) and project.corpus.search("SUN", within="story-a")[
        0
    ].glossed == "SUN"
    assert "no glosses to train on" in run("train", code=1).stderr
    run("evaluate", code=1)
    assert "glossed in full" in run("evaluate", "--annotations", path, code=1).stderr
    run("import", path, "--complete")
    assert list(project.corpus.count().out_of) == [2]
