"""This module defines the tables of videos, tracks and glosses, and the SQL that all share.

A change to any table needs a new revision in `signlookup_migrations`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    Connection,
    Double,
    Engine,
    ForeignKey,
    Select,
    String,
    Text,
    UniqueConstraint,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.orm import DeclarativeBase, InstrumentedAttribute, Mapped, mapped_column

from signlookup_index.names import normalize_name

_LONGEST_KEY = 600
"""PostgreSQL cannot index a much longer text."""
_KEYS_PER_QUERY = 500


class Base(DeclarativeBase):
    """This is the base of every table's row. A `str` is TEXT and a `float` is DOUBLE by default."""

    type_annotation_map: ClassVar = {str: Text, float: Double}


class RowWithId(Base):
    """This is the base of the rows whose `id` is never given again once they are deleted."""

    __abstract__ = True
    __table_args__: tuple[Any, ...] = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)


class StateRow(Base):
    """This one row holds the state of the whole index, and its `id` ties it to its folder.

    Readers watch `changes`. `renames` counts the times that stored work was given other glosses.
    """

    __tablename__ = "state"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    changes: Mapped[int] = mapped_column(BigInteger)
    renames: Mapped[int] = mapped_column(BigInteger, server_default="0")
    encoding: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    segments: Mapped[list[dict[str, Any]]] = mapped_column(JSON)


class RecordingRow(Base):
    """This row names a recording, which one or more cameras filmed."""

    __tablename__ = "recordings"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)


class VideoRow(RowWithId):
    """This row stores a `VideoRecord`."""

    __tablename__ = "videos"

    recording_id: Mapped[int] = mapped_column(ForeignKey("recordings.id"), index=True)
    time_offset: Mapped[float]
    path: Mapped[str]
    relative_path: Mapped[str]
    hash: Mapped[str] = mapped_column(String(64))
    size: Mapped[int] = mapped_column(BigInteger)
    modified_ns: Mapped[int] = mapped_column(BigInteger)
    duration: Mapped[float]
    crop: Mapped[list[float] | None] = mapped_column(JSON)
    tracker: Mapped[int]
    fields: Mapped[dict[str, str]] = mapped_column(JSON)
    mappings: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")
    former_paths: Mapped[list[str]] = mapped_column(JSON, server_default="[]")
    subtitles: Mapped[list[str] | None] = mapped_column(JSON)


class TrackRow(Base):
    """This row stores a `TrackRecord`.

    Ids are never used twice, because FAISS segments may still name a track that is gone.
    """

    __tablename__ = "tracks"
    __table_args__ = (
        UniqueConstraint("video_id", "number", name="uq_tracks_number"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    video_id: Mapped[int] = mapped_column(ForeignKey("videos.id", ondelete="CASCADE"))
    number: Mapped[int]
    first_frame: Mapped[int]
    frames: Mapped[int]
    box: Mapped[list[float]] = mapped_column(JSON)
    signer: Mapped[str | None]
    fields: Mapped[dict[str, str]] = mapped_column(JSON)
    key: Mapped[str] = mapped_column(String(32))
    windows: Mapped[int]
    landmarks_crc: Mapped[int] = mapped_column(BigInteger)
    features_crc: Mapped[int] = mapped_column(BigInteger)
    tracklets: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")
    hands_lost: Mapped[float | None]


class GlossRow(RowWithId):
    """This row gives a gloss its id. It is found by `key`, its present name normalized.

    `name` is set once it has been renamed. Until then, each row that uses it has its own spelling.
    """

    __tablename__ = "glosses"

    key: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str | None]


class Queries:
    """This is the base of the objects through which a `Store` reads and writes its tables."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def _rows(self, query: Select, **parameters: object) -> Sequence[Any]:
        with self._engine.connect() as connection:
            return connection.execute(query, parameters).all()

    def _scalars(self, query: Select) -> list[Any]:
        with self._engine.connect() as connection:
            return list(connection.scalars(query))


@contextmanager
def changing(engine: Engine) -> Iterator[Connection]:
    """Begin a transaction after which readers drop what they have cached."""
    with engine.begin() as connection:
        note_change(connection)
        yield connection


def note_change(connection: Connection) -> None:
    """Count a change to the catalog, which makes readers drop what they have cached."""
    connection.execute(update(StateRow).values(changes=StateRow.changes + 1))


def lock_catalog(connection: Connection) -> None:
    """Make other writers wait until this transaction ends, in SQLite and PostgreSQL alike."""
    connection.execute(update(StateRow).values(changes=StateRow.changes))


def insert_row(connection: Connection, table: type[Base], values: dict[str, Any]) -> int:
    """Insert one row and return its id, without the RETURNING that SQLite lacks before 3.35."""
    key = connection.execute(insert(table), values).inserted_primary_key
    assert key is not None
    return int(key[0])


def update_row(
    connection: Connection, table: type[Base], row_id: int, values: Mapping[str, Any]
) -> None:
    """Set some columns of the row with an id."""
    connection.execute(update(table).filter_by(id=row_id).values(values))


def delete_rows(connection: Connection, table: type[Base], ids: Iterable[int]) -> None:
    """Delete rows by id, and note a change if there are any."""
    if ids := list(ids):
        note_change(connection)
    for row_id in ids:
        connection.execute(delete(table).filter_by(id=row_id))


def stored_key(name: str) -> str:
    """Give the value of `GlossRow.key` for a name."""
    return normalize_name(name)[:_LONGEST_KEY]


def present_name(spelling: InstrumentedAttribute[str]) -> ColumnElement[str]:
    """Select the name of a row's gloss, in a query that joins `GlossRow`."""
    return func.coalesce(GlossRow.name, spelling).label("gloss")


def gloss_ids(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    """Map each name to the id of the gloss that has it now, and add the glosses that are new."""
    lock_catalog(connection)
    keys = {name: stored_key(name) for name in names}
    wanted, ids = sorted(set(keys.values())), dict[str, int]()
    for first in range(0, len(wanted), _KEYS_PER_QUERY):
        some = GlossRow.key.in_(wanted[first : first + _KEYS_PER_QUERY])
        rows = connection.execute(select(GlossRow.key, GlossRow.id).where(some))
        ids |= {row.key: row.id for row in rows}
    ids |= {key: insert_row(connection, GlossRow, {"key": key}) for key in wanted if key not in ids}
    return {name: ids[key] for name, key in keys.items()}
