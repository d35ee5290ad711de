"""The index mirrors the user's files. The drawn story-a is glossed, in seconds:

0.44 SUN  1.2 RIVER  2.08 BIRD  2.92 HOUSE  4.44 RAIN  5.36 MOON  6.16 BIRD  6.96 SUN  7.72 RIVER
"""

import json
import shutil

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable, place_annotations
from signlookup.demo.footage import save_pose
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.signbank import senses
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.training.dataset import imported_tokens, token_annotation
from tests.indexing.test_postgresql import database, server  # noqa: F401

pytestmark = pytest.mark.slow

CUES = "1\n00:00:00,000 --> 00:00:03,000\nThe sun rose.\n\n2\n00:00:08,000 --> 00:00:30,000\nFin.\n"
SENTENCE = [Entry(0.4, 3.5, "Birds by the river")]


def marks(corpus, kind="glosses"):
    layers = (
        layer for layer, _ in ImportedAnnotations(corpus.store).sets.values() if layer.kind == kind
    )
    return [mark for layer in layers for mark in corpus.store.annotations.of_set(layer)]


def held(project, kind="glosses"):
    return sorted(
        (round(m.start, 2), round(m.end, 2), m.value) for m in marks(project.corpus, kind)
    )


def story(project, shift=0.0):
    signs = (s for s in project.signs if s.video == "story-a.pose" and s.start + shift >= 0)
    return [(round(s.start + shift, 2), round(s.end + shift, 2), s.gloss) for s in signs]


def write(project, name, text):
    (project.folder / name).write_text(text, encoding="utf-8")
    return project.folder / name


def elan(project, tiers=None, name="a.eaf", shift=0.0, **options):
    tiers = tiers or {"Gloss": [Entry(*sign) for sign in story(project, shift)]}
    write_eaf(project.folder / name, [(project.video(), 0)], tiers, overwrite=True, **options)
    return project.folder / name


def test_a_table_is_glosses_and_subtitles_are_text(project, poses, run):
    said = run("import", poses.annotations, write(project, "story-a.srt", CUES)).stderr
    assert "annotations.csv: 18 glosses" in said and "story-a.srt: 2 pieces of text" in said
    assert held(project, "text") == [(0, 3, "The sun rose."), (8, 30, "Fin.")]
    first, _, text = project.corpus.store.annotations.sets()
    assert first.covered == [(0.44, 8.36)] and len(first.anchors) == 7
    assert text.everyone and text.lag == pytest.approx(1, abs=0.5)
    assert [m[2:4] for m in project.corpus.store.annotations.mentions("ros", prefix=True)] == [
        (0, 3)
    ]

    summary = json.loads(run("info", "--format", "json").stdout)
    video, imported = summary["videos"][0], summary["imported"]
    assert (imported["tokens"], imported["glosses"], imported["glossed_seconds"]) == (18, 6, 16.28)
    assert video["text_seconds"] == pytest.approx(3 + video["seconds"] - 8)
    assert "18 tokens of 6 glosses" in run("info").stdout

    run("import", project.folder / "story-a.srt", "--as", "glosses")
    assert held(project, "text") == [] and (0, 3, "The sun rose.") in held(project)


@pytest.mark.parametrize(
    ("table", "options", "glosses", "text"),
    [
        ("start;end;Translation\n0;8;Hello there", [], [], [(0, 8, "Hello there")]),
        ("start,end,text\n1,2,SUN", ["--as", "glosses"], [(1, 2, "SUN")], []),
        ("start,end,gloss\n1,2,Hi", ["--as", "text"], [], [(1, 2, "Hi")]),
        (
            "start,end,gloss,text\n1,2,A,Hi\n2,3,B,Hi",
            [],
            [(1, 2, "A"), (2, 3, "B")],
            [(1, 3, "Hi")],
        ),
        ("Translation\t\t0.5\t2.5\tHi", [], [], [(0.5, 2.5, "Hi")]),
        ("start,end,RH-gloss,text\n1.5,2.5,A,Hi", [], [(1.5, 2.5, "A")], [(1.5, 2.5, "Hi")]),
        ("start,end,gloss\n1.001,1.011,A", [], [(1, 1.04, "A")], []),
    ],
)
def test_tables(project, run, table, options, glosses, text):
    run("import", write(project, "story-a.csv", table), *options)
    assert (held(project), held(project, "text")) == (glosses, text)


@pytest.mark.parametrize(
    ("names", "options", "glosses", "text"),
    [
        (["Gloss", "Deutsche_Übersetzung", "Comments"], [], ["Gloss"], ["Deutsche_Übersetzung"]),
        (["Traducción", "Comments", "Topic"], [], [], ["Traducción"]),
        (["default", "signlookup glosses", "accepted A by b"], [], ["default"], []),
        (["Gloss", "Gloss translation", "ft"], ["--as", "text"], [], ["ft"]),
        (["Gloss", "ft"], ["--as", "glosses"], ["Gloss"], []),
        (["ID", "English", "ft"], ["--tier", "id", "--text-tier", "Eng*"], ["ID"], ["English"]),
        (["ID", "signlookup links"], ["--tier", "*"], ["ID"], []),
    ],
)
def test_tiers(project, run, names, options, glosses, text):
    run("import", elan(project, {name: [Entry(1, 2, name)] for name in names}), *options)
    assert [mark.tier for mark in marks(project.corpus)] == glosses
    assert [mark.tier for mark in marks(project.corpus, "text")] == text
    assert {layer.lag for layer in project.corpus.store.annotations.sets()} == {0}


def test_a_tier_may_be_missing_from_some_files_but_not_from_all(project, run):
    files = elan(project, {"ft": SENTENCE}), elan(project, {"ID": [Entry(1, 2, "A")]}, "b.eaf")
    run("import", *files, "--tier", "ID")
    assert "no tier 'IB'" in run("import", *files, "--tier", "IB", code=1).stderr
    assert (len(held(project)), len(held(project, "text"))) == (1, 1)


def test_hands_and_placeholders(project, run):
    right = [Entry(0.4, 1, "SUN"), Entry(1.2, 1.8, "RIVER"), Entry(5, 6, "??x")]
    left = [Entry(0.5, 1.1, "SUN"), Entry(2, 2.5, "BIRD")]
    run("import", elan(project, {"RH-IDgloss": right, "LH-IDgloss": left}), "--skip", "[?]*")
    assert [(m.gloss and m.gloss.lower(), m.hand, m.tier[:2]) for m in marks(project.corpus)] == [
        ("sun", "both", "RH"), ("river", "right", "RH"), ("bird", "left", "LH"),
        (None, "right", "RH"),
    ]  # fmt: skip
    assert project.corpus.store.annotations.sets()[0].covered == [(0.4, 2.5), (5, 6)]
    table = write(project, "story-b.csv", "start,end,gloss,hand\n1,2,A,L\n1,2,A,R\n3,4,B,left")
    run("import", table)
    assert [mark.hand for mark in marks(project.corpus)[4:]] == ["both", "left"]


def test_text_about_a_participant_goes_on_that_track(project, run):
    shutil.copy(project.video("story-b"), project.video("side"))
    table = "video,recording,signer\nstory-a,talk,Ann\nside,talk,Bo"
    project.corpus.add(project.video("side"), metadata=write(project, "m.csv", table))
    tiers = {"Translation S2": SENTENCE, "Subtitles": SENTENCE}
    run("import", elan(project, tiers, participants={"Translation S2": "Bo"}))
    layers = ImportedAnnotations(project.corpus.store).sets.values()
    assert {track.signer: layer.everyone for layer, track in layers} == {"Bo": False, "Ann": True}


def test_hits_and_verdicts_are_not_glosses(project, run):
    project.verdicts.record(project.hits("SUN")[0], "SUN", True, "ab")
    run("verdicts", "export", "--output", verdicts := project.folder / "verdicts.csv")
    hits = write(project, "hits.csv", "query,video,start,end,score,text\nA,story-a,1,2,0.5,Hi")
    assert run("import", verdicts, hits, code=1).stderr.count("skipping") == 2
    run("import", project.folder)
    assert project.corpus.store.annotations.sets() == []


def test_proposals_are_glosses_once_the_user_says_so(project, run):
    said = {"signs": ("sign",), "gloss": ("SUN", None, 0.7), "other glosses": ("MOON",)}
    path = elan(project, {name: [Entry(1, 2, *value)] for name, value in said.items()})
    assert "'gloss' holds proposals" in run("import", path).stderr and held(project) == []
    run("import", path, "--tier", "gloss")
    assert held(project) == [(1, 2, "SUN")]


def test_what_cannot_be_placed_is_named(project, poses, run):
    project.corpus.add(poses.dictionary / "SUN.pose")
    rows = "story-a,1,2,A\nstory-a,3,4,B\nstory-a,50,51,LATE\nstory-a,,,WHEN\nSUN,,,SUN\n"
    table = write(project, "t.csv", f"video,start,end,gloss\n{rows}gone,5,6,X\ngone,60,61,Y")
    said = run("import", table).stderr
    assert f"{table}: left out 'LATE' at 50-51 s: it lies outside story-a.pose" in said
    assert "'WHEN': it has no times" in said and "'X' at 5-6 s: gone is not in the index" in said
    assert "'Y'" not in said and "4 annotations are left out in all" in said
    (sun,) = TokenTable(project.corpus.store).of_glosses({"sun"}).tokens
    assert 0 < sun.start < sun.end < sun.track.video.duration


def test_a_file_replaces_what_it_gave(project, run):
    path = elan(project)
    run("import", path, path, project.folder)
    run("import", path)
    assert held(project) == story(project)
    path.write_text("<broken")
    said = run("import", path, write(project, "story-a.srt", CUES), "absent.csv", code=1).stderr
    assert "a.eaf: not valid XML" in said and "absent.csv: no such file" in said
    assert held(project) == story(project) and len(held(project, "text")) == 2

    path.unlink()
    renamed = elan(project, {"Gloss": [Entry(*sign) for sign in story(project)[1:]]}, "b.eaf")
    assert "takes the place of" in run("import", renamed).stderr
    assert held(project) == story(project)[1:]
    (project.folder / "new").mkdir()
    renamed.unlink()
    run("import", elan(project, {"Gloss": [Entry(1, 2, "X")]}, "new/b.eaf"))
    assert held(project) == [(1, 2, "X")]

    run("import", elan(project, {"Gloss": []}, "new/b.eaf"))
    assert held(project) == []


def test_forgetting(project, run):
    first, second = elan(project), elan(project, {"Gloss": [Entry(1, 2, "X")]}, "b.eaf")
    run("import", first)
    first.unlink()
    run("import", second)
    assert len(held(project)) == 10
    assert "nothing was imported" in run("import", "--forget", first, "c.eaf", code=1).stderr
    run("import", "--forget", first)
    assert held(project) == [(1, 2, "X")]
    run("import", "--forget", project.folder)
    assert held(project) == []


@pytest.mark.parametrize("name", ["story-a", "trimmed"])
def test_a_trimmed_video_takes_its_glosses_along_whatever_the_file_says(project, run, name):
    run("import", path := elan(project), write(project, "story-a.srt", CUES))
    project.edit(project.video(), slice(50, None), to=project.video(name))
    said = run("index", project.video(name)).stderr
    if name == "trimmed":
        said = run("remove", "story-a").stderr
    assert "moved with their signing" in said and "cut away: 2" in said
    assert held(project) == story(project, -2)
    assert held(project, "text") == [(-2, 1, "The sun rose."), (6, 28, "Fin.")]

    for _ in range(2):
        assert "moved by -2 s" in run("import", path).stderr
        assert held(project) == story(project, -2)
    run("import", elan(project, {"Gloss": [Entry(*sign[:2], "X") for sign in story(project)]}))
    assert held(project) == [(*sign[:2], "X") for sign in story(project, -2)]
    run("import", elan(project))
    assert "moved by" not in run("import", elan(project, shift=-2)).stderr
    assert held(project) == story(project, -2)


def test_a_cut_in_the_middle_unplaces_a_layer_and_its_old_times_are_refused(project, run):
    run("import", path := elan(project))
    frames = np.arange(project.corpus.store.tracks()[0].frames)
    project.edit(project.video(), (frames < 92) | (frames >= 107))
    assert "kept unplaced" in run("index", project.video()).stderr
    assert held(project) == []
    for command in ("info", "check"):
        assert f"glosses from {path}, last at {project.video()}@0.44-8.36" in run(command).stdout
    assert "its video has changed" in run("import", path, code=1).stderr
    assert held(project) == []
    run("import", "--forget", path)
    run("import", path)
    assert len(held(project)) == 9 and "unplaced" not in run("info").stdout


def test_glosses_leave_and_return_with_their_video(project, poses, run):
    run("import", poses.annotations)
    before = held(project)
    assert "kept unplaced" in run("remove", "story-a").stderr
    run("import", poses.annotations)
    assert len(held(project)) == 9
    project.corpus.add(project.video())
    assert held(project) == before


def test_glosses_go_to_another_camera(project, run):
    points = tracking.track(project.video())[0].points
    points = np.concatenate([points[:1].repeat(25, 0), points])
    save_pose(project.video("side"), points * (-1, 1, 1) + (1.3, 0, 0))
    table = "video,recording,offset,signer\nstory-a,talk,0,P\nside,talk,1,P"
    run("import", path := elan(project))
    project.corpus.add(project.video("side"), metadata=write(project, "m.csv", table))
    project.corpus.remove("story-a")
    assert held(project) == story(project, 1)
    run("import", path)
    assert held(project) == story(project, 1)


def test_the_dictionary_rests_on_the_stored_glosses(project, run):
    assert "holds no glosses" in run("dictionary", "import", code=1).stderr
    signs = [Entry(0.44, 0.96, "SUN"), Entry(1.2, 1.84, "XX")]
    run("import", elan(project, {"Gloss": signs, "ft": SENTENCE}), "--skip", "xx")
    run("dictionary", "import")
    assert Dictionary(project.corpus).glosses() == ["SUN"]
    elan(project, {"Gloss": [*signs, Entry(2.08, 2.68, "BIRD")], "ft": []})
    write(project, "story-a.srt", CUES.replace("Fin.", "The end."))
    run("dictionary", "import", project.folder)
    assert Dictionary(project.corpus).glosses() == ["BIRD", "SUN"]
    assert len(held(project)) == 3 and held(project, "text")[-1] == (8, 30, "The end.")


def test_an_entry_keeps_the_fields_of_its_list(project, poses, run):
    (clips := project.folder / "clips").mkdir()
    shutil.copy(poses.dictionary / "SUN.pose", clips / "SUN-7.pose")

    def add(name, text):
        run("dictionary", "add", write(project, name, text), "--videos", clips)
        (example,) = project.corpus.store.examples.all()
        return example.fields

    head = "Signbank ID,Annotation ID Gloss (English),Senses (English),Handedness,Location\n"
    fields = add("s.csv", head + '7,SUN,"1. sun, sunny | 2. day (time)",1,-')
    assert fields["Handedness"] == "1" and "Location" not in fields
    assert senses(fields) == ["sun", "sunny", "day"]
    assert senses(add("s.csv", head + "7,SUN,solar,1,-")) == ["solar"]
    value = (
        '<CVE_VALUE DESCRIPTION="1, (B,; ), head [3/2], zon, dag" LANG_REF="nld">SUN</CVE_VALUE>'
    )
    entry = f'<CONTROLLED_VOCABULARY><CV_ENTRY_ML CVE_ID="7">{value}</CV_ENTRY_ML>'
    ecv = f"<CV_RESOURCE>{entry}</CONTROLLED_VOCABULARY></CV_RESOURCE>"
    assert senses(add("s.ecv", ecv)) == ["zon", "dag"]
    assert add("l.csv", "gloss,file,Meaning\nSUN,SUN-7.pose,star") == {"Meaning": "star"}
    assert add("l.csv", "gloss,file\nSUN,SUN-7.pose") == {}


def test_training_takes_the_imported_glosses(project, poses, run):
    assert "no glosses to train on" in run("train", code=1).stderr
    run("import", poses.annotations, "--skip", "sun")
    store = project.corpus.store
    assert len(imported_tokens(store)) == 15
    tokens = imported_tokens(store, placeholders=True)
    assert sorted(
        (t.track.id, *t.span) for t in place_annotations(store, map(token_annotation, tokens))
    ) == [(t.track.id, *t.span) for t in place_annotations(store, project.signs)]


def test_postgresql(project, poses, database):  # noqa: F811
    corpus = Corpus(project.folder / "shared", database=database)
    corpus.add(project.folder / "videos")
    files = [poses.annotations, write(project, "story-a.srt", CUES.replace("Fin", "Añ\0o 家族"))]
    for _ in range(2):
        assert not corpus.import_annotations(files).skipped
    project.edit(project.video(), slice(5, None))
    corpus.add(project.video())
    houses = TokenTable(corpus.store).of_glosses({"house"}).tokens
    assert [round(token.start, 2) for token in houses] == [2.72, 1.28, 5.6]
    assert [m[2:4] for m in corpus.store.annotations.mentions("家", prefix=True)] == [(7.8, 29.8)]
