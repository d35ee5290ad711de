"""Against a real server, started here on loopback."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.dictionary.adding import add_clips
from signlookup.dictionary.sources import read_dictionary
from signlookup.occurrences import Occurrence
from signlookup_index import schema
from tests.index.builders import contents

psycopg = pytest.importorskip("psycopg")

PASSWORD = "s3cret-word"


@pytest.fixture(scope="module")
def server():
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if initdb is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL")
    # The server refuses to run as root, and its own user cannot enter pytest's folders.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "owner", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        settings = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "-o", settings, "-l", "log", "-w", "start")
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def database(server):
    name = f"index_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


def test_the_same_hits_as_sqlite(cli, corpus, database, files, poses, query, short_pose, tmp_path):
    options = ("--index", tmp_path / "shared", "--database", database)
    runs = [
        cli("index", files, short_pose, "--metadata", poses.metadata, *options),
        cli("remove", "short", *options),
        cli("dictionary", "add", poses.dictionary, *options),
        cli("check", *options),
        cli("info", *options),
    ]
    assert [run.code for run in runs] == [0] * 5
    corpus.add([], metadata=poses.metadata)
    shared = Corpus(tmp_path / "shared", database=database)
    assert shared.search(query) == corpus.search(query) != []
    assert shared.search("BIRD")[0].start == corpus.search(query)[0].start

    assert not (shared.path / "catalog.sqlite").exists()
    assert PASSWORD not in str(runs)
    assert not any(PASSWORD.encode() in data for data in contents(shared.path).values())
    with shared.store._engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.Base.metadata) == []


def test_a_catalog_and_its_folder_are_never_mixed_up(
    cli, corpus, database, server, files, tmp_path
):
    shared = Corpus(tmp_path / "shared", database=database)
    shared.add(files)
    before = contents(shared.path)
    assert "give --database" in cli("info", "--index", shared.path).stderr
    assert "own catalog" in cli("info", "--index", corpus.path, "--database", database).stderr
    other = ("--index", tmp_path / "other", "--database", database)
    assert "already has tables" in cli("index", files, *other).stderr
    wrong = ("--index", shared.path, "--database", f"{server}/postgres")
    assert "missing or empty" in cli("index", files, *wrong).stderr
    assert contents(shared.path) == before and not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    "mistake",
    [("word@", "word2@"), ("word@", "word@x@"), ("/index_", "/absent_"), ("postgresql://", "")],
)
def test_errors_do_not_show_the_password(cli, database, files, tmp_path, mistake):
    url = database.replace(*mistake)
    code, stdout, stderr = cli("index", files, "--index", tmp_path / "index", "--database", url)
    assert code == 1 and stderr.startswith("error: ") and stderr.count("\n") == 1
    assert "s3cret" not in stdout + stderr
    assert not (tmp_path / "index").exists()


def test_the_catalog_is_copied_aside_before_it_is_migrated(database, files, poses, tmp_path):
    shared = Corpus(tmp_path / "shared", database=database)
    shared.add(files)
    add_clips(shared, read_dictionary(poses.dictionary))
    Verdicts(shared.store).record(Occurrence(shared.store.tracks()[0], 1, 1.6), "SUN", True, "ab")
    hits = shared.search("BIRD")
    with psycopg.connect(database) as connection:
        connection.execute(
            "ALTER TABLE verdicts DROP track_key, DROP traces, DROP former;"
            "ALTER TABLE tracks DROP stays, DROP hands_lost; ALTER TABLE videos DROP successions;"
            "ALTER TABLE videos DROP subtitles;"
            "DROP TABLE terms, marks, layers;"
            "ALTER TABLE examples DROP source, DROP fields; ALTER TABLE linked_entries DROP best;"
            "ALTER TABLE examples DROP track_key, DROP traces, DROP given_gloss, DROP origin;"
            "DROP TABLE renames; UPDATE alembic_version SET version_num = '0003';"
            "CREATE TABLE analysis (glosses text[])"
        )
    migrated = Corpus(shared.path, database=database)
    assert migrated.search("BIRD") == hits and migrated.check().unrepaired == []
    assert [(v.placed, bool(v.traces)) for v in Verdicts(migrated.store).all()] == [(True, True)]

    with closing(sqlite3.connect(shared.path / "catalog-0003.sqlite")) as copy:
        assert copy.execute("SELECT * FROM alembic_version").fetchall() == [("0003",)]
        said = copy.execute("SELECT gloss, accepted, annotator, start FROM verdicts").fetchall()
        kept = copy.execute("SELECT landmarks FROM examples ORDER BY id").fetchall()
    assert said == [("SUN", 1, "ab", 1.0)]
    with psycopg.connect(database) as connection:
        assert kept == connection.execute("SELECT landmarks FROM examples ORDER BY id").fetchall()
