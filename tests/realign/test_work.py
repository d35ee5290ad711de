"""Work stays on the signing that it was about, whatever happens to the files."""

import json
import shutil

import av
import numpy as np
import pytest
from pose_format import Pose

from signlookup import Corpus, tracking
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.demo.footage import save_pose
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.corpus_examples import add_imported
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import read_dictionary
from signlookup.formats.annotations import read_annotations
from signlookup.linking.nms import winning_links
from signlookup.linking.run import update_links
from signlookup.realign import work

pytestmark = pytest.mark.slow


def accept(project, gloss="HOUSE"):
    hit = project.hits(gloss)[0]
    project.verdicts.record(hit, gloss, True, "ab")
    return hit


def test_a_namesake_of_a_removed_video_gets_none_of_its_verdicts(project, poses, run, tmp_path):
    corpus, days = project.corpus, [tmp_path / f"day{n}" / "front.pose" for n in (1, 2)]
    for day, story in zip(days, ("story-a", "story-b"), strict=True):
        day.parent.mkdir()
        shutil.copy(project.video(story), day)
    hit, table = project.hits("HOUSE")[0], tmp_path / "signers.csv"
    table.write_text("video,signer\nfront,P01\n")
    corpus.remove("story-*")
    corpus.add(days[0], metadata=table)
    project.verdicts.record(project.at("front", *hit.span), "HOUSE", True, "ab")
    run("verdicts", "export", "--output", tmp_path / "before.eaf")
    assert "kept unplaced" in run("remove", "front").stderr
    corpus.add(days[1], metadata=table)
    add_clips(corpus, read_dictionary(poses.dictionary))
    update_links(corpus)

    run("verdicts", "export", "--output", tmp_path / "after.csv")
    assert "day1" in (backup := (tmp_path / "after.csv").read_text()) and "day2" not in backup
    run("verdicts", "import", tmp_path / "before.eaf", tmp_path / "after.csv")
    assert project.said() == [] and len(project.verdicts.all()) == 1
    assert all(hit.score < 1 for hit in winning_links(corpus))
    assert "as CSV" in run("verdicts", "export", "--output", tmp_path / "a.eaf", code=1).stderr
    for command in ("info", "check"):
        assert f"verdict HOUSE by ab, last at {days[0]}@{hit.start:g}" in run(command).stdout
    assert json.loads(run("info", "--format", "json").stdout)["unplaced"][0]["gloss"] == "HOUSE"

    corpus.add(days[0])
    assert [v.track.video.path for v in project.verdicts.all()] == [days[0]]
    assert "unplaced" not in run("info").stdout


@pytest.mark.parametrize("cut", [37, 70])
def test_a_verdict_moves_with_the_signing_when_the_start_is_cut(project, run, cut):
    hit = accept(project)
    project.verdicts.record(hit, "HOUSE", False, "ab", span=(hit.start - 0.12, hit.end))
    project.edit(project.video(), slice(cut, None))
    assert "moved with their signing" in run("index", project.video()).stderr
    start, end = hit.start - cut / 25, hit.end - cut / 25
    assert project.verdicts.all()[0].span == pytest.approx((start - 0.12, end))
    project.verdicts.undo("ab")
    (verdict,) = project.verdicts.all()
    assert verdict.placed and verdict.accepted and verdict.span == pytest.approx((start, end))


def test_a_verdict_on_what_was_cut_away_is_unplaced_though_the_sign_recurs(project, run):
    first, later = accept(project, "SUN"), accept(project, "RAIN")
    project.edit(project.video(), slice(round(first.end * 25) + 5, None))
    assert "kept unplaced" in run("index", project.video()).stderr
    assert {v.gloss: v.placed for v in project.verdicts.all()} == {"SUN": False, "RAIN": True}
    assert project.said()[0][4] == pytest.approx(later.start - first.end - 0.2, abs=0.03)


def test_a_cut_in_the_middle_moves_only_what_follows_it(project):
    signs = [sign for sign in project.signs if sign.video == "story-a.pose"]
    for sign in signs:
        project.verdicts.record(project.at("story-a", sign.start, sign.end), sign.gloss, True, "ab")
    gone = signs[4]
    first, last = round(gone.start * 25) - 2, round(gone.end * 25) + 2
    frames = np.arange(project.corpus.store.tracks()[0].frames)
    project.edit(project.video(), (frames < first) | (frames >= last))
    project.corpus.add(project.video())
    verdicts = project.verdicts.all()
    assert sum(verdict.placed for verdict in verdicts) >= len(signs) - 3
    for sign, verdict in zip(signs, verdicts, strict=True):
        shift = (last - first) / 25 * (sign.start > gone.start)
        assert not verdict.placed or verdict.start == pytest.approx(sign.start - shift)
    assert not verdicts[4].placed


def test_verdicts_outlive_reencoding_removal_and_renaming(project):
    hit, corpus = accept(project), project.corpus
    project.edit(project.video(), slice(None, -3))
    assert corpus.add(project.video()).changed
    corpus.remove("story-a")
    assert project.said() == []
    project.edit(project.video(), slice(10, None), to=project.video("renamed"))
    corpus.add(project.video("renamed"))
    assert project.said() == [
        ("HOUSE", True, "ab", "renamed", *np.round(np.subtract(hit.span, 0.4), 3))
    ]


def test_an_edited_copy_takes_over_when_the_original_is_removed(project, monkeypatch):
    accept(project), accept(project, "MOON")
    project.edit(project.video(), slice(25, None), to=project.video("copy"))
    project.corpus.add(project.video("copy"))
    assert {row[3] for row in project.said()} == {"story-a"}
    monkeypatch.setattr(work, "RECENT_FRAMES", 0)
    project.corpus.remove("story-a")
    assert project.said() == []
    project.corpus.check()
    assert [row[3] for row in project.said()] == ["copy", "copy"]


def test_work_stays_in_its_edited_file_though_a_copy_fits_better(project, poses, run):
    project.edit(project.video(), to=project.video("copy"), noise=1e-5)
    run("index", project.video("copy"))
    run("import", poses.annotations)
    first, later = accept(project, "SUN"), accept(project, "RAIN")
    cut = round(first.end * 25) + 5

    project.edit(project.video(), slice(cut, None))
    told = run("index", project.video()).stderr

    assert [row[3:5] for row in project.said()] == [
        ("story-a", pytest.approx(later.start - cut / 25)),
        ("copy", pytest.approx(first.start)),
    ]
    assert f"went to the same signing in {project.video('copy')}: 1" in told
    imported = project.corpus.priors().imported
    assert {t.track.video.path.stem for t in project.corpus.priors().table.annotated()} >= {
        "story-a"
    }
    assert all(track.video.path.stem != "copy" for _, track in imported.sets.values())


def test_work_is_placed_by_the_next_run_if_this_one_is_killed(project, monkeypatch):
    hit = accept(project)
    project.edit(project.video(), slice(25, None))
    with monkeypatch.context() as killed:
        killed.setattr(work, "realign_work", lambda *_, **__: None)
        project.corpus.add(project.video())
    assert project.said() == []
    assert project.corpus.add(project.video()).unchanged
    assert project.said()[0][4] == pytest.approx(hit.start - 1)


def test_two_cameras_of_one_signer_are_one_person_everywhere(project, poses, tmp_path):
    corpus, table = project.corpus, tmp_path / "cameras.csv"
    corpus.remove("story-b")
    points = tracking.track(project.video())[0].points
    points = np.concatenate([points[:1].repeat(25, 0), points])
    save_pose(project.video("side"), points * (-1, 1, 1) + (1.3, 0, 0))
    table.write_text("video,recording,offset,signer\nstory-a,talk,0,P01\nside,talk,1,p01\n")
    corpus.add(project.video("side"), metadata=table)
    add_clips(corpus, read_dictionary(poses.dictionary))
    update_links(corpus, min_score=0.05)
    (sign,) = (s for s in project.signs if (s.gloss, s.video) == ("HOUSE", "story-a.pose"))

    def there(hits):
        middle = (sign.start + sign.end) / 2
        return [h for h in hits if h.start < middle + ("side" in h.video) < h.end]

    assert len(there(corpus.search("HOUSE"))) == len(there(winning_links(corpus))) == 1
    project.verdicts.record(project.at("story-a", sign.start, sign.end), "HOUSE", True, "ab")
    other = project.at("side", sign.start + 1, sign.end + 1)
    assert project.verdicts.of([other], "HOUSE", "ab")[0].accepted
    corpus.remove("story-a")
    assert project.said()[0][3:] == ("side", *np.round(other.span, 3))
    corpus.remove("side")
    corpus.add(project.video())
    assert project.said()[0][3:] == ("story-a", sign.start, sign.end)


def test_a_camera_whose_start_is_cut_stays_in_step_with_the_others(project, run, tmp_path):
    corpus, table = project.corpus, tmp_path / "cameras.csv"
    points = tracking.track(project.video())[0].points
    save_pose(project.video("side"), points * (-1, 1, 1) + (1.3, 0, 0))
    table.write_text("video,recording,offset,signer\nstory-a,talk,0,P01\nside,talk,0,P01\n")
    corpus.add(project.video("side"), metadata=table)
    project.verdicts.record(project.at("story-a", 3, 3.6), "HOUSE", True, "ab")
    project.edit(project.video(), slice(25, None))
    assert "now has the offset -1 s" in run("index", project.video()).stderr
    run("verdicts", "export", "--output", tmp_path / "talk.eaf")
    assert "0 verdicts new" in run("verdicts", "import", tmp_path / "talk.eaf").stderr
    corpus.remove("story-a")
    assert project.said() == [("HOUSE", True, "ab", "side", 3, 3.6)]


def test_examples_from_annotations_move_with_their_signing(project, poses):
    corpus = project.corpus
    corpus.import_annotations(poses.annotations)
    add_imported(corpus.store)
    before = Dictionary(corpus).clips("HOUSE")
    project.edit(project.video(), slice(25, None))
    corpus.add(project.video())
    after = Dictionary(corpus).clips("HOUSE")
    assert [new[1] - old[1] for old, new in zip(before, after, strict=True)] == pytest.approx(
        [-1 * (path.stem == "story-a") for path, *_ in before]
    )


def test_a_remuxed_video_keeps_its_examples_and_verdicts(footage, tmp_path):
    talk, corpus = tmp_path / "story-a.mp4", Corpus(tmp_path / "index")
    corpus.add(shutil.copy(footage.corpus / talk.name, talk))
    signs = [sign for sign in read_annotations(footage.annotations) if sign.video == talk.name]
    corpus.import_annotations(footage.annotations)
    add_imported(corpus.store)
    hit = Occurrence(corpus.store.tracks()[0], signs[2].start, signs[2].end)
    Verdicts(corpus.store).record(hit, "BIRD", True, "ab")
    before = {gloss: Dictionary(corpus).clips(gloss) for gloss in Dictionary(corpus).glosses()}
    with av.open(footage.corpus / talk.name) as old, av.open(talk, "w", format="mov") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in filter(lambda packet: packet.dts is not None, old.demux()):
            packet.stream = stream
            new.mux(packet)
    assert corpus.add(talk).changed
    assert {gloss: Dictionary(corpus).clips(gloss) for gloss in before} == before
    assert [(v.placed, v.span) for v in Verdicts(corpus.store).all()] == [(True, hit.span)]


def test_no_clips_are_cut_from_a_video_that_has_changed(project, poses, run, tmp_path):
    project.edit(project.video(), slice(25, None))
    search = "search", poses.dictionary / "HOUSE.pose", "--top", 6
    assert "story-a.pose has changed" in run(*search).stderr
    said = run(*search, "--clips", tmp_path / "clips", code=1).stderr
    assert "story-a.pose: has changed since it was indexed" in said
    names = [path.name for path in (tmp_path / "clips").iterdir()]
    assert names and all("story-b" in name for name in names)


@pytest.fixture
def pair(project):
    """Both stories side by side in one file, with a name for each signer."""
    ann, bo = (Pose.read(project.video(name).read_bytes()) for name in ("story-a", "story-b"))
    frames, width = min(len(ann.body.data), len(bo.body.data)), ann.header.dimensions.width
    bo.body.data[..., 0] += width
    ann.header.dimensions.width *= 2
    ann.body.data = np.ma.concatenate([ann.body.data[:frames], bo.body.data[:frames]], 1)
    ann.body.confidence = np.hstack([ann.body.confidence[:frames], bo.body.confidence[:frames]])
    with project.video("pair").open("wb") as file:
        ann.write(file)
    table = project.folder / "pair.csv"
    table.write_text("video,track,signer,age\npair,1,Ann,30\npair,2,Bo,70\n")
    project.corpus.remove("story-*")
    project.corpus.add(project.video("pair"), metadata=table)
    return project.video("pair")


def test_a_crop_keeps_names_and_verdicts_with_their_people(project, pair, run):
    def people():
        return [(t.number, t.signer, t.metadata) for t in project.corpus.store.tracks()]

    for number in (1, 2):
        project.verdicts.record(project.at("pair", 2, 2.6, number), f"G{number}", True, "ab")
    run("index", pair, "--crop", "0,0,1,0.99")
    assert people() == [(1, "Ann", {"age": "30"}), (2, "Bo", {"age": "70"})]
    assert "no longer shows Ann" in run("index", pair, "--crop", "0.5,0,1,1").stderr
    assert people() == [(1, "Bo", {"age": "70"})]
    assert [(v.placed, v.signer) for v in project.verdicts.all()] == [(False, "Ann"), (True, "Bo")]
    run("index", pair, "--crop", "0,0,1,1")
    assert [(v.gloss, v.track.number) for v in project.verdicts.all()] == [("G1", 1), ("G2", 2)]
    assert people()[1] == (2, "Bo", {"age": "70"})
