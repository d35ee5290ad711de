"""A copy of the catalog as it was before a migration. It holds work that nothing can rebuild."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, Column, Connection, MetaData, Table, create_engine, insert, select

from signlookup_index.files import replacing
from signlookup_index.folder import CATALOG
from signlookup_index.schema import Base


def copy_catalog(connection: Connection, folder: Path, copy: Path) -> None:
    """As an SQLite file, whichever database holds it."""
    with replacing(copy) as draft:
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
