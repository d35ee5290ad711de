"""This module remembers the files and folders that were imported, and with which options."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, BigInteger, Connection, Engine, String, select
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.folder import path_columns, resolve_relative
from signlookup_index.schema import (
    Queries,
    RowWithId,
    VideoRow,
    delete_rows,
    insert_row,
    update_row,
)


class SourceRow(RowWithId):
    """This row stores a `SourceRecord`."""

    __tablename__ = "sources"

    path: Mapped[str]
    relative_path: Mapped[str]
    options: Mapped[dict[str, Any]] = mapped_column(JSON)
    is_folder: Mapped[bool]
    forgotten: Mapped[bool]
    size: Mapped[int] = mapped_column(BigInteger)
    modified_ns: Mapped[int] = mapped_column(BigInteger)
    hash: Mapped[str] = mapped_column(String(64))
    footage: Mapped[str] = mapped_column(String(64))


@dataclass(frozen=True)
class SourceRecord:
    """A source is an imported file or folder. Its `path` is where it should be now.

    `size`, `modified_ns` and `hash` describe a file as it was read; the hash is empty if a release
    before 0.4 read it. `footage` is a digest of the videos and signers that the index had then.
    A `forgotten` file lies in an imported folder, but was taken out of the index.
    """

    path: Path
    options: dict[str, Any] = field(default_factory=dict, hash=False)
    is_folder: bool = False
    forgotten: bool = False
    size: int = 0
    modified_ns: int = 0
    hash: str = ""
    footage: str = ""
    id: int = 0


class SourceTable(Queries):
    """This table holds the imported files and folders, and finds them when the index has moved."""

    def __init__(self, engine: Engine, folder: Path) -> None:
        super().__init__(engine)
        self.folder = folder

    def all(self) -> dict[int, SourceRecord]:
        """Map each id to its source. Those that came along with a moved index lie beside it."""
        with self._engine.connect() as connection:
            return {record.id: record for record, _ in self._read(connection)}

    def _read(self, connection: Connection) -> list[tuple[SourceRecord, Any]]:
        rows = connection.execute(select(SourceRow.__table__).order_by(SourceRow.id)).all()
        depth = -1
        if any(resolve_relative(self.folder, row.relative_path) != Path(row.path) for row in rows):
            videos = connection.execute(select(VideoRow.path, VideoRow.relative_path)).all()
            depth = self._depth_moved([*rows, *videos])
        found = []
        for row in rows:
            values = row._asdict()
            relative = values.pop("relative_path")
            moved = _depth(relative) <= depth and not self._is_left_behind(row)
            values["path"] = resolve_relative(self.folder, relative) if moved else Path(row.path)
            found.append((SourceRecord(**values), row))
        return found

    def _depth_moved(self, rows: Sequence[Any]) -> int:
        """Find how many folders above the index were moved or copied with it, or else give -1.

        All that lay in those folders came along, so what is missing there has been deleted.
        """
        depths = (
            _depth(row.relative_path)
            for row in rows
            # The folders above an index exist wherever it is, and so prove nothing.
            if not row.relative_path.endswith("..")
            and (path := resolve_relative(self.folder, row.relative_path)) != Path(row.path)
            and exists(path)
        )
        return max(depths, default=-1)

    def _is_left_behind(self, row: Any) -> bool:
        """Tell whether a source's whole folder is not beside the index, but still where it was."""
        parts, depth = Path(row.relative_path).parts, _depth(row.relative_path)
        if len(parts) <= depth + (0 if row.is_folder else 1):
            return False
        old = Path(row.path).joinpath(*[".."] * (len(parts) - depth - 1))
        new = resolve_relative(self.folder, "/".join(parts[: depth + 1]))
        return not exists(new) and exists(Path(os.path.normpath(old)))

    def save_paths(self) -> None:
        """Store where the sources have been found, if the index was moved or copied."""
        with self._engine.begin() as connection:
            for record, row in self._read(connection):
                columns = path_columns(self.folder, record.path)
                if [row.path, row.relative_path] != list(columns.values()):
                    update_row(connection, SourceRow, row.id, columns)

    def save(self, record: SourceRecord) -> int:
        """Add or update a source, and return its id."""
        with self._engine.begin() as connection:
            return self.save_in(connection, record)

    def save_in(self, connection: Connection, record: SourceRecord) -> int:
        """Do what `save` does, as a part of the caller's transaction."""
        values = asdict(record) | path_columns(self.folder, record.path)
        if not values.pop("id"):
            return insert_row(connection, SourceRow, values)
        update_row(connection, SourceRow, record.id, values)
        return record.id

    def remove(self, ids: Iterable[int]) -> None:
        """Delete sources, with all the annotations that came from them."""
        with self._engine.begin() as connection:
            delete_rows(connection, SourceRow, ids)


def exists(path: Path) -> bool:
    """Tell whether a path leads anywhere. A folder that may not be read raises no error."""
    return os.path.exists(path)  # noqa: PTH110


def _depth(relative_path: str) -> int:
    """Count the folders that a relative path climbs from the index."""
    return relative_path.split("/").count("..")
