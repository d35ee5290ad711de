"""The catalog's tables. A change here needs a new revision in `signlookup_migrations`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Double,
    ForeignKey,
    String,
    Text,
    UniqueConstraint,
    insert,
    update,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class StateRow(Base):
    """This one row ties the catalog to its folder.

    Readers watch `changes`. `renames` counts the times that stored work was given other glosses.
    """

    __tablename__ = "state"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    changes: Mapped[int] = mapped_column(BigInteger)
    renames: Mapped[int] = mapped_column(BigInteger, server_default="0")
    encoding: Mapped[dict[str, Any] | None] = mapped_column(JSON)
    segments: Mapped[list[dict[str, Any]]] = mapped_column(JSON)


def note_change(connection: Connection) -> None:
    """Makes readers look again at what they have kept."""
    connection.execute(update(StateRow).values(changes=StateRow.changes + 1))


def lock_catalog(connection: Connection) -> None:
    """Make other writers wait until this transaction ends, in SQLite and PostgreSQL alike."""
    connection.execute(update(StateRow).values(changes=StateRow.changes))


def insert_row(connection: Connection, table: type[Base], values: dict[str, Any]) -> int:
    """Insert one row and return its id, without the RETURNING that SQLite lacks before 3.35."""
    key = connection.execute(insert(table), values).inserted_primary_key
    assert key is not None
    return int(key[0])


class RecordingRow(Base):
    __tablename__ = "recordings"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(Text, unique=True)


class VideoRow(Base):
    __tablename__ = "videos"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    recording_id: Mapped[int] = mapped_column(ForeignKey("recordings.id"), index=True)
    time_offset: Mapped[float] = mapped_column(Double)
    path: Mapped[str] = mapped_column(Text)
    relative_path: Mapped[str] = mapped_column(Text)
    hash: Mapped[str] = mapped_column(String(64))
    size: Mapped[int] = mapped_column(BigInteger)
    modified_ns: Mapped[int] = mapped_column(BigInteger)
    duration: Mapped[float] = mapped_column(Double)
    crop: Mapped[list[float] | None] = mapped_column(JSON)
    tracker: Mapped[int]
    fields: Mapped[dict[str, str]] = mapped_column(JSON)
    mappings: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")
    former_paths: Mapped[list[str]] = mapped_column(JSON, server_default="[]")
    subtitles: Mapped[list[str] | None] = mapped_column(JSON)


class TrackRow(Base):
    """Ids are never used twice, because FAISS segments may still name a track that is gone."""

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
    signer: Mapped[str | None] = mapped_column(Text)
    fields: Mapped[dict[str, str]] = mapped_column(JSON)
    key: Mapped[str] = mapped_column(String(32))
    windows: Mapped[int]
    landmarks_crc: Mapped[int] = mapped_column(BigInteger)
    features_crc: Mapped[int] = mapped_column(BigInteger)
    stays: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")
    hands_lost: Mapped[float | None] = mapped_column(Double)
