"""Names and work stay with their people when a better tracker splits and joins tracks."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.annotations.token_table import place_annotations
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Match
from signlookup.demo.performance import HEIGHT, WIDTH
from signlookup.dictionary.corpus_examples import add_imported
from signlookup.evaluation.reference import named_regions
from signlookup.formats.annotation import Annotation
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.formats.pose_writer import write_pose
from signlookup.placement.cameras import Cameras
from signlookup.realign import work
from signlookup.realign.annotations import unplaced_sets
from signlookup.verdict_files.export import verdicts_to_export, write_verdicts
from signlookup.verdict_files.imports import import_verdicts
from signlookup_index.folder import landmarks_path
from tests.indexing.scenes import BLURRED, CUT, SWAP, TURNS, Scene, tracks_in

pytestmark = pytest.mark.slow

ONE = "video,track,signer,age\ntalk,1,Ann,30\n"
TWO = ONE + "talk,2,Bo,70\n"
BY_TURNS = [("G12", "B"), ("G21", "A"), ("G3", "A"), ("G30", "B")]


def table(*starts, more="", cells=""):
    rows = "".join(f"talk,{start},{start + 0.6},G{start}{cells}\n" for start in starts)
    return f"video,start,end,gloss{more}\n{rows}"


def elan(scene, tiers, name="talk.eaf", **options):
    entries = {tier: [Entry(n, n + 0.6, f"G{n}") for n in own] for tier, own in tiers.items()}
    write_eaf(scene.folder / name, [(scene.video, 0)], entries, **options)
    return scene.folder / name


@pytest.mark.parametrize(
    ("shots", "rows", "people", "told"),
    [
        (
            TURNS,
            ONE,
            {"A": (1, "Ann"), "B": (2, None)},
            "now 1 and 2, of whom 1 is taken to be Ann",
        ),
        (["B-", *["A-"] * 3], ONE, {"A": (1, "Ann"), "B": (2, None)}, "held 2 people"),
        (TURNS, "video,signer\ntalk,Ann\n", {"A": (1, "Ann"), "B": (2, None)}, "track 1 is Ann"),
        (["AC", "BC"], TWO, {"A": (1, "Ann"), "C": (2, "Bo"), "B": (3, None)}, "now 1 and 3"),
        (SWAP, TWO, {"A": (3, "Ann"), "B": (4, "Bo")}, "of whom 4 is taken to be Bo"),
        (CUT, ONE + "talk,2,ann,30\n", {"A": (1, "Ann")}, "track 2 (ann) is now track 1"),
        (CUT, "video,track,signer\ntalk,2,Ann\n", {"A": (1, "Ann")}, "is now track 1"),
        (BLURRED, ONE, {"A": (1, "Ann"), "B": (2, None)}, "track 2 is new"),
        (BLURRED, TWO, {"B": (1, "Ann"), "A": (2, "Bo")}, "makes track 2 Bo, who was Ann"),
    ],
)
def test_the_old_table_names_the_same_people_in_every_run(scene, caplog, shots, rows, people, told):
    scene.index(shots, by_place=True, table=rows)
    caplog.clear()
    assert scene.index(table=rows).changed
    assert scene.people() == people and told in caplog.text
    assert "no track" not in caplog.text
    assert scene.again(rows).unchanged and scene.people() == people
    assert scene.index(table=rows).changed and scene.people() == people
    assert scene.index().changed and scene.people() == people


def test_fields_go_with_the_name_and_a_new_table_outweighs_an_old_row(scene, caplog):
    scene.index(SWAP, by_place=True, table=TWO)
    scene.index()
    assert [track.metadata for track in scene.corpus.store.tracks()] == [
        {"age": "30"},
        {"age": "70"},
    ]
    scene.again(ONE + "talk,3,Cy,50\n")
    assert scene.people()["A"] == (3, "Cy") and "row for track 1 is left out" in caplog.text


def test_somebody_who_takes_over_a_place_after_an_edit_gets_no_name(scene, caplog):
    scene.index(["A-", "B-"], table=TWO)
    scene.shots = ["A-", "B-", "C-"]
    later = [replace(t, first_frame=t.first_frame - 225) for t in tracks_in(scene.shots, False)[1:]]
    write_pose(scene.video, np.ones((450, 75, 3)), 2 * WIDTH, HEIGHT)
    scene.patch.setattr(tracking, "track", lambda *_, **__: later)
    scene.shots = ["B-", "C-"]
    scene.again()
    assert (
        scene.people() == {"B": (2, "Bo"), "C": (3, None)} and "no longer shows Ann" in caplog.text
    )


def test_tracks_that_the_user_has_named_differently_are_not_joined(scene):
    scene.index(CUT, by_place=True, table=TWO)
    scene.index(table=TWO)
    found = [(t.number, t.signer, t.first_frame, t.frames) for t in scene.corpus.store.tracks()]
    assert found == [(1, "Ann", 0, 225), (2, "Bo", 225, 225)]


def test_a_copy_and_a_repair_and_a_trim_keep_the_numbers(scene):
    scene.index(BLURRED, by_place=True, table=ONE)
    scene.index()
    store, people = scene.corpus.store, scene.people()
    landmarks_path(store.path, store.tracks()[0].key).unlink()
    assert scene.corpus.check().repaired and scene.people() == people
    scene.index(cut=25, table=ONE)
    assert scene.people() == people == {"A": (1, "Ann"), "B": (2, None)}
    scene.corpus.add(shutil.copy(scene.video, scene.folder / "copy.pose"))
    assert [(scene.who(t), t.number) for t in store.tracks("copy")] == [("A", 1), ("B", 2)]


CASES = [
    (TURNS, [(1, 3), (1, 8.3), (1, 9.1), (1, 21), (1, 30)], "AABAB"),
    (SWAP, [(1, 3), (2, 3), (1, 9.1), (1, 12), (2, 12)], "ABBBA"),
    (CUT, [(1, 3), (2, 12)], "AA"),
    (BLURRED, [(1, 3)], "A"),
]


@pytest.mark.parametrize(("shots", "judged", "whose"), CASES)
@pytest.mark.parametrize("traced", [True, False])
def test_verdicts_and_their_exports_stay_on_their_people(scene, shots, judged, whose, traced):
    scene.index(shots, by_place=True, table=ONE)
    for number, (track, start) in enumerate(judged):
        scene.judge(f"G{number}", track, start)
    store, files = scene.corpus.store, [scene.folder / "old.csv", scene.folder / "old.eaf"]
    for path in files:
        write_verdicts(store, verdicts_to_export(store), path.suffix[1:], path)
    with pytest.MonkeyPatch.context() as killed:
        if not traced:
            killed.setattr(work, "realign_work", lambda *_, **__: None)
            with closing(sqlite3.connect(store.path / "catalog.sqlite")) as catalog, catalog:
                catalog.execute("UPDATE verdicts SET fingerprints = '', track_key = NULL")
        scene.index()
    expected = [(f"G{number}", who) for number, who in enumerate(whose)]
    assert scene.verdicts() == expected
    assert all(
        (v.signer == "Ann") == (scene.who(v.track) == "A") for v in verdicts_to_export(store)
    )
    assert import_verdicts(store, files) == 0 and scene.verdicts() == expected

    (scene.folder / "other").mkdir()
    other = Scene(scene.folder / "other", scene.patch)
    other.video = scene.video
    other.index(shots)
    assert import_verdicts(other.corpus.store, files) == len(judged)
    assert other.verdicts() == expected


@pytest.mark.parametrize(("shots", "judged", "whose"), CASES)
def test_old_lists_and_tiers_that_give_only_numbers_are_read_as_they_were_meant(
    scene, shots, judged, whose
):
    scene.index(shots, by_place=True, table=ONE)
    scene.index()
    scene.index()
    rows = "".join(
        f"G{n},talk,{track},{'Ann' * (track == 1)},{start},{start + 0.6},yes\n"
        for n, (track, start) in enumerate(judged)
    )
    hits = scene.write("hits.csv", f"query,video,track,signer,start,end,verdict\n{rows}")
    store, expected = scene.corpus.store, [(f"G{n}", who) for n, who in enumerate(whose)]
    import_verdicts(store, [hits], "ab")
    assert scene.verdicts() == expected
    tiers = {f"accepted person {track} by cd": [] for track, _ in judged}
    for n, (track, start) in enumerate(judged):
        tiers[f"accepted person {track} by cd"].append(Entry(start, start + 0.6, f"G{n}"))
    write_eaf(scene.folder / "old.eaf", [(scene.video, 0)], tiers)
    import_verdicts(store, [scene.folder / "old.eaf"])
    assert scene.verdicts() == sorted(expected * 2)
    glosses = [Annotation("talk", s, s + 0.6, f"G{n}", track=t) for n, (t, s) in enumerate(judged)]
    assert (
        sorted((t.gloss, scene.who(t.track)) for t in place_annotations(store, glosses)) == expected
    )


def test_a_verdict_drawn_on_the_tier_of_a_shared_name_goes_to_whoever_is_there(scene):
    scene.index(TURNS, by_place=True, table=ONE)
    scene.index()
    path = elan(scene, {"accepted Ann by ab": (3, 12, 21, 30)})
    import_verdicts(scene.corpus.store, [path])
    assert scene.verdicts() == BY_TURNS


@pytest.mark.parametrize("cut", [0, 25])
@pytest.mark.parametrize("participant", [None, "Ann"])
def test_one_tier_is_divided_between_those_who_take_turns(scene, participant, cut):
    scene.index(TURNS, by_place=True, table=ONE)
    people = {"Gloss": participant} if participant else {}
    files = [
        elan(scene, {"Gloss": (3, 12, 21, 30)}, participants=people),
        scene.write("talk.srt", "1\n00:00:02,000 --> 00:00:35,000\nGood evening.\n"),
    ]
    scene.corpus.import_annotations(files)
    add_imported(scene.corpus.store)
    scene.index(cut=cut)
    for _ in range(2):
        assert scene.marks() == BY_TURNS and len(scene.marks("text")) == 1
        assert not unplaced_sets(scene.corpus.store)
        assert not scene.corpus.import_annotations(files).skipped
    store = scene.corpus.store
    by_key = store.snapshot().by_key
    assert (
        sorted((e.gloss, scene.who(by_key[e.track_key])) for e in store.examples.all()) == BY_TURNS
    )
    assert store.annotations.mentions("good", prefix=True)


@pytest.mark.parametrize(
    ("shots", "make", "expected"),
    [
        (SWAP, lambda s: s.write("g.csv", table(3, 12, more=",track", cells=",1")), "BA"),
        (SWAP, lambda s: elan(s, {"Gloss": (3, 12)}, participants={"Gloss": "Ann"}), "AA"),
        (CUT, lambda s: s.write("g.csv", table(3, 12)), "AA"),
        (BLURRED * 2, lambda s: s.write("g.csv", table(3, 12, more=",track", cells=",1")), "AA"),
    ],
)
def test_layers_lie_where_importing_them_again_would_put_them(scene, shots, make, expected):
    scene.index(shots, by_place=True, table=ONE)
    scene.corpus.import_annotations(path := make(scene))
    scene.index()
    assert scene.marks() == list(zip(("G12", "G3"), expected, strict=True))
    scene.corpus.import_annotations(path)
    assert scene.marks() == list(zip(("G12", "G3"), expected, strict=True))


def test_two_tiers_on_one_track_go_each_to_their_own(scene):
    scene.index(TURNS, by_place=True)
    scene.corpus.import_annotations(elan(scene, {"Gloss S1": (3, 21), "Gloss S2": (12, 30)}))
    assert len(scene.marks()) == 4
    scene.index()
    assert scene.marks() == BY_TURNS


def test_an_interpreters_tier_goes_on_for_her_relief_beside_the_hosts(scene):
    scene.index(["AC", "BC", "AC"], by_place=True, table=TWO)
    people = {"Gloss 1": "Ann", "Gloss 2": "Bo"}
    path = elan(scene, {"Gloss 1": (3, 12, 21), "Gloss 2": (4, 13)}, participants=people)
    scene.corpus.import_annotations(path)
    scene.index()
    expected = [("G12", "B"), ("G13", "C"), ("G21", "A"), ("G3", "A"), ("G4", "C")]
    assert scene.marks() == expected
    scene.corpus.import_annotations(path)
    assert scene.marks() == expected


def test_glosses_of_somebody_who_is_no_longer_found_wait_for_them(scene, caplog):
    scene.index(["A-", "B-", "A-"], by_place=True)
    scene.corpus.import_annotations(scene.write("g.csv", table(2, 3, 4, 12)))
    scene.patch.setattr(tracking, "track", lambda *_, **__: tracks_in(["A-", "--", "A-"], False))
    scene.version += 1
    scene.patch.setattr(tracking, "VERSION", scene.version)
    scene.again()
    assert len(scene.marks()) == 3 and len(unplaced_sets(scene.corpus.store)) == 1
    assert "kept unplaced" in caplog.text
    scene.index()
    assert scene.marks() == [("G12", "B"), ("G2", "A"), ("G3", "A"), ("G4", "A")]


def test_in_a_new_index_each_gloss_and_sentence_goes_to_whoever_is_there(scene):
    scene.index(TURNS)
    tiers = {"Gloss": (3, 12, 21, 30), "Translation": (3, 12, 21, 30)}
    scene.corpus.import_annotations(elan(scene, tiers, participants=dict.fromkeys(tiers, "Int")))
    assert scene.marks() == scene.marks("text") == BY_TURNS


def test_a_tier_does_not_go_to_somebody_who_has_another_name(scene):
    scene.index(TURNS, table=TWO)
    scene.corpus.import_annotations(elan(scene, {"Gloss": (3, 12)}, participants={"Gloss": "Ann"}))
    assert scene.marks() == [("G12", "A"), ("G3", "A")]


def test_a_region_is_scored_once_for_people_who_take_turns(scene):
    scene.index(TURNS)
    store = scene.corpus.store
    tokens = place_annotations(store, [Annotation("talk", n, n + 0.6, "G") for n in (3, 12)])
    regions = named_regions(Cameras(store), [Annotation("talk", 1, 30, "done")], tokens)
    assert list(regions.values()) == [[(1, 9), (18, 27)], [(9, 18), (27, 30)]]


def test_a_hit_shows_the_person_where_they_are_then(scene):
    scene.index(CUT)
    (track,) = Corpus(scene.corpus.path).store.tracks()
    early, late = (Match(track, start, start + 1, "G", 1).to_hit(1).box for start in (3, 12))
    assert track.box[0] == pytest.approx(early[0], abs=0.02) and early[2] < 0.5 < late[0]


def test_a_verdict_takes_the_name_that_its_person_is_given(scene):
    scene.index(TURNS, by_place=True, table=ONE)
    scene.judge("G", 1, 12)
    scene.index(table=TWO)
    assert [verdict.signer for verdict in Verdicts(scene.corpus.store).all()] == ["Bo"]
