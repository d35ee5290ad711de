"""Verdicts are a person's work, so they refer to no other table and outlive every one."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

from sqlalchemy import JSON, Double, Engine, String, Text, delete, insert, select, update
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.records import Box
from signlookup_index.schema import Base


class VerdictRow(Base):
    """A change of mind is a new row. The old one stays, `replaced_by` it, for undo."""

    __tablename__ = "verdicts"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    gloss: Mapped[str] = mapped_column(Text)
    gloss_key: Mapped[str] = mapped_column(Text, index=True)
    accepted: Mapped[bool]
    annotator: Mapped[str] = mapped_column(Text)
    made: Mapped[str] = mapped_column(String(32))
    recording: Mapped[str] = mapped_column(Text)
    signer: Mapped[str | None] = mapped_column(Text)
    video: Mapped[str] = mapped_column(Text)
    video_hash: Mapped[str | None] = mapped_column(String(64))
    offset: Mapped[float] = mapped_column(Double)
    track: Mapped[int]
    box: Mapped[list[float] | None] = mapped_column(JSON)
    start: Mapped[float] = mapped_column(Double)
    end: Mapped[float] = mapped_column(Double)
    proposed_start: Mapped[float] = mapped_column(Double)
    proposed_end: Mapped[float] = mapped_column(Double)
    score: Mapped[float | None] = mapped_column(Double)
    replaced_by: Mapped[int | None]


@dataclass(frozen=True)
class VerdictRecord:
    """As things stood when it was `made` (ISO 8601, UTC).

    Times are seconds of the file named `video`: the recording's times plus `offset`. The
    proposed ones are the hit's, before the annotator moved them.
    """

    gloss: str
    gloss_key: str
    accepted: bool
    annotator: str
    made: str
    recording: str
    signer: str | None
    video: str
    video_hash: str | None
    offset: float
    track: int
    box: Box | None
    start: float
    end: float
    proposed_start: float
    proposed_end: float
    score: float | None
    id: int = 0


_RECORDS = select(*(getattr(VerdictRow, field.name) for field in fields(VerdictRecord)))


class VerdictTable:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def standing(self, gloss_key: str | None = None) -> list[VerdictRecord]:
        """Those not replaced, oldest first."""
        chosen = _RECORDS.where(VerdictRow.replaced_by.is_(None)).order_by(VerdictRow.id)
        if gloss_key is not None:
            chosen = chosen.where(VerdictRow.gloss_key == gloss_key)
        with self.engine.connect() as connection:
            return [_record(row) for row in connection.execute(chosen)]

    def add(self, verdicts: Iterable[tuple[VerdictRecord, Sequence[int]]]) -> list[int]:
        """Each record with the ids that it replaces, in one transaction. Gives the new ids."""
        ids = []
        with self.engine.begin() as connection:
            for record, replaced in verdicts:
                values = asdict(record)
                del values["id"]
                row = insert(VerdictRow).values(values).returning(VerdictRow.id)
                ids.append(connection.execute(row).scalar_one())
                if replaced:
                    old = update(VerdictRow).where(VerdictRow.id.in_(replaced))
                    connection.execute(old.values(replaced_by=ids[-1]))
        return ids

    def undo(self, annotator: str, verdict_id: int | None = None) -> VerdictRecord | None:
        """Takes back one of the annotator's verdicts, by default the last, and gives it."""
        chosen = _RECORDS.where(VerdictRow.annotator == annotator).order_by(VerdictRow.id.desc())
        if verdict_id is not None:
            chosen = chosen.where(VerdictRow.id == verdict_id)
        with self.engine.begin() as connection:
            row = connection.execute(chosen.limit(1)).first()
            if row is None:
                return None
            later = connection.scalar(select(VerdictRow.replaced_by).filter_by(id=row.id))
            earlier = update(VerdictRow).filter_by(replaced_by=row.id)
            connection.execute(earlier.values(replaced_by=later))
            connection.execute(delete(VerdictRow).filter_by(id=row.id))
        return _record(row)


def _record(row: Any) -> VerdictRecord:
    return VerdictRecord(**row._asdict() | {"box": row.box and tuple(row.box)})
