"""This module stores the dictionary's examples, with their landmarks and cached features."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import (
    JSON,
    Connection,
    ForeignKey,
    LargeBinary,
    String,
    func,
    insert,
    select,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.errors import StoreError
from signlookup_index.records import Box
from signlookup_index.schema import (
    GlossRow,
    Queries,
    RowWithId,
    delete_rows,
    gloss_ids,
    note_change,
    present_name,
    stored_key,
    update_row,
)


class ExampleRow(RowWithId):
    """This row stores an `ExampleRecord`.

    `landmarks` and `features` are .npz archives. The second is a cache for `features_key`.
    """

    __tablename__ = "examples"

    gloss: Mapped[str]
    gloss_id: Mapped[int] = mapped_column(
        ForeignKey("glosses.id", name="fk_examples_gloss"), index=True
    )
    variant: Mapped[str | None]
    signbank_id: Mapped[str | None]
    path: Mapped[str]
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
    fingerprints: Mapped[str] = mapped_column(server_default="")
    given_gloss: Mapped[str] = mapped_column(server_default="")
    origin: Mapped[str | None]
    source_id: Mapped[int | None]
    signer: Mapped[str | None]
    fields: Mapped[dict[str, str]] = mapped_column(JSON, server_default="{}")


@dataclass(frozen=True)
class ExampleRecord:
    """An example is one performance of a dictionary entry's sign, in a clip or in the corpus.

    `span` is the seconds of the file that were asked for, and the frames are the sign within them.

    An example `in_corpus` has no landmarks of its own, so that they go when its video is removed.
    It is on the track `track_key` of `signer`, and finds another by its motion `fingerprints`.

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


class ExampleTable(Queries):
    """This table holds the dictionary's examples."""

    def all(self, gloss: str | None = None) -> list[ExampleRecord]:
        """List the examples, or those of one gloss, oldest first."""
        columns = [getattr(ExampleRow, column.name) for column in fields(ExampleRecord)[1:]]
        query = select(_GLOSS, *columns).select_from(ExampleRow).join(GlossRow)
        query = query if gloss is None else query.where(GlossRow.key == stored_key(gloss))
        return list(map(_record, self._rows(query.order_by(ExampleRow.id))))

    def glosses(self) -> list[str]:
        """List each spelling of the examples' glosses once."""
        return self._scalars(select(_GLOSS).select_from(ExampleRow).join(GlossRow).distinct())

    def version(self) -> tuple[int, ...]:
        """Give numbers that change whenever an example comes, goes or gets another gloss."""
        sums = func.count(), func.sum(ExampleRow.id), func.sum(ExampleRow.gloss_id)
        return tuple(int(total or 0) for total in self._rows(select(*sums))[0])

    def add(
        self,
        examples: Iterable[tuple[ExampleRecord, Sequence[np.ndarray] | None]],
        replacing: Iterable[int] = (),
    ) -> None:
        """Delete the ids in `replacing` and add examples, in one transaction.

        Each record comes with arrays, or with None if it is in the corpus. The first array is its
        (frames, 75, 3) landmarks, and any others describe a second reading of the clip.
        """
        with self._engine.begin() as connection:
            delete_rows(connection, ExampleRow, replacing)
            for record, arrays in examples:
                landmarks = _pack([a.astype(np.float32) for a in arrays]) if arrays else None
                row = insert(ExampleRow).values(**_values(connection, record), landmarks=landmarks)
                connection.execute(row)

    def update(self, records: Iterable[ExampleRecord]) -> None:
        """Store changed records, and leave their landmarks and features as they are."""
        with self._engine.begin() as connection:
            update_examples(connection, records)

    def remove(self, ids: Iterable[int]) -> None:
        """Delete examples by id."""
        self.add([], replacing=ids)

    def landmarks(self, example_id: int) -> list[np.ndarray]:
        """Read the arrays that were added with an example that is not in the corpus."""
        found = self._scalars(select(ExampleRow.landmarks).filter_by(id=example_id))
        if not any(found):
            raise StoreError("the dictionary has just been changed: try again")
        return _unpack(found[0])

    def features(self, example_id: int, key: str) -> list[np.ndarray] | None:
        """Read an example's cached features, or None if none are cached under this key."""
        cached = select(ExampleRow.features).filter_by(id=example_id, features_key=key)
        found = self._scalars(cached)
        return _unpack(found[0]) if any(found) else None

    def unencoded(self, key: str) -> set[int]:
        """Find the ids of the examples that have no features cached under this key."""
        lacking = select(ExampleRow.id).where(ExampleRow.features_key.is_distinct_from(key))
        return set(self._scalars(lacking))

    def cache_features(self, example_id: int, key: str, arrays: Sequence[np.ndarray]) -> None:
        """Cache an example's features under a key, in place of any that it had."""
        values = {"features_key": key, "features": _pack(arrays)}
        with self._engine.begin() as connection:
            update_row(connection, ExampleRow, example_id, values)


def update_examples(connection: Connection, records: Iterable[ExampleRecord]) -> None:
    """Store changed records as a part of the caller's transaction."""
    for record in records:
        note_change(connection)
        update_row(connection, ExampleRow, record.id, _values(connection, record))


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
