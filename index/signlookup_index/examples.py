"""The dictionary's examples."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import (
    JSON,
    Connection,
    Engine,
    ForeignKey,
    LargeBinary,
    String,
    Text,
    delete,
    insert,
    select,
    update,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.errors import StoreError
from signlookup_index.records import Box
from signlookup_index.schema import Base, GlossRow, gloss_ids, note_change, present_name


class ExampleRow(Base):
    """`landmarks` and `features` are .npz archives. The second is a cache for `features_key`."""

    __tablename__ = "examples"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    gloss: Mapped[str] = mapped_column(Text)
    gloss_id: Mapped[int] = mapped_column(
        ForeignKey("glosses.id", name="fk_examples_gloss"), index=True
    )
    variant: Mapped[str | None] = mapped_column(Text)
    signbank_id: Mapped[str | None] = mapped_column(Text)
    path: Mapped[str] = mapped_column(Text)
    hash: Mapped[str] = mapped_column(String(64))
    span: Mapped[list[float] | None] = mapped_column(JSON)
    first_frame: Mapped[int]
    frames: Mapped[int]
    box: Mapped[list[float]] = mapped_column(JSON)
    tracker: Mapped[int]
    in_corpus: Mapped[bool]
    landmarks: Mapped[bytes | None] = mapped_column(LargeBinary)
    features_key: Mapped[str | None] = mapped_column(String(32))
    features: Mapped[bytes | None] = mapped_column(LargeBinary)
    track_key: Mapped[str | None] = mapped_column(String(32))
    fingerprints: Mapped[str] = mapped_column(Text, server_default="")
    given_gloss: Mapped[str] = mapped_column(Text, server_default="")
    origin: Mapped[str | None] = mapped_column(Text)
    source_id: Mapped[int | None]
    signer: Mapped[str | None] = mapped_column(Text)
    fields: Mapped[dict[str, str]] = mapped_column(JSON, server_default="{}")


@dataclass(frozen=True)
class ExampleRecord:
    """`span` is the seconds of the file that were asked for; the frames are the sign within them.

    An example `in_corpus` has no landmarks of its own, so that they go when its video is removed.
    It is on the track `track_key` of `signer`, and finds another by its `fingerprints`.
    `given_gloss` is the gloss as the folder or list `origin` last gave it, which differs once the
    entry is renamed. `fields` are the other columns of its list, such as Signbank's senses.
    `source_id` is that of the imported file whose annotation it was taken from, which may have been
    forgotten since.
    """

    gloss: str
    variant: str | None
    signbank_id: str | None
    path: Path
    hash: str
    span: tuple[float, float] | None
    first_frame: int
    frames: int
    box: Box
    tracker: int
    in_corpus: bool = False
    track_key: str | None = None
    fingerprints: str = ""
    given_gloss: str = ""
    origin: str | None = None
    fields: dict[str, str] = field(default_factory=dict, hash=False)
    source_id: int | None = None
    signer: str | None = None
    id: int = 0


_GLOSS = present_name(ExampleRow.gloss)


class ExampleTable:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def all(self) -> list[ExampleRecord]:
        """Oldest first."""
        columns = [getattr(ExampleRow, column.name) for column in fields(ExampleRecord)[1:]]
        chosen = select(_GLOSS, *columns).select_from(ExampleRow).join(GlossRow)
        with self._engine.connect() as connection:
            return list(map(_record, connection.execute(chosen.order_by(ExampleRow.id))))

    def glosses(self) -> list[str]:
        """Each spelling once."""
        with self._engine.connect() as connection:
            return list(
                connection.scalars(select(_GLOSS).select_from(ExampleRow).join(GlossRow).distinct())
            )

    def add(
        self,
        examples: Iterable[tuple[ExampleRecord, np.ndarray | None]],
        replacing: Iterable[int] = (),
    ) -> None:
        """Each record with its (frames, 75, 3) landmarks, in one transaction."""
        with self._engine.begin() as connection:
            for old in replacing:
                note_change(connection)
                connection.execute(delete(ExampleRow).where(ExampleRow.id == old))
            for record, points in examples:
                landmarks = None if points is None else _pack([points.astype(np.float32)])
                row = insert(ExampleRow).values(**_values(connection, record), landmarks=landmarks)
                connection.execute(row)

    def update(self, records: Iterable[ExampleRecord]) -> None:
        with self._engine.begin() as connection:
            update_examples(connection, records)

    def remove(self, ids: Iterable[int]) -> None:
        self.add([], replacing=ids)

    def landmarks(self, example_id: int) -> np.ndarray:
        with self._engine.connect() as connection:
            data = connection.scalar(select(ExampleRow.landmarks).filter_by(id=example_id))
        if data is None:
            raise StoreError("the dictionary has just been changed: try again")
        return _unpack(data)[0]

    def features(self, example_id: int, key: str) -> list[np.ndarray] | None:
        cached = select(ExampleRow.features).filter_by(id=example_id, features_key=key)
        with self._engine.connect() as connection:
            data = connection.scalar(cached)
        return None if data is None else _unpack(data)

    def unencoded(self, key: str) -> set[int]:
        """The ids of those with no features kept for this encoding."""
        lacking = select(ExampleRow.id).where(ExampleRow.features_key.is_distinct_from(key))
        with self._engine.connect() as connection:
            return set(connection.scalars(lacking))

    def keep_features(self, example_id: int, key: str, arrays: Sequence[np.ndarray]) -> None:
        with self._engine.begin() as connection:
            row = update(ExampleRow).where(ExampleRow.id == example_id)
            connection.execute(row.values(features_key=key, features=_pack(arrays)))


def update_examples(connection: Connection, records: Iterable[ExampleRecord]) -> None:
    for record in records:
        note_change(connection)
        values = _values(connection, record)
        connection.execute(update(ExampleRow).filter_by(id=record.id).values(values))


def _record(row: Any) -> ExampleRecord:
    typed: dict[str, Any] = {"path": Path(row.path), "box": tuple(row.box)}
    return ExampleRecord(**row._asdict() | typed | {"span": row.span and tuple(row.span)})


def _values(connection: Connection, record: ExampleRecord) -> dict[str, object]:
    values = asdict(record) | {"path": str(record.path), "box": [float(x) for x in record.box]}
    del values["id"]
    return values | {"gloss_id": gloss_ids(connection, [record.gloss])[record.gloss]}


def _pack(arrays: Sequence[np.ndarray]) -> bytes:
    file = io.BytesIO()
    np.savez(file, *arrays)
    return file.getvalue()


def _unpack(data: bytes) -> list[np.ndarray]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return [archive[name] for name in archive.files]
