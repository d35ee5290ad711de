"""Verdicts are a person's work, so they refer to no other table and outlive every one."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    Double,
    Engine,
    Select,
    String,
    Text,
    bindparam,
    delete,
    func,
    select,
    update,
)
from sqlalchemy.orm import Mapped, Session, mapped_column

from signlookup_index.examples import ExampleRecord, update_examples
from signlookup_index.records import Box
from signlookup_index.schema import Base, TrackRow, insert_row, note_change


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
    track_key: Mapped[str | None] = mapped_column(String(32))
    traces: Mapped[str] = mapped_column(Text, server_default="")
    former: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")


class RenameRow(Base):
    """Kept so that verdicts which come back from a file under the old gloss get the new."""

    __tablename__ = "renames"

    old_key: Mapped[str] = mapped_column(Text, primary_key=True)
    gloss: Mapped[str] = mapped_column(Text)
    made: Mapped[str] = mapped_column(String(32), primary_key=True)


class Lie(NamedTuple):
    """Where a verdict lay, as a file that was written then would give it."""

    video: str
    video_hash: str
    recording: str
    offset: float
    track: int
    box: Box
    signer: str | None
    start: float
    end: float


@dataclass(frozen=True)
class VerdictRecord:
    """`made` is in ISO 8601 and UTC. The rest says where it lay when it was last placed.

    Times are seconds of the file named `video`: the recording's times plus `offset`. The
    proposed ones are the hit's, before the annotator moved them. It is on the track `track_key`,
    and finds another by its `traces`. `former` is where it has lain before.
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
    track_key: str | None = None
    traces: str = ""
    former: tuple[Lie, ...] = ()
    replaced_by: int | None = None
    id: int = 0


class Outline(NamedTuple):
    """Enough of a verdict to count it, and several times quicker to read."""

    gloss: str
    accepted: bool
    annotator: str
    made: str
    track_key: str
    start: float
    end: float
    proposed_start: float
    proposed_end: float
    id: int


_OUTLINES = select(*(getattr(VerdictRow, name) for name in Outline._fields))
_RECORDS = select(*(getattr(VerdictRow, field.name) for field in fields(VerdictRecord)))
_BOX, _FORMER = map(_RECORDS.selected_columns.keys().index, ("box", "former"))
_MANY_TRACKS = 500
"""The verdicts of more are read with all the rest, since SQL takes only so many values."""
_ADRIFT = func.coalesce(VerdictRow.track_key, "").not_in(select(TrackRow.key))
_UPDATE = update(VerdictRow).where(VerdictRow.id == bindparam("which"))
_STANDS = VerdictRow.replaced_by.is_(None)
_ACCEPTS = VerdictRow.accepted.is_(True)
_PLACE = (
    "recording", "signer", "video", "video_hash", "offset", "track", "box",
    "start", "end", "proposed_start", "proposed_end", "track_key", "traces", "former",
)  # fmt: skip


class VerdictTable:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def all(self, gloss_key: str | None = None, *, replaced: bool = False) -> list[VerdictRecord]:
        """Oldest first: those that stand, or those too that were `replaced`."""
        chosen = _RECORDS if replaced else _RECORDS.where(VerdictRow.replaced_by.is_(None))
        return self._read(chosen if gloss_key is None else chosen.filter_by(gloss_key=gloss_key))

    def adrift(self) -> list[VerdictRecord]:
        """Those, replaced or not, that are on no track of the index."""
        return self._read(_RECORDS.where(_ADRIFT))

    def adrift_ids(self) -> list[int]:
        """Of those that stand, and are on no track."""
        ids = select(VerdictRow.id).where(_ADRIFT, VerdictRow.replaced_by.is_(None))
        with self._engine.connect() as connection:
            return list(connection.scalars(ids))

    def outlines(self, track_keys: Collection[str], *, rejected: bool = True) -> list[Outline]:
        """Of those that stand there, oldest first."""
        chosen = _OUTLINES.where(_STANDS) if rejected else _OUTLINES.where(_STANDS, _ACCEPTS)
        if len(track_keys) <= _MANY_TRACKS:
            chosen = chosen.where(VerdictRow.track_key.in_(track_keys))
        with self._engine.connect() as connection:
            outlines = map(Outline._make, connection.execute(chosen.order_by(VerdictRow.id)))
            return [outline for outline in outlines if outline.track_key in track_keys]

    def versions(self) -> dict[str | None, tuple[int, int]]:
        """By track key, two numbers that change whenever a verdict there comes or goes."""
        sums = select(VerdictRow.track_key, func.count(), func.sum(VerdictRow.id)).where(_STANDS)
        with self._engine.connect() as connection:
            rows = connection.execute(sums.group_by(VerdictRow.track_key))
            return {key: (count, int(total)) for key, count, total in rows}

    def counts(self) -> dict[bool, int]:
        """How many stand, by whether they accept."""
        counts = select(VerdictRow.accepted, func.count()).where(_STANDS)
        with self._engine.connect() as connection:
            rows = connection.execute(counts.group_by(VerdictRow.accepted))
            return {True: 0, False: 0} | {row[0]: row[1] for row in rows}

    def latest(
        self, annotators: Iterable[str], part: str, accepted: bool | None, most: int
    ) -> list[VerdictRecord]:
        """Their standing verdicts whose gloss key holds `part`, newest first."""
        chosen = _RECORDS.where(
            _STANDS,
            VerdictRow.annotator.in_(annotators),
            VerdictRow.gloss_key.contains(part, autoescape=True),
        )
        chosen = chosen if accepted is None else chosen.filter_by(accepted=accepted)
        return self._read(chosen.order_by(VerdictRow.id.desc()).limit(most))

    def _read(self, chosen: Select) -> list[VerdictRecord]:
        with self._engine.connect() as connection:
            return [_record(row) for row in connection.execute(chosen.order_by(VerdictRow.id))]

    def version(self) -> tuple[int, int]:
        """Changes whenever one is given or taken back."""
        with self._engine.connect() as connection:
            count = connection.scalar(select(func.count()).select_from(VerdictRow))
            return count or 0, connection.scalar(select(func.max(VerdictRow.id))) or 0

    def stamps(self) -> dict[str, str]:
        """By the key of a gloss: what changes with its standing verdicts and their tracks."""
        placed = VerdictRow.__table__.outerjoin(TrackRow, TrackRow.key == VerdictRow.track_key)
        sums = func.count(), func.sum(VerdictRow.id), func.sum(TrackRow.id)
        standing = select(VerdictRow.gloss_key, *sums).where(VerdictRow.replaced_by.is_(None))
        with self._engine.connect() as connection:
            rows = connection.execute(standing.select_from(placed).group_by(VerdictRow.gloss_key))
            return {row[0]: str(row[1:]) for row in rows}

    def annotators(self) -> list[str]:
        """Each spelling, in the order of first use."""
        names = select(VerdictRow.annotator).group_by(VerdictRow.annotator)
        with self._engine.connect() as connection:
            return list(connection.scalars(names.order_by(func.min(VerdictRow.id))))

    def add(self, verdicts: Iterable[tuple[VerdictRecord, Sequence[int]]]) -> list[int]:
        """Each record with the ids that it replaces, in one transaction. Gives the new ids."""
        ids = []
        with self._engine.begin() as connection:
            for record, replaced in verdicts:
                values = {name: value for name, value in vars(record).items() if name != "id"}
                ids.append(insert_row(connection, VerdictRow, values))
                for old in replaced:
                    connection.execute(_UPDATE, {"which": old, "replaced_by": ids[-1]})
        return ids

    def undo(self, annotators: Iterable[str], verdict_id: int | None) -> VerdictRecord | None:
        """Takes back one of their verdicts, by default the last, and gives it."""
        chosen = _RECORDS.where(VerdictRow.annotator.in_(annotators)).order_by(VerdictRow.id.desc())
        if verdict_id is not None:
            chosen = chosen.where(VerdictRow.id == verdict_id)
        with self._engine.begin() as connection:
            row = connection.execute(chosen.limit(1)).first()
            if row is None:
                return None
            earlier = update(VerdictRow).filter_by(replaced_by=row.id)
            connection.execute(earlier.values(replaced_by=row.replaced_by))
            connection.execute(delete(VerdictRow).filter_by(id=row.id))
        return _record(row)

    def move(self, records: Iterable[VerdictRecord]) -> None:
        """Stores where each now lies. What it says, and whether it stands, is left as it is."""
        places = [{"which": r.id} | {name: getattr(r, name) for name in _PLACE} for r in records]
        if places:
            with self._engine.begin() as connection:
                note_change(connection)
                connection.execute(_UPDATE, places)

    def renames(self) -> dict[str, list[tuple[str, str]]]:
        """By the key of a former gloss, oldest first: each gloss that it became, and when."""
        renames: dict[str, list[tuple[str, str]]] = {}
        with self._engine.connect() as connection:
            for row in connection.execute(select(RenameRow.__table__).order_by(RenameRow.made)):
                renames.setdefault(row.old_key, []).append((row.gloss, row.made))
        return renames

    def rename(
        self,
        glosses: Mapping[str, str],
        key: Callable[[str], str],
        made: str,
        examples: Iterable[ExampleRecord],
    ) -> int:
        """Gives the verdicts under each key their new gloss, all at once, and counts them.

        The `examples` are updated in the same transaction, so that the two cannot part.
        """
        with Session(self._engine) as session, session.begin():
            note_change(session.connection())
            update_examples(session.connection(), examples)
            # One query for each gloss, since SQLite before 3.32 takes only 999 parameters.
            queries = (select(VerdictRow).filter_by(gloss_key=old_key) for old_key in glosses)
            rows = [row for query in queries for row in session.scalars(query)]
            for row in rows:
                row.gloss = glosses[row.gloss_key]
                row.gloss_key = key(row.gloss)
            for earlier in session.scalars(select(RenameRow)).all():
                earlier.gloss = glosses.get(key(earlier.gloss), earlier.gloss)
            for old_key, gloss in glosses.items():
                session.merge(RenameRow(old_key=old_key, gloss=gloss, made=made))
            return sum(row.replaced_by is None for row in rows)


def _record(row: Any) -> VerdictRecord:
    values, box, former = list(row), row[_BOX], row[_FORMER]
    values[_BOX] = box and tuple(box)
    values[_FORMER] = tuple(
        Lie._make(tuple(x) if isinstance(x, list) else x for x in lie) for lie in former
    )
    return VerdictRecord(*values)
