"""An index that the first tracker made, which knew people by their place alone."""

import re

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.core.tracks import Track
from signlookup.formats.footage_files import identify
from signlookup.tracking.boxes import signing_box
from signlookup_index.records import Description, NewTrack, NewVideo, Person
from signlookup_index.writer import writing
from tests.tracking.films import ASPECT, FRAMES, SIGNERS, perform, scene, write_film

pytestmark = pytest.mark.slow

SCENES = {"turns": ["A-", "B-"], "moved": ["A-", "-A"], "blurred": ["aB"]}


def by_place(shots):
    for side in (0, 1):
        points = np.full((len(shots), FRAMES, 75, 3), np.nan, np.float32)
        for own, shot in zip(points, shots, strict=True):
            if shot[side] in SIGNERS:
                own[:] = perform(SIGNERS[shot[side]])[1] + (side * ASPECT, 0, 0)
        points = points.reshape(-1, 75, 3)
        if len(seen := np.flatnonzero(~np.isnan(points[:, 0, 0]))):
            yield Track(points, 0, signing_box(points, 2 * ASPECT)).cut(seen[0], seen[-1] + 1)


def add_old(corpus, path, shots):
    write_film(path, scene(shots))
    tracks = [
        NewTrack(t.first_frame, t.box, t.points, corpus.extractor.encode(t, path))
        for t in by_place(shots)
    ]
    with writing(corpus.create()) as writer:
        video = NewVideo(identify(path), len(shots) * FRAMES / 25, tracks, None, 1)
        writer.add(video, Description(path.stem, people={1: Person("first")}))
        writer.refresh()


@pytest.fixture
def videos(tmp_path):
    (tmp_path / "videos").mkdir()
    return tmp_path / "videos"


def test_old_videos_are_redone_after_new_ones_and_after_saying_how_long(videos, tmp_path, caplog):
    corpus = Corpus(tmp_path / "index")
    for name, shots in SCENES.items():
        add_old(corpus, videos / f"{name}.mp4", shots)
    write_film(videos / "z-new.mp4", scene(["A-"]))
    (table := tmp_path / "people.csv").write_text("video,track,region\nblurred,2,north\n")

    report = corpus.add(videos, metadata=table)

    assert [path.stem for path in report.changed] == sorted(SCENES) and not report.unchanged
    assert re.match(r"videos that an earlier tracker did: 3 .* about \d", caplog.messages[0])
    snapshot = corpus.store.snapshot()
    assert min(snapshot.videos, key=lambda video: video.id).path.stem == "z-new"
    tracks = {video.path.stem: snapshot.tracks_of[video.id] for video in snapshot.videos}
    assert [len(tracks[name]) for name in SCENES] == [2, 1, 2]
    assert [t.metadata for t in tracks["blurred"]] == [{}, {"region": "north"}]
    assert {video.tracker for video in snapshot.videos} == {tracking.VERSION}
    caplog.clear()
    assert len(corpus.add(videos).unchanged) == 4 and "tracker" not in caplog.text


def test_a_search_does_not_wait_for_the_new_tracker(videos, tmp_path, cli):
    corpus = Corpus(tmp_path / "index")
    add_old(corpus, videos / "turns.mp4", SCENES["turns"])
    clip = write_film(tmp_path / "clip.mp4", perform(SIGNERS["A"])[0])

    run = cli("search", clip, "--corpus", videos, "--index", corpus.path, "--format", "csv")

    assert run.code == 0 and "turns.mp4" in run.stdout and "1 unchanged" in run.stderr
    assert [video.tracker for video in corpus.store.videos()] == [1]
