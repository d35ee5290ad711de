"""Every command runs on the model corpus in every state, and its results are held to the truth.

The truth is in `corpus.py`, and the states are in `states.py`. A test that takes `state` runs once
in each state, in a fresh copy of the project that it may change. A command needs at least one such
test, named `test_COMMAND_...`.
"""

import csv
import inspect
import json
import shutil
from collections import Counter
from pathlib import Path

import av
import numpy as np
import pytest
from safetensors import safe_open

from signlookup_cli.reference import help_texts
from tests.model_corpus import test_publish as publishing
from tests.model_corpus.corpus import (
    CAMERAS,
    DISPUTED,
    FPS,
    GLOSSED,
    SIGNBANK,
    SIGNERS,
    SIGNS,
    TURNS,
    Verdict,
    clip_of,
    hands_of,
    in_video,
    sign_in,
)
from tests.model_corpus.page import open_page
from tests.model_corpus.results import (
    added_annotations,
    annotations_in,
    sign_at,
    sign_of,
    signs_of,
    signs_under,
    verdict_of,
)
from tests.model_corpus.states import STATES

RECORDINGS = sorted({camera.recording for camera in CAMERAS.values()})
ENTRIES = [gloss for gloss, entry in SIGNBANK.items() if entry.has_clip]
# The signs that can be found by gloss, through an entry or through imported tokens.
KNOWN = sorted(sign for sign in SIGNS if sign.gloss in SIGNBANK)
FOUND = "--min-score 0.25"


def in_states(where):
    """Run a test only in the states `where` a condition holds."""
    names = [name for name, state in STATES.items() if where(state)]
    return pytest.mark.parametrize("state", names, indirect=True)


def imported(state):
    return state.imported


def judged(state):
    return bool(state.verdicts)


def having(gloss, signs=SIGNS):
    """Return the signs with this gloss, in order of time."""
    return sorted(sign for sign in signs if sign.gloss == gloss)


def span_query(sign, video):
    start, end = in_video(sign, video)
    return f"{video}@{start}-{end}"


A_HOUSE = span_query(sign_in("b2", "HOUSE"), "dialogue-cam2.mp4")


def counts(run):
    return {row["gloss"]: int(row["tokens"]) for row in run.rows("count")}


def entries(run):
    rows = run.rows("dictionary list")
    return {row["gloss"]: (int(row["examples"]), row["signbank_id"]) for row in rows}


def entries_in(state):
    """Return what `entries` must give in a state."""
    return {gloss: (1, SIGNBANK[gloss].id) for gloss in ENTRIES if state.imported}


def verdicts(run):
    return Counter(map(verdict_of, run.rows("verdicts export")))


def tallies_in(state):
    """Return how many signs are accepted and rejected as each gloss, less the disputed one."""
    answers = {(v.gloss, v.sign, v.accepted) for v in state.verdicts if v.sign != DISPUTED}
    tally = Counter((gloss, accepted) for gloss, _, accepted in answers)
    return {gloss: (tally[gloss, True], tally[gloss, False]) for gloss, _ in tally}


def test_every_command_has_a_test():
    tests = [
        name
        for name, test in (globals() | vars(publishing)).items()
        if name.startswith("test_") and "state" in inspect.signature(test).parameters
    ]
    commands = {line.removeprefix("signlookup ") for line in help_texts()}
    prefixes = {c: f"test_{c.replace(' ', '_').replace('-', '_')}_" for c in commands}
    untested = {c for c, start in prefixes.items() if not any(t.startswith(start) for t in tests)}
    assert untested == {"demo"}  # It draws a corpus of its own.


# Looking after the index


def test_index_again_changes_nothing(state, run):
    before = run.json("info")
    assert f"{len(CAMERAS)} unchanged" in run("index videos --metadata signers.csv").stderr
    assert run.json("info") | {"bytes": 0} == before | {"bytes": 0}


def test_index_follows_videos_that_move(state, run):
    shutil.move("videos", "footage")
    run("index footage")
    info = run.json("info")
    assert [Path(v["path"]) for v in info["videos"]] == [
        Path.cwd() / "footage" / n for n in CAMERAS
    ]
    assert info["unplaced"] == []
    if state.tokens:
        assert signs_of(run.rows("concordance '*'"), exact=True) == state.tokens


def test_info_lists_cameras_signers_and_imports(state, run):
    info = run.json("info")
    videos = {Path(video["path"]).name: video for video in info["videos"]}
    assert videos.keys() == CAMERAS.keys()
    for name, camera in CAMERAS.items():
        video = videos[name]
        assert (video["recording"], video["offset"]) == (camera.recording, camera.offset)
        tracks = [(t["track"], t["signer"], t["metadata"]) for t in video["tracks"]]
        assert tracks == [(n, who, SIGNERS[who]) for n, who in enumerate(camera.signers, 1)]
    files = {Path(file).relative_to(Path.cwd()).as_posix() for file in info["imported"]["files"]}
    assert files == (
        {f"{state.elan}/dialogue.eaf", "subtitles/story.srt"} if state.imported else set()
    )
    assert info["imported"]["tokens"] == len(state.glossed) + len(state.written)
    assert info["unplaced"] == []
    table = run("info").stdout
    assert all(name in table for name in [*CAMERAS, *SIGNERS])


def test_check_finds_the_index_sound(state, run):
    result = run("check")
    assert (result.stdout + result.stderr).strip() == "the index is sound"


@pytest.mark.parametrize("camera", ["dialogue-cam1.mp4", "dialogue-cam2.mp4"])
def test_remove_of_one_camera_leaves_all_work_on_the_other(state, run, camera):
    run(f"remove {camera}")
    info = run.json("info")
    assert {Path(video["path"]).name for video in info["videos"]} == CAMERAS.keys() - {camera}
    assert info["unplaced"] == []
    if state.tokens:
        rows = run.rows("concordance '*'")
        assert signs_of(rows, exact=True) == state.tokens
        assert all(TURNS[sign_of(row).turn].text in row["text"] for row in rows)
    if state.verdicts:
        kept = Counter((v.annotator, v.sign, v.accepted) for v in verdicts(run).elements())
        assert kept == Counter((v.annotator, v.sign, v.accepted) for v in state.verdicts)


def test_remove_with_erase_leaves_nothing_of_a_recording(state, run):
    assert "a published site keeps its clips" in run("remove --erase 'dialogue-*'").stderr
    info = run.json("info")
    assert [Path(video["path"]).name for video in info["videos"]] == ["story.mp4"]
    assert info["unplaced"] == [] and run("check").code == 0
    held = b"".join(
        path.read_bytes() for path in Path("signlookup-index").rglob("*") if path.is_file()
    )
    assert not any(word in held for word in (b"dialogue", b"S001", TURNS["a1"].text.encode()))
    if left := [sign for sign in state.tokens if sign.recording == "story"]:
        assert signs_of(run.rows("concordance '*'"), exact=True) == left


def test_export_writes_each_signer_on_the_timeline_of_their_video(state, run):
    run("export --landmarks --output landmarks")
    rows = list(csv.DictReader(Path("landmarks/tracks.csv").read_text("utf-8").splitlines()))
    tracks = [(Path(row["video"]).name, row["signer"]) for row in rows]
    assert tracks == [(name, who) for name, camera in CAMERAS.items() for who in camera.signers]
    for row, (video, signer) in zip(rows, tracks, strict=True):
        points = np.load(Path("landmarks", row["file"]))
        # The higher wrist is above the shoulders in SUN, and below them in RIVER.
        above = points[:, [15, 16], 1].min(axis=1) < points[:, [11, 12], 1].mean(axis=1)
        for sign in SIGNS:
            if sign.signer == signer and sign.gloss in ("SUN", "RIVER"):
                middle = round(np.mean(in_video(sign, video)) * FPS)
                assert above[middle] == (sign.gloss == "SUN"), (video, sign)


# Importing


def test_import_gives_each_sign_once_however_often_it_is_run(state, run):
    said = run(f"import {state.elan} subtitles").stderr
    assert f"imported {len(GLOSSED) + len(state.written)} glosses, {len(TURNS)} pieces" in said
    rows = run.rows("concordance '*'")
    assert signs_of(rows, exact=True) == sorted([*GLOSSED, *state.accepted])


@in_states(imported)
def test_import_with_no_path_follows_a_correction_in_a_copy_of_the_project(
    state, run, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(Path.cwd(), tmp_path / "copy"))
    assert run("import").stderr == "the index is up to date with your files\n"
    elan = Path(state.elan, "dialogue.eaf")
    elan.write_text(elan.read_text("utf-8").replace(">RIVER<", ">STREAM<"), "utf-8")
    Path("subtitles/story.srt").unlink()
    assert "changed or missing since the last import" in run("count").stderr
    rivers = len(having("RIVER", GLOSSED))
    said = run("import").stderr
    assert f"{rivers} added and {rivers} removed" in said and "story.srt: has been deleted" in said
    assert counts(run) == Counter(s.gloss.replace("RIVER", "STREAM") for s in state.tokens)


@in_states(imported)
def test_import_forgets_glosses_and_keeps_verdicts(state, run):
    run(f"import --forget {state.elan}")
    if state.accepted:
        assert signs_of(run.rows("concordance '*'"), exact=True) == sorted(state.accepted)
    else:
        assert "no tokens yet" in run.error("concordance '*'")


# Searching


def test_search_for_a_clip_gives_one_hit_for_both_cameras(state, run):
    rows = run.rows(f"search {clip_of('MOON')} {FOUND}")
    assert signs_of(rows) == having("MOON")


def test_search_for_a_span_of_the_second_camera(state, run):
    rows = run.rows(f"search {A_HOUSE} --top {len(having('HOUSE'))}")
    assert signs_of(rows) == having("HOUSE")


def test_search_for_each_gloss(state, run):
    if not state.imported:
        assert "'HOUSE' is not in the dictionary" in run.error("search HOUSE")
        return
    rows = run.rows(f"search {' '.join(SIGNBANK)} {FOUND}")
    assert signs_of(rows) == KNOWN
    assert all(row["query"] == sign_of(row).gloss for row in rows)


@in_states(imported)
def test_search_shows_the_gloss_and_the_signers_own_text(state, run):
    rows = run.rows(f"search HOUSE --form-only {FOUND}")
    assert signs_of(rows) == having("HOUSE")
    for row in rows:
        sign = sign_of(row)
        assert row["text"] == TURNS[sign.turn].text
        assert row["glossed"] == ("HOUSE" if sign in [*GLOSSED, *state.written] else "")


@in_states(imported)
def test_search_leaves_out_what_is_glossed_on_either_camera(state, run):
    rows = run.rows(f"search HOUSE --form-only --unglossed {FOUND}")
    assert signs_of(rows) == having("HOUSE", set(SIGNS) - {*GLOSSED, *state.written})


def test_search_in_one_camera_and_by_metadata(state, run):
    rows = run.rows(f"search {A_HOUSE} {FOUND} --in dialogue-cam2.mp4 --where 'age>50'")
    assert {Path(row["video"]).name for row in rows} == {"dialogue-cam2.mp4"}
    assert signs_of(rows) == [sign for sign in having("HOUSE") if sign.signer == "S002"]


def test_search_for_a_word_alone(state, run):
    if not state.imported:
        assert "a word alone needs text" in run.error("search --word moon")
        return
    rows = run.rows("search --word moon --top 2")
    assert [sign_of(row).gloss for row in rows] == ["MOON", "MOON"]
    assert len(set(signs_of(rows))) == 2


@in_states(imported)
def test_search_adds_hits_to_copies_of_the_elan_files(state, run):
    run(f"search HOUSE --form-only {FOUND} --add-to {state.elan} --output hits")
    found = []
    for name in RECORDINGS:
        added = added_annotations(f"hits/{name}.eaf", f"{state.elan}/{name}.eaf")
        found += signs_under(name, added)
    assert found == having("HOUSE")


@in_states(imported)
def test_search_writes_signbank_ids(state, run):
    run(f"search HOUSE --form-only {FOUND} --format eaf --output hits")
    added = added_annotations("hits/dialogue.eaf")
    assert {annotation.signbank_id for annotation in added} == {SIGNBANK["HOUSE"].id}


def test_link_finds_every_known_sign_once(state, run):
    if not state.imported:
        assert "the dictionary is empty" in run.error("link")
        return
    rows = run.rows("link")
    assert signs_of(rows) == KNOWN
    assert all(row["query"] == sign_of(row).gloss for row in rows)
    assert signs_of(run.rows("link --where region=south")) == [
        sign for sign in KNOWN if SIGNERS[sign.signer]["region"] == "south"
    ]


@in_states(imported)
def test_link_keeps_accepted_hits_as_they_are(state, run):
    certain = [row for row in run.rows("link") if float(row["score"]) == 1]
    assert signs_of(certain, exact=True) == sorted(state.accepted)
    assert run("link").stderr.startswith("0 entries searched")


@in_states(imported)
def test_link_adds_links_with_signbank_ids_to_copies_of_the_elan_files(state, run):
    run(f"link --form-only --add-to {state.elan} --output links")
    found = []
    for name in RECORDINGS:
        added = added_annotations(f"links/{name}.eaf", f"{state.elan}/{name}.eaf")
        found += signs_under(name, added)
        assert [a.signbank_id for a in added] == [SIGNBANK[a.value].id for a in added]
    assert found == KNOWN


def test_annotate_marks_each_sign_in_seconds_of_its_video(state, run):
    run("annotate videos --output drafts")
    for name, camera in CAMERAS.items():
        draft = annotations_in(f"drafts/{Path(name).stem}.eaf")
        segments = [annotation for annotation in draft if annotation.value == "sign"]
        under = []
        for sign in (sign for sign in SIGNS if sign.recording == camera.recording):
            middle = np.mean(in_video(sign, name))
            own = [a for a in segments if a.signer == sign.signer and a.start <= middle < a.end]
            assert len(own) == 1, (name, sign)
            under += own
        assert len(set(under)) == len(under), "two signs are in one segment"
        assert any(a.tier.startswith("gloss") for a in draft) == state.imported


@in_states(imported)
def test_annotate_suggests_glosses_in_copies_of_the_elan_files(state, run):
    run(f"annotate videos/dialogue-cam2.mp4 --add-to {state.elan} --output drafts")
    added = added_annotations("drafts/dialogue.eaf", f"{state.elan}/dialogue.eaf")
    glosses = [a for a in added if a.tier.startswith("signlookup gloss")]
    # The tracker's rounding decides whether the fall after a last sign is a segment of its own.
    ends = {(a.signer, a.value, a.end) for a in glosses}
    signs = [a for a in glosses if (a.signer, a.value, a.start) not in ends]
    assert len(glosses) - len(signs) <= 1
    assert signs_under("dialogue", signs) == [s for s in KNOWN if s.recording == "dialogue"]
    assert [a.signbank_id for a in glosses] == [SIGNBANK[a.value].id for a in glosses]


# Counting and auditing


def test_concordance_lists_each_token_among_its_signers_own(state, run):
    if not state.tokens:
        assert "no tokens yet" in run.error("concordance HOUSE")
        return
    rows = run.rows("concordance '*' --neighbours 1")
    assert signs_of(rows, exact=True) == state.tokens
    for row in rows:
        sign = sign_of(row)
        own = [token for token in state.tokens if token.signer == sign.signer]
        glosses, place = ["", *(token.gloss for token in own), ""], own.index(sign)
        assert [row["before"], row["gloss"], row["after"]] == glosses[place : place + 3]
        assert row["source"] == ("imported" if sign in [*GLOSSED, *state.written] else "accepted")
        assert row["text"] == TURNS[sign.turn].text


def test_count_takes_rates_from_the_glossed_part_alone(state, run):
    if not state.tokens:
        assert "no tokens yet" in run.error("count")
        return
    assert counts(run) == Counter(sign.gloss for sign in state.tokens)
    rows = {(row["gloss"], row["region"]): row for row in run.rows("count --by region")}
    assert rows.keys() == {
        (s.gloss, who["region"]) for s in state.tokens for who in SIGNERS.values()
    }
    for (gloss, region), row in rows.items():
        there = [sign for sign in state.tokens if SIGNERS[sign.signer]["region"] == region]
        tokens, glossed = having(gloss, there), [sign for sign in there if sign in GLOSSED]
        assert int(row["tokens"]) == len(tokens)
        assert int(row["signers"]) == len({sign.signer for sign in tokens})
        rate = 1000 * len(having(gloss, glossed)) / len(glossed)
        assert float(row["per_1000"]) == pytest.approx(rate, abs=0.001)


def test_discover_groups_the_signs_that_have_no_gloss(state, run):
    rows = run.rows("discover")
    groups = [signs_of(r for r in rows if r["group"] == n) for n in {r["group"] for r in rows}]
    unknown = {sign.gloss for sign in SIGNS} - {sign.gloss for sign in state.glossed}
    assert sorted(groups) == sorted(having(gloss) for gloss in unknown)


def test_audit_finds_only_the_gloss_that_has_no_entry_and_the_dispute(state, run):
    findings = [(row["kind"], row["gloss"], int(row["tokens"])) for row in run.rows("audit")]
    missing = ("missing", "RIVER", len(having("RIVER", GLOSSED)))
    conflicts = [("conflict", DISPUTED.gloss, len(having(DISPUTED.gloss, state.tokens)))]
    assert findings == ([missing] if state.imported else []) + (conflicts if state.verdicts else [])


# Evaluating and training


def tokens_scored(report):
    """Return how many tokens each gloss has in an evaluation, with the one that is its query."""
    return {gloss: own["all"]["occurrences"] + 1 for gloss, own in report["per_gloss"].items()}


def test_evaluate_scores_the_imported_glosses(state, run):
    if not state.imported:
        assert "give --annotations" in run.error("evaluate")
        return
    report = run.json("evaluate")
    assert tokens_scored(report) == Counter(sign.gloss for sign in GLOSSED)
    assert report["all"]["mAP"] == 1


def test_evaluate_scores_given_files_and_the_verdicts(state, run):
    report = run.json("evaluate --annotations elan")
    assert tokens_scored(report) == Counter(sign.gloss for sign in GLOSSED)
    assert report["all"]["mAP"] == 1
    tallies = (report.get("verdicts") or {}).get("per_gloss", {})
    assert {g: (t["accepted"], t["rejected"]) for g, t in tallies.items()} == tallies_in(state)


TRAIN = "train --extractor-steps 1 --transformer-steps 1 --output mine.safetensors"


def signs_trained_on():
    """Return how many signs the model that `TRAIN` wrote has learned from or held out."""
    with safe_open("mine.safetensors", "numpy") as file:
        data = json.loads(file.metadata()["signlookup"])["provenance"]["data"]
    return data["signs"] + data["held_out"]


def test_train_learns_from_the_imported_glosses(state, run):
    if not state.imported:
        assert "no glosses to train on" in run.error(TRAIN)
        return
    report = run.json(TRAIN)
    assert signs_trained_on() == len(GLOSSED)
    assert report["current"]["all"]["mAP"] == 1


@in_states(judged)
def test_train_with_verdicts_prints_both_models_figures(state, run):
    table = run(f"{TRAIN} --verdicts").stdout
    assert ["mAP", "1.000", "1.000"] in [line.split() for line in table.splitlines()]


def test_train_on_given_files_makes_a_model_for_the_index(state, run):
    run(f"{TRAIN} --annotations elan")
    assert signs_trained_on() == len(GLOSSED)
    run("index --weights mine.safetensors")
    assert run.json("info")["own_weights"]
    rows = run.rows(f"search {A_HOUSE} --top {len(having('HOUSE'))}")
    assert signs_of(rows) == having("HOUSE")


# The dictionary


def test_dictionary_add_makes_a_new_sign_searchable(state, run):
    run("dictionary add clips")
    assert entries(run) == entries_in(state) | {"MOON": (1, "")}
    assert signs_of(run.rows(f"search MOON --form-only {FOUND}")) == having("MOON")


@in_states(imported)
def test_dictionary_add_knows_signbanks_clips_by_either_list(state, run):
    for listing in ("model.ecv", "dictionary-export.csv"):
        assert "0 examples added" in run(f"dictionary add signbank/{listing}").stderr
        assert entries(run) == entries_in(state)
    rows = run.rows("dictionary list --where 'location=neutral space'")
    assert [row["gloss"] for row in rows] == [
        gloss for gloss in ENTRIES if SIGNBANK[gloss].location == "Neutral space"
    ]


def test_dictionary_list_gives_signbank_ids(state, run):
    assert entries(run) == entries_in(state)


def test_dictionary_import_adds_tokens_to_their_entries(state, run):
    if not state.imported:
        assert "holds no glosses" in run.error("dictionary import")
        return
    run("dictionary import --per-gloss 2")
    assert entries(run) == {gloss: (2 + e.has_clip, e.id) for gloss, e in SIGNBANK.items()}
    assert {row["kind"] for row in run.rows("audit")} <= {"conflict"}


def test_dictionary_lookup_names_a_span(state, run):
    if not state.imported:
        assert "the dictionary is empty" in run.error("dictionary lookup story.mp4@0.4-1.1")
        return
    for video, turn, gloss in [("story.mp4", "c2", "RIVER"), ("dialogue-cam2.mp4", "a3", "RAIN")]:
        rows = run.rows(f"dictionary lookup {span_query(sign_in(turn, gloss), video)}")
        assert [row["gloss"] for row in rows if float(row["score"]) >= 0.25] == [gloss]


def test_dictionary_rename_takes_tokens_and_verdicts_along(state, run):
    if not state.imported:
        assert "'HOUSE' is not in the dictionary" in run.error("dictionary rename HOUSE HOME")
        return
    run("dictionary rename HOUSE HOME")

    def renamed(gloss):
        return "HOME" if gloss == "HOUSE" else gloss

    assert entries(run) == {renamed(gloss): entry for gloss, entry in entries_in(state).items()}
    assert counts(run) == Counter(renamed(sign.gloss) for sign in state.tokens)
    assert {row["gloss"] for row in run.rows("verdicts list")} == set(
        map(renamed, tallies_in(state))
    )


def test_dictionary_remove_leaves_tokens_and_verdicts(state, run):
    if not state.imported:
        assert "'HOUSE' is not in the dictionary" in run.error("dictionary remove HOUSE")
        return
    run("dictionary remove HOUSE")
    assert entries(run).keys() == set(ENTRIES) - {"HOUSE"}
    assert counts(run) == Counter(sign.gloss for sign in state.tokens)


# Verdicts


def test_verdicts_list_counts_a_sign_once_and_leaves_out_the_dispute(state, run):
    rows = run.rows("verdicts list")
    assert {r["gloss"]: (int(r["accepted"]), int(r["rejected"])) for r in rows} == tallies_in(state)


def test_verdicts_export_gives_every_verdict(state, run):
    if not state.verdicts:
        assert "no such verdicts yet" in run.error("verdicts export")
        return
    assert verdicts(run) == Counter(state.verdicts)


@in_states(judged)
def test_verdicts_export_to_elan_has_a_tier_for_each_answer(state, run):
    run("verdicts export --format eaf --output checked")
    written = [
        (a.tier, sign_at(name, a.signer, a.start, a.end), a.value)
        for name in RECORDINGS
        for a in added_annotations(f"checked/{name}.eaf")
    ]
    answer = {True: "accepted", False: "rejected"}
    assert sorted(written) == sorted(
        (f"{answer[v.accepted]} {v.sign.signer} by {v.annotator}", v.sign, v.gloss)
        for v in state.verdicts
    )
    assert run("verdicts import checked").stderr.startswith("0 verdicts new or changed")


@in_states(judged)
def test_verdicts_export_puts_accepted_signs_once_on_the_tiers_of_their_hands(state, run):
    run(f"verdicts export --accepted --add-to {state.elan} --own-tiers --output again")
    added = added_annotations("again/dialogue.eaf", "elan/dialogue.eaf")
    assert sorted(a for a in added if "IDgloss" in a.tier) == sorted(
        (f"{hand}-IDgloss {s.signer}", s.signer, s.start, s.end, s.gloss, SIGNBANK[s.gloss].id)
        for s in state.accepted
        if s.recording == "dialogue"
        for hand in hands_of(s)
    )


def test_verdicts_import_takes_a_judged_list_of_hits(state, run):
    sign = sign_in("a3", "MOON")
    rows = run.rows(
        f"search {span_query(sign, 'dialogue-cam1.mp4')} --top 2 --in dialogue-cam2.mp4"
    )
    (row,) = (row for row in rows if sign_of(row) == sign)
    start, end = in_video(sign, "dialogue-cam2.mp4")
    with Path("judged.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [*row, "verdict"])
        writer.writeheader()
        writer.writerow(row | {"start": start, "end": end, "verdict": "yes"})
    run("verdicts import judged.csv --annotator CD --gloss MOON")
    new = Verdict("CD", "dialogue-cam2.mp4", sign, "MOON", True)
    assert verdicts(run) == Counter([*state.verdicts, new])
    assert counts(run) == Counter(token.gloss for token in [*state.tokens, sign])


# The page


def test_serve_lists_hits_with_ones_own_verdicts_and_stores_a_new_one(state, run, tmp_path):
    with open_page() as page:
        people = [(person["video"], person["signer"]) for person in page.people.values()]
        assert sorted(people) == [(n, who) for n, c in CAMERAS.items() for who in sorted(c.signers)]
        assert sorted(page.overview["glosses"]) == (sorted(SIGNBANK) if state.imported else [])

        worklist = {row["gloss"]: row for row in page.post("worklist")}
        tokens = Counter(sign.gloss for sign in state.tokens)
        assert {gloss: row["tokens"] for gloss, row in worklist.items()} == tokens
        assert all(row["linked"] == state.linked for row in worklist.values())

        start, end = in_video(sign_in("b1", "HOUSE"), "dialogue-cam2.mp4")
        span = {"person": page.person("dialogue-cam2.mp4", "S002"), "start": start, "end": end}
        (tmp_path / "clip.mp4").write_bytes(page.get("clip", **span).content)
        with av.open(tmp_path / "clip.mp4") as clip:
            assert len(list(clip.decode(video=0))) == round((end - start) * FPS)

        hits = page.hits(page.post("spans", **span), "HOUSE", "CD", top=len(having("HOUSE")))
        assert signs_of(hits) == having("HOUSE")
        own = {
            v.sign: v.accepted for v in state.verdicts if (v.annotator, v.gloss) == ("CD", "HOUSE")
        }
        assert [hit["accepted"] for hit in hits] == [own.get(sign_of(hit)) for hit in hits]

        (hit,) = (hit for hit in hits if sign_of(hit) == sign_in("c1", "HOUSE"))
        page.judge(hit, "CD", "HOUSE", True)
    rows = run.rows("verdicts export --annotator CD")
    assert signs_of(rows) == sorted(
        [sign_of(hit), *(v.sign for v in state.verdicts if v.annotator == "CD")]
    )
    assert counts(run) == Counter(sign.gloss for sign in {*state.tokens, sign_of(hit)})


@in_states(imported)
def test_serve_searches_by_gloss_and_proposes_what_nobody_has_judged(state):
    with open_page() as page:
        query = page.post("glosses", gloss="HOUSE")
        hits = page.hits(query, "HOUSE", "AB", top=len(having("HOUSE")))
        proposals = page.hits(query, "HOUSE", "AB", source="proposals", unglossed=True)
    assert signs_of(hits) == having("HOUSE")
    unchecked = set(SIGNS) - {*GLOSSED, *(verdict.sign for verdict in state.verdicts)}
    assert signs_of(proposals) == (having("HOUSE", unchecked) if state.linked else [])
