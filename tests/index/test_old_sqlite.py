"""The store asks nothing of SQLite that version 3.26 lacks, whichever version runs the tests."""

import re
import shutil
import sqlite3

import pytest
from sqlalchemy import Engine, event

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup_index import Store
from tests.index.released.freeze import freeze
from tests.index.test_released import RELEASED

pytestmark = pytest.mark.slow

NEWER_SYNTAX = re.compile(
    r"\b(RETURNING|ALTER TABLE \S+ DROP|NULLS (FIRST|LAST)|DISTINCT FROM|(RIGHT|FULL)( OUTER)? JOIN"
    r"|MATERIALIZED|STRICT|GENERATED|FILTER|sqlite_schema)\b|->|^UPDATE [^(]* FROM "
)
# Add a function once you know that 3.26 has it.
OLD_FUNCTIONS = {"coalesce", "count", "like", "max", "min", "sum"}
# SQLite calls these itself, to alter a table.
INNER_FUNCTIONS = {"printf", "format", "substr", "length"}


@pytest.fixture
def old_sqlite(monkeypatch):
    """Make SQLAlchemy write for SQLite 3.26, and fail on a statement that it would refuse."""

    def authorize(action, _table, name, *_):
        newer = action == sqlite3.SQLITE_FUNCTION and name not in OLD_FUNCTIONS | INNER_FUNCTIONS
        newer = newer and not name.startswith("sqlite_rename_")
        return sqlite3.SQLITE_DENY if newer else sqlite3.SQLITE_OK

    def check(_connection, cursor, statement, *_):
        assert not NEWER_SYNTAX.search(" ".join(statement.split()))
        cursor.connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        cursor.connection.set_authorizer(authorize)

    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "sqlite_version_info", (3, 26, 0))
    event.listen(Engine, "before_cursor_execute", check)
    yield
    event.remove(Engine, "before_cursor_execute", check)


def test_an_index_is_made_linked_judged_and_given_text(old_sqlite, tmp_path):
    freeze(tmp_path)
    corpus = Corpus(tmp_path / "index")
    (tmp_path / "talk.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nthe sun\n")
    corpus.import_annotations(tmp_path / "talk.srt")

    (verdict,), (layer,) = Verdicts(corpus.store).all(), corpus.store.annotations.sets()
    assert (verdict.id, verdict.gloss, verdict.placed) == (1, "BIRD", True)
    assert [mark.value for mark in corpus.store.annotations.of_set(layer)] == ["the sun"]
    assert [video.recording for video in corpus.store.videos()] == ["first"]


def test_the_first_release_is_migrated_and_takes_thousands_of_values(old_sqlite, tmp_path):
    shutil.unpack_archive(RELEASED[0], tmp_path)
    store = Store(tmp_path / "index")
    glosses = {f"sign {n}": f"SIGN-{n}" for n in range(1000)} | {"BIRD": "DUCK"}

    assert store.links.on_tracks(range(2000), 0) == store.links.on_tracks([1], 0) != []
    assert store.links.on_tracks([], 0) == []
    store.glosses.move_verdicts(glosses, [])
    assert [verdict.gloss for verdict in store.verdicts.all()] == ["DUCK"]


def test_an_older_version_is_refused_before_any_work(cli, poses, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 25, 3))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.25.3")

    run = cli("index", poses.corpus, "--index", tmp_path / "index")

    assert run.code == 1
    assert "SQLite 3.25.3, and signlookup needs 3.26 or later" in " ".join(run.stderr.split())
    assert not (tmp_path / "index").exists()
