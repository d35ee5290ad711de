import os
import shutil

import numpy as np
import pytest

from signlookup import Corpus, SignlookupError, tracking
from signlookup.core.errors import BadFileError
from signlookup.formats.footage_files import has_changed
from signlookup.formats.video_names import find_video


def names(paths):
    return [path.name for path in paths]


def held(corpus):
    return {video.path.name: video.id for video in corpus.store.videos()}


@pytest.fixture
def no_tracking(corpus, monkeypatch):
    monkeypatch.setattr(tracking, "track", lambda *a, **k: pytest.fail("tracked again"))


def test_unchanged_and_touched_files_are_skipped(corpus, files, no_tracking):
    before = held(corpus)
    os.utime(files / "story-a.pose", (1, 1))
    report = corpus.add([files, files / "story-a.pose"])
    assert names(report.unchanged) == ["story-a.pose", "story-b.pose"]
    assert held(corpus) == before


def test_a_changed_file_is_redone_and_keeps_its_metadata(corpus, files, short_pose, tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("video,signer,recording\nstory-a,Ana,first\n")
    corpus.add([], metadata=table)
    shutil.copy(short_pose, files / "story-a.pose")
    assert has_changed(find_video(corpus.store, "story-a"))
    assert names(corpus.add(files).changed) == ["story-a.pose"]
    (track,) = corpus.store.tracks("story-a")
    assert (track.signer, track.video.recording) == ("Ana", "first")
    assert track.video.duration == tracking.duration(short_pose)
    assert len(list(corpus.path.glob("landmarks/*"))) == 2


def test_moved_files_are_recognised(corpus, files, no_tracking):
    ids = held(corpus)
    moved = files.rename(files.with_name("elsewhere"))
    (moved / "story-a.pose").rename(moved / "renamed.POSE")
    assert len(corpus.add(moved).moved) == 2
    assert held(corpus) == {
        "renamed.POSE": ids["story-a.pose"],
        "story-b.pose": ids["story-b.pose"],
    }


def test_swapped_names_are_followed(corpus, files, no_tracking):
    a, b = files / "story-a.pose", files / "story-b.pose"
    ids = held(corpus)
    spare = a.rename(files / "spare")
    b.rename(a)
    spare.rename(b)
    corpus.add(files)
    assert held(corpus) == {a.name: ids[b.name], b.name: ids[a.name]}


def test_a_file_moved_over_another_displaces_it(corpus, files, no_tracking):
    ids = held(corpus)
    (files / "story-a.pose").replace(files / "story-b.pose")
    corpus.add(files)
    assert held(corpus) == {"story-b.pose": ids["story-a.pose"]}


def test_a_new_file_may_take_a_renamed_ones_name(corpus, files, short_pose):
    ids = held(corpus)
    (files / "story-a.pose").rename(files / "old.pose")
    shutil.copy(short_pose, files / "story-a.pose")
    report = corpus.add(files)
    assert (names(report.moved), names(report.added)) == (["old.pose"], ["story-a.pose"])
    assert held(corpus)["old.pose"] == ids["story-a.pose"]


def test_a_copy_is_a_video_of_its_own_but_is_not_tracked(corpus, files, no_tracking):
    (files / "backup").mkdir()
    shutil.copy(files / "story-a.pose", files / "backup")
    assert len(corpus.add(files).added) == 1
    first, second = corpus.store.tracks("story-a")
    assert {first.video.recording, second.video.recording} == {"story-a", "backup-story-a"}
    assert np.array_equal(corpus.store.features(first.id), corpus.store.features(second.id))
    with pytest.raises(BadFileError, match="could be"):
        corpus.remove("story-a.pose")
    corpus.remove(files / "story-a.pose")
    assert corpus.store.features(corpus.store.tracks("story-a")[0].id).any()


def test_videos_on_an_unplugged_drive_stay_and_are_searched(corpus, files, query, short_pose):
    before = corpus.search(query)
    shutil.rmtree(files)
    assert corpus.search(query) == before
    assert [error.reason for error in corpus.add([files, short_pose]).skipped] == ["no such file"]
    assert len(held(corpus)) == 3


def test_a_file_that_has_gone_bad_keeps_what_was_indexed(corpus, files):
    before = held(corpus)
    (files / "story-a.pose").write_bytes(b"")
    assert len(corpus.add(files).skipped) == 1
    assert held(corpus) == before


def test_hits_after_adds_and_removals_equal_a_fresh_indexs(
    corpus, files, query, short_pose, tmp_path
):
    corpus.add(short_pose)
    corpus.remove(["story-a", "short"])
    corpus.add(files)
    fresh = Corpus(tmp_path / "fresh")
    fresh.add(files)
    assert corpus.search(query) == fresh.search(query) != []


def test_a_crop_is_kept_until_another_is_given(corpus, files):
    crop = (0.05, 0.0, 0.95, 1.0)
    assert len(corpus.add(files, crop=crop).changed) == 2
    assert len(corpus.add(files).unchanged) == 2
    assert corpus.store.videos()[0].crop == crop
    assert len(corpus.add(files, crop=(0, 0, 1, 1)).changed) == 2
    assert corpus.store.videos()[0].crop is None
    with pytest.raises(SignlookupError, match="fractions"):
        corpus.add(files, crop=(0, 0, 640, 480))


def test_a_new_tracker_reads_a_pose_file_again_without_a_word(corpus, files, monkeypatch, caplog):
    monkeypatch.setattr(tracking, "VERSION", tracking.VERSION + 1)
    assert names(corpus.add(files / "story-a.pose").changed) == ["story-a.pose"]
    assert [tracking.VERSION - video.tracker for video in corpus.store.videos()] == [0, 1]
    assert not caplog.text


def test_folders_are_walked_without_hidden_files_or_loops(files, tmp_path):
    (files / "._story-a.pose").write_bytes(b"resource fork")
    (files / "notes.txt").write_text("not footage")
    (files / "loop").symlink_to(files)
    report = Corpus(tmp_path / "index").add(str(files))
    assert (len(report.added), report.skipped) == (2, [])


def test_removing_is_all_or_nothing(corpus):
    with pytest.raises(BadFileError, match="not in the index"):
        corpus.remove(["story-a", "stroy-b"])
    assert len(held(corpus)) == 2
