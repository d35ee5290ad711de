"""A kill leaves the folder as it is at that moment, so a copy taken then stands for one."""

import errno
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import Engine, event

from signlookup_index import Store, segments
from signlookup_index.errors import StoreError
from signlookup_index.selection import match_videos
from signlookup_index.writer import writing
from tests.index.builders import ENCODING, add, contents, found, new_store, remove, signing

pytestmark = pytest.mark.slow


def copies_at_every_step(folder, work, monkeypatch):
    copies, seen = [], []

    def copy(*_):
        if folder.exists() and (now := contents(folder)) not in seen:
            seen.append(now)
            copies.append(shutil.copytree(folder, folder.with_name(f"killed-{len(copies)}")))

    def copying(function):
        return lambda *arguments, **options: (copy(), function(*arguments, **options))[1]

    with monkeypatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        event.listen(Engine, "after_cursor_execute", copy)
        try:
            work()
        finally:
            event.remove(Engine, "after_cursor_execute", copy)
    copy()
    return copies


def state(store):
    """Each video's features, all of which must be there and be found."""
    videos = {}
    for track in store.tracks():
        features = store.features(track.id)
        assert store.landmarks(track.id).all()
        assert (track.video.path.name, 4) in found(store, features[0], 1)
        videos.setdefault(track.video.path.name, []).append(features.tobytes())
    return videos


def test_a_kill_while_an_index_is_created(tmp_path, monkeypatch):
    folder = tmp_path / "index"
    copies = copies_at_every_step(folder, lambda: new_store(folder), monkeypatch)
    assert len(copies) > 4
    for copy in copies:
        store = new_store(copy)
        add(store, "/videos/a.mp4", signing(1, 16))
        assert list(state(store)) == ["a.mp4"]


@pytest.mark.parametrize("change", ["add", "replace", "remove", "re-encode"])
def test_a_kill_leaves_the_old_index_or_the_new(tmp_path, monkeypatch, change):
    monkeypatch.setattr(segments, "EXACT_WINDOWS", 30)
    store = new_store(tmp_path / "index")
    add(store, "/videos/a.mp4", signing(1, 80), signing(2, 80))
    add(store, "/videos/b.mp4", signing(3, 160))

    def work(store):
        if change == "remove":
            remove(store, "a")
        elif change == "re-encode":
            with writing(store) as writer:
                other = replace(ENCODING, weights_hash="1")
                writer.set_encoding(other, lambda track: signing(track.id + 10, track.frames))
                writer.refresh()
        else:
            name = "c" if change == "add" else "a"
            old = next((video.id for video in match_videos(store.videos(), name)), None)
            add(store, f"/videos/{name}.mp4", signing(4, 80), signing(5, 80), replaces=old)

    before = state(store)
    copies = copies_at_every_step(store.path, lambda: work(store), monkeypatch)
    after = state(store)
    assert before != after and len(copies) > 5
    for copy in copies:
        survivor = Store(copy)
        assert state(survivor) in (before, after)
        work(survivor)
        assert state(survivor) == after
        for kept in ("landmarks/*", "features/*/*", "*/*.part"):
            assert len(list(copy.glob(kept))) == len(list(store.path.glob(kept)))


def test_an_interrupted_re_encoding_carries_on(tmp_path):
    store, encoded = new_store(tmp_path), []
    add(store, "/videos/a.mp4", signing(1), signing(2), signing(3))

    def encode(track):
        encoded.append(track.number)
        if encoded == [1, 2]:
            raise KeyboardInterrupt
        return signing(9)

    with writing(store) as writer:
        with pytest.raises(KeyboardInterrupt):
            writer.set_encoding(replace(ENCODING, weights_hash="1"), encode)
        writer.set_encoding(replace(ENCODING, weights_hash="1"), encode)
    assert encoded == [1, 2, 2, 3]
    assert all(np.array_equal(store.features(track.id), signing(9)) for track in store.tracks())


def test_a_full_disk_names_the_file_and_loses_nothing(tmp_path, monkeypatch):
    store = new_store(tmp_path)
    add(store, "/videos/a.mp4", signing(1))
    before = state(store)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space.*landmarks"):
        patch.setattr(os, "fsync", full)
        add(store, "/videos/a.mp4", signing(2), replaces=store.videos()[0].id)
    assert not list(tmp_path.rglob("*.part"))

    def limit(connection, *_):
        connection.execute("PRAGMA max_page_count = 1")

    event.listen(store.engine, "checkout", limit)
    with pytest.raises(StoreError, match="disk is full"):
        add(store, "/videos/b.mp4", signing(2), note="long " * 10_000)
    assert state(Store(tmp_path)) == before
