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
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, insert, select

import signlookup_migrations
from signlookup import Corpus
from signlookup_index import schema
from signlookup_index.database import connect
from tests.index.builders import contents
from tests.index.test_released import RELEASED, USED

pytestmark = pytest.mark.slow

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
    with shared.store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.Base.metadata) == []


def test_a_catalog_and_its_folder_are_never_mixed_up(
    cli, corpus, database, server, files, tmp_path
):
    shared = Corpus(tmp_path / "shared", database=database)
    shared.add(files)
    before = contents(shared.path)
    assert "as --database" in cli("info", "--index", shared.path).stderr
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


@pytest.mark.parametrize("archive", [RELEASED[0], USED], ids=["first", "used"])
def test_a_released_catalog_is_copied_aside_and_migrated(database, tmp_path, archive):
    for name in ("sqlite", "shared"):
        shutil.unpack_archive(archive, tmp_path / name)
    index, revision = tmp_path / "shared/index", archive.stem[-4:]
    move_to_postgresql(index, database, revision)
    with psycopg.connect(database) as connection:
        connection.execute("CREATE TABLE analysis (glosses text[])")

    shared, plain = Corpus(index, database=database), Corpus(tmp_path / "sqlite/index")
    assert shared.count().equals(plain.count()) and shared.check().unrepaired == []
    with shared.store.engine.connect() as connection:
        tables = compare_metadata(MigrationContext.configure(connection), schema.Base.metadata)
    assert [change[1].name for change in tables] == ["analysis"]
    (table := tmp_path / "shared/talk.csv").write_text("start,end,gloss\n0.1,0.3,NEW\n")
    assert shared.import_annotations(table).files[0].glosses == 1

    query = "SELECT gloss, start FROM verdicts UNION SELECT gloss, landmarks FROM examples"
    with (
        closing(sqlite3.connect(index / f"catalog-{revision}.sqlite")) as copy,
        closing(sqlite3.connect(plain.path / f"catalog-{revision}.sqlite")) as original,
    ):
        assert copy.execute(query).fetchall() == original.execute(query).fetchall() != []


def move_to_postgresql(index, database, revision):
    """Load an index's SQLite catalog into an empty database, at the revision that it has."""
    engine, tables = connect(index, database), MetaData()
    with engine.begin() as target, connect(index, None).connect() as source:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(signlookup_migrations.FOLDER))
        command.upgrade(config, revision)
        tables.reflect(target, only=lambda name, _: name != "alembic_version")
        for table in tables.sorted_tables:
            for row in source.execute(select(table)).mappings():
                target.execute(insert(table), dict(row))
            if "id" in table.c and table.name != "state":
                sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                target.exec_driver_sql(f"SELECT setval({sequence}, max(id)) FROM {table.name}")
    engine.dispose()
    (index / "catalog.sqlite").unlink()
    marker = index / "signlookup-index.json"
    marker.write_text(marker.read_text().replace("sqlite", "postgresql"))
