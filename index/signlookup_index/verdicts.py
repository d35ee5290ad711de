"""This table holds the verdicts. They are a person's work, and outlive every video and track."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    Connection,
    Double,
    Engine,
    ForeignKey,
    Select,
    String,
    Text,
    bindparam,
    delete,
    func,
    select,
    update,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.records import Box
from signlookup_index.schema import (
    Base,
    GlossRow,
    TrackRow,
    gloss_ids,
    insert_row,
    lock_catalog,
    note_change,
    present_name,
    stored_key,
)


class VerdictRow(Base):
    """A change of mind is a new row. The old one stays, `replaced_by` it, for undo."""

    __tablename__ = "verdicts"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    gloss: Mapped[str] = mapped_column(Text)
    gloss_id: Mapped[int] = mapped_column(
        ForeignKey("glosses.id", name="fk_verdicts_gloss"), index=True
    )
    uid: Mapped[str] = mapped_column(String(32), index=True, unique=True)
    source: Mapped[str] = mapped_column(Text, server_default="")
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
    track_key: Mapped[str | None] = mapped_column(String(32), index=True)
    fingerprints: Mapped[str] = mapped_column(Text, server_default="")
    former: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")


class VerdictLocation(NamedTuple):
    """A location says where a verdict lay, as a file that was written then would give it."""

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
    """This is a stored verdict. `made` is in ISO 8601 and UTC, and `uid` is its id anywhere.

    `gloss` is the present name of the gloss that was given as `given_gloss`. `source` is the name
    of the file that it was imported from, if any.

    The rest says where it lay when it was last placed. Times are seconds of the file named `video`:
    the recording's times plus `offset`. The proposed ones are the hit's, before the annotator moved
    them. It is on the track `track_key`, and finds another by its `fingerprints`. `former` is where
    it has lain before.
    """

    gloss: str
    given_gloss: str
    uid: str
    source: str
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
    fingerprints: str = ""
    former: tuple[VerdictLocation, ...] = ()
    replaced_by: int | None = None
    id: int = 0


class Outline(NamedTuple):
    """An outline is enough of a verdict to count it, and is several times quicker to read."""

    gloss: str
    accepted: bool
    annotator: str
    made: str
    track_key: str
    start: float
    end: float
    proposed_start: float
    proposed_end: float
    uid: str
    id: int


NewVerdict = tuple[VerdictRecord, Sequence[str]]
"""This is a verdict to store, with the uids of those that it replaces."""

_GLOSS = present_name(VerdictRow.gloss)


def _select(names: Iterable[str]) -> Select:
    renamed = {"gloss": _GLOSS, "given_gloss": VerdictRow.gloss.label("given_gloss")}
    columns = (renamed[name] if name in renamed else getattr(VerdictRow, name) for name in names)
    return select(*columns).select_from(VerdictRow).join(GlossRow)


_OUTLINES = _select(Outline._fields)
_RECORDS = _select(field.name for field in fields(VerdictRecord))
_BOX, _FORMER = map(_RECORDS.selected_columns.keys().index, ("box", "former"))
_MANY_TRACKS = 500
"""The verdicts of more are read with all the rest, since SQL takes only so many values."""
_UNPLACED = func.coalesce(VerdictRow.track_key, "").not_in(select(TrackRow.key))
_UPDATE = update(VerdictRow).where(VerdictRow.id == bindparam("which"))
_STANDS = VerdictRow.replaced_by.is_(None)
_ACCEPTS = VerdictRow.accepted.is_(True)
_PLACE = (
    "recording", "signer", "video", "video_hash", "offset", "track", "box",
    "start", "end", "proposed_start", "proposed_end", "track_key", "fingerprints", "former",
)  # fmt: skip


class VerdictTable:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def all(self, gloss: str | None = None, *, replaced: bool = False) -> list[VerdictRecord]:
        """List those that stand, oldest first, and with `replaced` the others too."""
        chosen = _RECORDS if replaced else _RECORDS.where(_STANDS)
        return self._read(
            chosen if gloss is None else chosen.where(GlossRow.key == stored_key(gloss))
        )

    def unplaced(self) -> list[VerdictRecord]:
        """List those that are on no track of the index, whether they stand or not."""
        return self._read(_RECORDS.where(_UNPLACED))

    def unplaced_ids(self) -> list[int]:
        """List the ids of those that stand, and are on no track."""
        with self._engine.connect() as connection:
            return list(connection.scalars(select(VerdictRow.id).where(_UNPLACED, _STANDS)))

    def without_fingerprint(
        self, video_hashes: Collection[str] | None = None
    ) -> list[VerdictRecord]:
        """List the standing ones that have neither track nor trace, as in the first release."""
        bare = [VerdictRow.track_key.is_(None), VerdictRow.fingerprints == ""]
        if video_hashes is not None and len(video_hashes) <= _MANY_TRACKS:
            bare.append(VerdictRow.video_hash.in_(video_hashes))
        return self._read(_RECORDS.where(_STANDS, *bare))

    def outlines(
        self, track_keys: Collection[str], span: tuple[float, float] | None = None
    ) -> list[Outline]:
        """Outline the verdicts that stand on these tracks, and reach into a span, oldest first."""
        chosen, row = _OUTLINES.where(_STANDS), VerdictRow
        if span:
            chosen = chosen.where((row.end > span[0]) | (row.proposed_end > span[0]))
            chosen = chosen.where((row.start < span[1]) | (row.proposed_start < span[1]))
        if len(track_keys) <= _MANY_TRACKS:
            chosen = chosen.where(VerdictRow.track_key.in_(track_keys))
        with self._engine.connect() as connection:
            outlines = map(Outline._make, connection.execute(chosen.order_by(VerdictRow.id)).all())
            return [outline for outline in outlines if outline.track_key in track_keys]

    def accepted_glosses(self) -> list[tuple[str, str | None]]:
        """List each gloss that a standing verdict accepts, with the key of each track of those."""
        chosen = _select(["gloss", "track_key"]).where(_STANDS, _ACCEPTS).distinct()
        with self._engine.connect() as connection:
            return [(gloss, track_key) for gloss, track_key in connection.execute(chosen)]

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
            GlossRow.key.contains(part, autoescape=True),
        )
        chosen = chosen if accepted is None else chosen.where(VerdictRow.accepted == accepted)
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
        placed = VerdictRow.__table__.join(GlossRow).outerjoin(
            TrackRow, TrackRow.key == VerdictRow.track_key
        )
        sums = func.count(), func.sum(VerdictRow.id), func.sum(TrackRow.id)
        standing = select(GlossRow.key, *sums).where(_STANDS)
        with self._engine.connect() as connection:
            rows = connection.execute(standing.select_from(placed).group_by(GlossRow.key))
            return {row[0]: str(row[1:]) for row in rows}

    def annotators(self) -> list[str]:
        """Each spelling, in the order of first use."""
        names = select(VerdictRow.annotator).group_by(VerdictRow.annotator)
        with self._engine.connect() as connection:
            return list(connection.scalars(names.order_by(func.min(VerdictRow.id))))

    @contextmanager
    def adding(self) -> Iterator[Callable[[Sequence[NewVerdict]], list[int]]]:
        """Give a function that stores verdicts and returns their ids. Other writers wait meanwhile.

        What is read inside therefore stays true. Read first and then store once, since SQLite may
        make readers wait for what has been stored.
        """
        with self._engine.begin() as connection:
            lock_catalog(connection)
            yield partial(_add, connection)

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

    def remove(self, ids: Iterable[int]) -> None:
        """Delete verdicts for good."""
        with self._engine.begin() as connection:
            note_change(connection)
            for verdict_id in ids:
                connection.execute(delete(VerdictRow).filter_by(id=verdict_id))


def _add(connection: Connection, verdicts: Sequence[NewVerdict]) -> list[int]:
    glosses, ids = gloss_ids(connection, (record.gloss for record, _ in verdicts)), []
    replacing = update(VerdictRow).where(VerdictRow.uid == bindparam("which"))
    for record, replaced in verdicts:
        values = vars(record) | {"gloss": record.given_gloss, "gloss_id": glosses[record.gloss]}
        del values["id"], values["given_gloss"]
        ids.append(insert_row(connection, VerdictRow, values))
        for uid in replaced:
            connection.execute(replacing, {"which": uid, "replaced_by": ids[-1]})
    return ids


def _record(row: Any) -> VerdictRecord:
    values, box, former = list(row), row[_BOX], row[_FORMER]
    values[_BOX] = box and tuple(box)
    values[_FORMER] = tuple(
        VerdictLocation._make(tuple(x) if isinstance(x, list) else x for x in location)
        for location in former
    )
    return VerdictRecord(*values)
