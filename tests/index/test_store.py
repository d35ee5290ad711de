import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from signlookup_index import Store, schema
from signlookup_index import store as store_module
from signlookup_index.errors import DamagedIndexError, NewerIndexError, NoIndexError, StoreError
from tests.index.builders import add, contents, found, new_store, remove, signing


@pytest.fixture
def store(tmp_path):
    store = new_store(tmp_path / "índice 100% [1]?")
    add(store, tmp_path / "a.mp4", signing(1), signing(2, 5000), signer="Ana", region="Lima")
    return store


def sql(store, statement):
    with closing(sqlite3.connect(store.path / "catalog.sqlite")) as connection, connection:
        connection.execute(statement)


def test_what_is_added_comes_back(store, tmp_path):
    first, second = Store(store.path).tracks()
    assert (first.number, first.signer, first.first_frame, first.frames) == (1, "Ana", 3, 400)
    assert (second.number, second.signer) == (2, None)
    assert (first.video.path, first.video.metadata) == (tmp_path / "a.mp4", {"region": "Lima"})
    assert np.array_equal(store.features(second.id), signing(2, 5000))
    assert store.landmarks(first.id).shape == (400, 75, 3)
    assert np.array_equal(np.load(next(store.path.glob(f"features/*/{first.key}.npy"))), signing(1))


def test_the_migrations_make_the_tables_that_the_code_declares(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.Base.metadata) == []


def test_a_reader_sees_another_writers_changes(store, tmp_path):
    reader = Store(store.path)
    assert found(reader, signing(3)[0], 1) != [("b.mp4", 4)]
    add(store, tmp_path / "b.mp4", signing(3))
    assert found(reader, signing(3)[0], 1) == [("b.mp4", 4)]
    remove(store, "b")
    assert [video.path.name for video in reader.videos()] == ["a.mp4"]


def test_removing_leaves_no_trace_but_spares_the_users_files(store):
    note = store.path / "landmarks" / "notes.txt"
    note.write_text("mine")
    remove(store, "a")
    assert not list(store.path.rglob("*.npy")) and note.exists()
    assert not any(b"Lima" in data or b"Ana" in data for data in contents(store.path).values())


def test_opening_creates_nothing(tmp_path):
    with pytest.raises(NoIndexError, match="no index in"):
        Store(tmp_path / "absent")
    assert not list(tmp_path.iterdir())


def test_a_folder_in_use_is_not_taken_over(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for place in (tmp_path, tmp_path / "thesis.tex"):
        with pytest.raises(NoIndexError, match="not empty"):
            Store(place, create=True)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


@pytest.mark.parametrize("newer", ["format", "schema"])
def test_a_newer_index_is_refused_untouched(store, newer):
    if newer == "format":
        (store.path / "signlookup-index.json").write_text(json.dumps({"format": 2}))
    else:
        sql(store, "UPDATE alembic_version SET version_num = '9999'")
    before = contents(store.path)
    with pytest.raises(NewerIndexError, match="upgrade"):
        Store(store.path, create=True)
    assert contents(store.path) == before


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 35), reason="drops columns to set itself up")
def test_an_older_schema_is_migrated(store):
    first = {"state", "recordings", "videos", "tracks"}
    for table in reversed(schema.Base.metadata.sorted_tables):
        if table.name not in first:
            sql(store, f"DROP TABLE {table.name}")
    for column in (
        "tracks DROP tracklets",
        "tracks DROP hands_lost",
        "videos DROP mappings",
        "state DROP renames",
        "videos DROP former_paths",
        "videos DROP subtitles",
    ):
        sql(store, f"ALTER TABLE {column}")
    sql(store, "UPDATE alembic_version SET version_num = '0001'")
    reopened = Store(store.path)
    assert len(reopened.tracks()) == 2
    assert reopened.examples.all() == []


@pytest.mark.parametrize("damage", [None, b"", b"not a database" * 100])
def test_a_lost_catalog_does_not_cost_the_landmarks(store, damage):
    catalog = store.path / "catalog.sqlite"
    catalog.unlink() if damage is None else catalog.write_bytes(damage)
    before = contents(store.path)
    with pytest.raises(StoreError, match="catalog"):
        Store(store.path, create=True)
    assert contents(store.path) == before


def test_the_catalog_of_another_index_is_refused(store, tmp_path):
    shutil.copy(new_store(tmp_path / "other").path / "catalog.sqlite", store.path)
    with pytest.raises(StoreError, match="does not belong"):
        Store(store.path)


def test_a_pickle_in_place_of_features_is_never_loaded(store, tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    track = store.tracks()[0]
    np.save(next(store.path.glob(f"features/*/{track.key}.npy")), np.array([Trap()], object))
    with pytest.raises(DamagedIndexError, match=r"corpus\.check"):
        store.features(track.id)
    assert not (tmp_path / "ran").exists()


def test_a_second_writer_is_told_while_readers_carry_on(store, monkeypatch):
    script = (
        "import sys; from signlookup_index import Store\n"
        "with Store(sys.argv[1]).locked(): print(flush=True); input()"
    )
    monkeypatch.setattr(store_module, "LOCK_WAIT_SECONDS", 0.05)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, store.path], **pipes) as other:
        other.stdout.readline()
        with pytest.raises(StoreError, match="another command is writing"):
            remove(store, "a")
        assert found(Store(store.path), signing(1)[0], 1) == [("a.mp4", 4)]
        other.kill()
    remove(store, "a")
    assert store.videos() == []


def test_searching_during_indexing_sees_whole_videos(store, tmp_path, monkeypatch):
    monkeypatch.setattr("signlookup_index.segments.EXACT_WINDOWS", 300)

    def write():
        for number in range(8):
            add(store, tmp_path / f"{number}.mp4", signing(10 + number), signing(30 + number))
            if number % 3 == 2:
                remove(store, str(number - 1))

    reader, writer = Store(store.path), threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        assert all(len(tracks) == 2 for tracks in reader.snapshot().tracks_of.values())
        assert found(reader, signing(1)[0], 1) == [("a.mp4", 4)]
        writer.join(0.01)
    assert len(reader.videos()) == 7


def test_videos_moved_with_the_index_are_found_and_absent_ones_stay(tmp_path):
    project = tmp_path / "project"
    store = new_store(project / "index")
    (project / "a.mp4").write_bytes(b"1")
    add(store, project / "a.mp4", signing(1))
    add(store, tmp_path / "unplugged" / "b.mp4", signing(2))
    copy = Store(shutil.copytree(project, tmp_path / "deep" / "copy") / "index")
    assert [video.path for video in copy.videos()] == [
        tmp_path / "deep" / "copy" / "a.mp4",
        tmp_path / "unplugged" / "b.mp4",
    ]
    assert found(copy, signing(2)[0], 1) == [("b.mp4", 4)]
