"""This module opens the catalog in SQLite or PostgreSQL, backs it up and migrates its schema."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import (
    URL,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Engine,
    MetaData,
    Select,
    Table,
    bindparam,
    create_engine,
    event,
    exc,
    insert,
    inspect,
    make_url,
    select,
    text,
)
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.orm import InstrumentedAttribute
from sqlalchemy.types import UserDefinedType

import signlookup_migrations
from signlookup_index.errors import DamagedIndexError, StoreError
from signlookup_index.files import atomic_write
from signlookup_index.folder import CATALOG, Marker, backup_path, newer_index_error
from signlookup_index.schema import Base, StateRow

_MIGRATION_LOCK = 0x5167_100C
_OLDEST_SQLITE = (3, 26)
"""This is the version in Red Hat 8, the oldest Linux for which every dependency has wheels."""


def connect(folder: Path, database: str | None) -> Engine:
    """Make an engine for the folder's SQLite file, or for the PostgreSQL URL `database`.

    Its failures are one-line `StoreError`s with no password in them.
    """
    if database is None:
        _check_sqlite_version()
        place = str(folder / CATALOG)
        # Not in WAL mode, which fails on network drives and read-only ones.
        engine = create_engine(URL.create("sqlite", database=place), connect_args={"timeout": 60})
        event.listen(engine, "connect", _configure_sqlite)
    else:
        place = "PostgreSQL"
        try:
            engine = create_engine(_postgresql_url(database), pool_pre_ping=True)
        except ImportError:
            raise StoreError(
                "PostgreSQL needs psycopg: run `pip install '.[postgres]'` in a clone of signlookup"
            ) from None

    def explain(context: ExceptionContext) -> None:
        error = context.sqlalchemy_exception
        unusable = isinstance(error, exc.OperationalError) or type(error) is exc.DatabaseError
        refused = database is not None and isinstance(error, exc.ProgrammingError)
        if (unusable or refused) and not context.is_pre_ping:
            cause = str(context.original_exception).partition("\n")[0]
            raise StoreError(f"{place}: {cause}") from None

    event.listen(engine, "handle_error", explain)
    return engine


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        oldest = ".".join(map(str, _OLDEST_SQLITE))
        raise StoreError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and signlookup needs {oldest} or "
            "later: use a Python that brings its own, as those of uv and conda do"
        )


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    # A participant who withdraws should not live on in the file's free pages.
    connection.execute("PRAGMA secure_delete = ON")
    # The default of 2 MB is less than the links of a large index, which are read track by track.
    connection.execute("PRAGMA cache_size = -8000")


def _postgresql_url(database: str) -> URL:
    try:
        url = make_url(database)
    except (exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password ends up in the host's name, which errors would then print.
    if (
        url is None
        or url.get_backend_name() not in ("postgresql", "postgres")
        or "@" in (url.host or "")
    ):
        raise StoreError(
            "the database should look like postgresql://USER:PASSWORD@HOST/NAME, "
            "with any @ in the password written %40"
        )
    return url.set(drivername="postgresql+psycopg")


class _Ids(UserDefinedType[Sequence[int]]):
    """This is the type of a list of ids that is written into a statement in one step."""

    cache_ok = True

    def literal_processor(self, dialect: Dialect) -> Callable[[Any], str]:
        return lambda ids: f"({','.join([f'{number:d}' for number in ids])})"


def id_among(column: InstrumentedAttribute[int], ids: Sequence[int]) -> ColumnElement[bool]:
    """Select the rows that have one of some ids, of which there must be at least one."""
    # Written into the statement, since SQLite before 3.32 takes only 999 parameters.
    return column.bool_op("IN")(bindparam("ids", ids, _Ids(), literal_execute=True))


def read_columns(engine: Engine, query: Select, **parameters: object) -> list[Sequence[Any]]:
    """Read each column of a query for very many numbers and texts, as the driver gives them."""
    with engine.connect() as connection, connection.execute(query, parameters) as result:
        try:
            rows = result.cursor.fetchall()
        except engine.dialect.loaded_dbapi.Error:
            # Only what fails within SQLAlchemy becomes a `StoreError`.
            rows = connection.execute(query, parameters).all()
    return list(zip(*rows, strict=True)) or [()] * len(query.selected_columns)


def check_unused(engine: Engine) -> None:
    """Refuse a database for a new index unless it is empty."""
    with engine.connect() as connection:
        if inspect(connection).get_table_names():
            raise StoreError("that database already has tables: give each index an empty one")


def migrate(engine: Engine, folder: Path, marker: Marker) -> None:
    """Check that the catalog is this folder's and no newer than this release, and migrate it."""
    if marker.catalog == "sqlite" and not (folder / CATALOG).exists():
        _check_new(folder)
    head = signlookup_migrations.revisions()[-1]
    with engine.connect() as connection:
        if _revision(connection, folder, marker) == head:
            return
        # One transaction, and one process at a time: a kill leaves the old schema or the new.
        if marker.catalog == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        revision = _revision(connection, folder, marker)
        if revision is not None and revision != head:
            _back_up(connection, folder, backup_path(folder, revision))
        signlookup_migrations.upgrade(connection, folder)
        if revision is None:
            connection.execute(insert(StateRow).values(id=marker.id, changes=0, segments=[]))
        connection.commit()


def _revision(connection: Connection, folder: Path, marker: Marker) -> str | None:
    """Read the catalog's revision, or None if it is empty. Refuse a newer or foreign catalog."""
    tables = inspect(connection).get_table_names()
    if not tables:
        _check_new(folder)
        return None
    if "alembic_version" in tables and "state" in tables:
        revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
        if revision not in signlookup_migrations.revisions():
            raise newer_index_error(folder)
        if connection.scalar(select(StateRow.id)) == marker.id:
            return str(revision)
    raise StoreError(f"that catalog does not belong to the index in {folder}")


def _check_new(folder: Path) -> None:
    """Refuse to start a catalog beside old landmarks, which the next writer would then delete."""
    if any(folder.glob("landmarks/*.npy")):
        raise DamagedIndexError(
            f"the catalog of {folder} is missing or empty: restore it, or index into a new folder"
        )


def _back_up(connection: Connection, folder: Path, copy: Path) -> None:
    """Copy the catalog into an SQLite file, whichever database holds it."""
    with atomic_write(copy) as draft:
        if connection.dialect.name != "sqlite":
            _copy_tables(connection, draft.name)
            return
        # Through SQLite, since closing the file by any other way would free our lock on it.
        with (
            closing(sqlite3.connect(folder / CATALOG)) as source,
            closing(sqlite3.connect(draft.name)) as target,
        ):
            source.backup(target)


def _copy_tables(source: Connection, path: str) -> None:
    tables, copies = MetaData(), MetaData()
    # Tables that a user has added are not migrated, and SQLite may lack their types.
    ours = {*Base.metadata.tables, "alembic_version"}
    tables.reflect(source, only=lambda name, _: name in ours)
    engine = create_engine(URL.create("sqlite", database=path))
    with engine.begin() as target:
        for table in tables.tables.values():
            columns = (Column(column.name, column.type.as_generic()) for column in table.columns)
            copy = Table(table.name, copies, *columns)
            copy.create(target)
            for rows in source.execute(select(table)).mappings().partitions(1000):
                target.execute(insert(copy), [dict(row) for row in rows])
    engine.dispose()


def check_catalog(engine: Engine, folder: Path) -> None:
    """Raise `DamagedIndexError` if an SQLite catalog is corrupt. PostgreSQL checks its own."""
    if engine.dialect.name == "sqlite":
        with engine.connect() as connection:
            verdict = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar()
        if verdict != "ok":
            raise DamagedIndexError(f"{folder / CATALOG} is damaged: restore it from a copy")
