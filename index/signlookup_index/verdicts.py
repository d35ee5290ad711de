"""This module stores the verdicts. They are a person's work, and outlive every video and track."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import (
    JSON,
    Connection,
    ForeignKey,
    Index,
    Select,
    String,
    bindparam,
    case,
    delete,
    func,
    literal_column,
    select,
    update,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.database import id_among, read_columns
from signlookup_index.numbering import Numbering
from signlookup_index.records import Box
from signlookup_index.schema import (
    GlossRow,
    Queries,
    RowWithId,
    TrackRow,
    changing,
    delete_rows,
    gloss_ids,
    insert_row,
    lock_catalog,
    present_name,
    stored_key,
)

_MANY_TRACKS = 500
"""A query for more tracks reads all verdicts, since SQLite takes only so many parameters."""

VerdictKind = Literal["hit", "gloss", "placeholder", "dropped", "finished"]
"""A verdict answers a "hit" of a search, or gives a "gloss" to a sign in the glossing view.

The other kinds have an empty gloss. A "placeholder" marks a sign that has no gloss, "dropped" marks
a span that is not to be proposed as a sign, and "finished" says that its span has no other signs
than those that it lists.
"""


class VerdictRow(RowWithId):
    """This row stores a `VerdictRecord`.

    A change of mind is a new row. The old one is kept, `replaced_by` it, for undo.
    """

    __tablename__ = "verdicts"
    __table_args__ = (
        Index("ix_verdicts_standing", "track_key", "replaced_by"),
        {"sqlite_autoincrement": True},
    )

    gloss: Mapped[str]
    gloss_id: Mapped[int] = mapped_column(
        ForeignKey("glosses.id", name="fk_verdicts_gloss"), index=True
    )
    uid: Mapped[str] = mapped_column(String(32), index=True, unique=True)
    source: Mapped[str] = mapped_column(server_default="")
    accepted: Mapped[bool]
    annotator: Mapped[str] = mapped_column(index=True)
    made: Mapped[str] = mapped_column(String(32))
    recording: Mapped[str]
    signer: Mapped[str | None]
    video: Mapped[str]
    video_hash: Mapped[str | None] = mapped_column(String(64))
    offset: Mapped[float]
    track: Mapped[int]
    box: Mapped[list[float] | None] = mapped_column(JSON)
    start: Mapped[float]
    end: Mapped[float]
    proposed_start: Mapped[float]
    proposed_end: Mapped[float]
    score: Mapped[float | None]
    replaced_by: Mapped[int | None]
    track_key: Mapped[str | None] = mapped_column(String(32), index=True)
    fingerprints: Mapped[str] = mapped_column(server_default="")
    former: Mapped[list[Any]] = mapped_column(JSON, server_default="[]")
    kind: Mapped[str] = mapped_column(String(16), server_default="hit", index=True)
    hand: Mapped[str | None] = mapped_column(String(8))
    signs: Mapped[str] = mapped_column(server_default="")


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
    of the file that it was imported from, if any. `hand` is left, right or both, if it was given.
    `signs` lists those of a finished stretch, in seconds from its proposed start.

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
    kind: VerdictKind = "hit"
    hand: str | None = None
    signs: str = ""


class VerdictSummary(NamedTuple):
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
    score: float | None
    uid: str
    id: int
    kind: VerdictKind
    hand: str | None
    signs: str


class VerdictArrays(NamedTuple):
    """These arrays say where some verdicts lie. `rows_of` maps each track's key to its positions.

    `gloss` numbers their glosses. `start` and `end` cover both the proposed and the corrected span.
    A verdict `rejects_hit` only if those two are the same.
    """

    id: np.ndarray
    gloss: np.ndarray
    start: np.ndarray
    end: np.ndarray
    rejects_hit: np.ndarray
    is_finished: np.ndarray
    rows_of: dict[str | None, np.ndarray]


NewVerdict = tuple[VerdictRecord, Sequence[str]]
"""This is a verdict to store, with the uids of those that it replaces."""

_GLOSS = present_name(VerdictRow.gloss)


def _select(names: Iterable[str]) -> Select:
    renamed = {"gloss": _GLOSS, "given_gloss": VerdictRow.gloss.label("given_gloss")}
    columns = (renamed[name] if name in renamed else getattr(VerdictRow, name) for name in names)
    return select(*columns).select_from(VerdictRow).join(GlossRow)


_OUTLINES = _select(VerdictSummary._fields)
_RECORDS = _select(field.name for field in fields(VerdictRecord))
_BOX, _FORMER = map(_RECORDS.selected_columns.keys().index, ("box", "former"))
_UNPLACED = func.coalesce(VerdictRow.track_key, "").not_in(select(TrackRow.key))
_UPDATE = update(VerdictRow).where(VerdictRow.id == bindparam("which"))
_STANDING = VerdictRow.replaced_by.is_(None)
_ACCEPTS = VerdictRow.accepted.is_(True)
_HAS_GLOSS = VerdictRow.gloss != ""
_ANY_WITHOUT_TRACK = select(VerdictRow.id).where(VerdictRow.track_key.is_(None)).limit(1)
_START, _END = VerdictRow.start, VerdictRow.end
_FIRST, _LAST = VerdictRow.proposed_start, VerdictRow.proposed_end
_REJECTS_HIT = ~_ACCEPTS & (VerdictRow.kind == "hit") & (_START == _FIRST) & (_END == _LAST)
_ARRAYS = _select(["id", "gloss", "track_key"]).add_columns(
    case((_START < _FIRST, _START), else_=_FIRST),
    case((_END > _LAST, _END), else_=_LAST),
    case((_REJECTS_HIT, 1), (VerdictRow.kind == "finished", 2), else_=0),
)
_LOCATION_COLUMNS = (
    "recording", "signer", "video", "video_hash", "offset", "track", "box",
    "start", "end", "proposed_start", "proposed_end", "track_key", "fingerprints", "former",
)  # fmt: skip


class VerdictTable(Queries):
    """This table holds the verdicts. One is "standing" until a later one replaces it."""

    def all(self, gloss: str | None = None, *, replaced: bool = False) -> list[VerdictRecord]:
        """List the standing verdicts, oldest first, and with `replaced` the others too."""
        query = _RECORDS if replaced else _RECORDS.where(_STANDING)
        if gloss is not None:
            query = query.where(GlossRow.key == stored_key(gloss), _HAS_GLOSS)
        return self._read(query)

    def unplaced(self) -> list[VerdictRecord]:
        """List the verdicts that are on no track of the index, standing or not."""
        return self._read(_RECORDS.where(_UNPLACED))

    def unplaced_ids(self) -> list[int]:
        """List the ids of the standing verdicts that are on no track."""
        return self._scalars(select(VerdictRow.id).where(_UNPLACED, _STANDING))

    def without_fingerprint(
        self, video_hashes: Collection[str] | None = None
    ) -> list[VerdictRecord]:
        """List the standing verdicts with no track and no fingerprint, as the first release made.

        `video_hashes` narrows the list to those files, unless there are very many of them.
        """
        if not self._rows(_ANY_WITHOUT_TRACK):
            return []
        bare = [VerdictRow.track_key.is_(None), VerdictRow.fingerprints == ""]
        if video_hashes is not None and len(video_hashes) <= _MANY_TRACKS:
            bare.append(VerdictRow.video_hash.in_(video_hashes))
        return self._read(_RECORDS.where(_STANDING, *bare))

    def summaries(
        self, track_keys: Collection[str], span: tuple[float, float] | None = None
    ) -> list[VerdictSummary]:
        """Outline the verdicts that stand on these tracks, and reach into a span, oldest first."""
        query, row = _OUTLINES.where(_STANDING), VerdictRow
        if span:
            query = query.where((row.end > span[0]) | (row.proposed_end > span[0]))
            query = query.where((row.start < span[1]) | (row.proposed_start < span[1]))
        if len(track_keys) <= _MANY_TRACKS:
            query = query.where(VerdictRow.track_key.in_(track_keys))
        outlines = map(VerdictSummary._make, self._rows(query.order_by(VerdictRow.id)))
        return [outline for outline in outlines if outline.track_key in track_keys]

    def summaries_by_id(self, ids: Sequence[int]) -> list[VerdictSummary]:
        """Outline the verdicts that have these ids."""
        rows = self._rows(_OUTLINES.where(id_among(VerdictRow.id, ids))) if ids else ()
        return list(map(VerdictSummary._make, rows))

    def columns(self, track_keys: Collection[str] | None, glosses: Numbering[str]) -> VerdictArrays:
        """Read the verdicts that stand on at least these tracks, or with None on any, as arrays."""
        query = _ARRAYS.where(_STANDING)
        if track_keys is not None and len(track_keys) <= _MANY_TRACKS:
            query = query.where(VerdictRow.track_key.in_(track_keys))
        ids, names, keys, starts, ends, kinds = read_columns(self._engine, query)
        tracks, kind = Numbering[str | None](), np.fromiter(kinds, int)
        track = tracks.of(keys)
        rows = np.split(np.argsort(track, kind="stable"), np.bincount(track).cumsum())
        return VerdictArrays(
            np.fromiter(ids, int), glosses.of(names), np.fromiter(starts, float),
            np.fromiter(ends, float), kind == 1, kind == 2, dict(zip(tracks, rows, strict=False)),
        )  # fmt: skip

    def spans(self, track_key: str) -> dict[int, tuple[float, float]]:
        """Map the id of each verdict that stands on a track to its start and end."""
        spans = select(VerdictRow.id, VerdictRow.start, VerdictRow.end)
        rows = self._rows(spans.where(VerdictRow.track_key == track_key, _STANDING))
        return {number: (start, end) for number, start, end in rows}

    def accepted_glosses(self) -> list[tuple[str, str | None]]:
        """List the distinct pairs of gloss and track key among the standing accepted verdicts."""
        query = _select(["gloss", "track_key"]).where(_STANDING, _ACCEPTS, _HAS_GLOSS)
        return [(gloss, track_key) for gloss, track_key in self._rows(query.distinct())]

    def given_glosses(self) -> set[str]:
        """Find the keys of the glosses that signs have been given in the glossing view."""
        given = select(VerdictRow.gloss_id).where(_STANDING, _ACCEPTS, VerdictRow.kind == "gloss")
        return set(self._scalars(select(GlossRow.key).where(GlossRow.id.in_(given))))

    def finished(self) -> list[tuple[str | None, float, float]]:
        """List the track key, the start and the end of each span that is marked as finished."""
        spans = select(VerdictRow.track_key, VerdictRow.start, VerdictRow.end)
        rows = self._rows(spans.where(VerdictRow.kind == "finished", _STANDING, _ACCEPTS))
        return [(track_key, start, end) for track_key, start, end in rows]

    def versions(self) -> dict[str | None, tuple[int, int]]:
        """Map each track key to two numbers that change whenever a verdict there comes or goes."""
        sums = select(VerdictRow.track_key, func.count(), func.sum(VerdictRow.id)).where(_STANDING)
        rows = self._rows(sums.group_by(VerdictRow.track_key))
        return {key: (count, int(total)) for key, count, total in rows}

    def track_keys(self) -> set[str | None]:
        """Find the keys of the tracks on which there are verdicts, standing or not."""
        return set(self._scalars(select(VerdictRow.track_key).distinct()))

    def counts(self) -> dict[bool, int]:
        """Count the standing verdicts that accept a gloss (True) and that reject one (False)."""
        counts = select(VerdictRow.accepted, func.count()).where(_STANDING, _HAS_GLOSS)
        rows = self._rows(counts.group_by(VerdictRow.accepted))
        return {True: 0, False: 0} | {row[0]: row[1] for row in rows}

    def latest(
        self, annotators: Iterable[str], part: str, accepted: bool | None, most: int
    ) -> list[VerdictRecord]:
        """List some annotators' newest standing verdicts whose gloss key contains `part`."""
        query = _RECORDS.where(
            _STANDING,
            _HAS_GLOSS,
            VerdictRow.annotator.in_(annotators),
            GlossRow.key.contains(part, autoescape=True),
        )
        query = query if accepted is None else query.where(VerdictRow.accepted == accepted)
        return self._read(query.order_by(VerdictRow.id.desc()).limit(most))

    def _read(self, query: Select) -> list[VerdictRecord]:
        return [_record(row) for row in self._rows(query.order_by(VerdictRow.id))]

    def version(self, kind: VerdictKind | None = None) -> tuple[int, int]:
        """Give two numbers that change whenever a verdict, or one of a `kind`, comes or goes."""
        which = [VerdictRow.kind == kind] if kind else []
        with self._engine.connect() as connection:
            count = connection.scalar(select(func.count()).select_from(VerdictRow).where(*which))
            return count or 0, connection.scalar(select(func.max(VerdictRow.id)).where(*which)) or 0

    def stamps(self) -> dict[str, str]:
        """Map each gloss key to a text that changes with its standing verdicts and their tracks."""
        # Without the sum, SQLite would seek each row through an index, which takes twice as long.
        gloss_id = (VerdictRow.gloss_id + literal_column("0")).label("number")
        sums = func.count(), func.sum(VerdictRow.id), func.sum(TrackRow.id)
        placed = VerdictRow.__table__.outerjoin(TrackRow, TrackRow.key == VerdictRow.track_key)
        standing = select(gloss_id, *sums).select_from(placed).where(_STANDING, _HAS_GLOSS)
        by_id = standing.group_by(gloss_id).subquery()
        rows = self._rows(select(GlossRow.key, by_id).join(by_id, by_id.c.number == GlossRow.id))
        return {row[0]: str(row[2:]) for row in rows}

    def annotators(self) -> list[str]:
        """List each spelling of an annotator's name, in the order of first use."""
        names = select(VerdictRow.annotator).group_by(VerdictRow.annotator)
        return self._scalars(names.order_by(func.min(VerdictRow.id)))

    @contextmanager
    def adding(self) -> Iterator[Callable[[Sequence[NewVerdict]], list[int]]]:
        """Give a function that stores verdicts and returns their ids. Other writers wait meanwhile.

        What is read inside therefore stays true. Read first and then store once, since SQLite may
        make readers wait for what has been stored.
        """
        with self._engine.begin() as connection:
            lock_catalog(connection)
            yield partial(_insert_verdicts, connection)

    def undo(self, annotators: Iterable[str], verdict_id: int | None) -> VerdictRecord | None:
        """Take back and return one verdict of these annotators: by default, their last."""
        query = _RECORDS.where(VerdictRow.annotator.in_(annotators)).order_by(VerdictRow.id.desc())
        if verdict_id is not None:
            query = query.where(VerdictRow.id == verdict_id)
        with self._engine.begin() as connection:
            row = connection.execute(query.limit(1)).first()
            if row is None:
                return None
            earlier = update(VerdictRow).filter_by(replaced_by=row.id)
            connection.execute(earlier.values(replaced_by=row.replaced_by))
            connection.execute(delete(VerdictRow).filter_by(id=row.id))
        return _record(row)

    def move(self, records: Iterable[VerdictRecord]) -> None:
        """Store where each verdict now lies. What it says, and whether it stands, is kept."""
        places = [
            {"which": r.id} | {name: getattr(r, name) for name in _LOCATION_COLUMNS}
            for r in records
        ]
        if places:
            with changing(self._engine) as connection:
                connection.execute(_UPDATE, places)

    def remove(self, ids: Iterable[int]) -> None:
        """Delete verdicts for good."""
        with changing(self._engine) as connection:
            delete_rows(connection, VerdictRow, ids)


def _insert_verdicts(connection: Connection, verdicts: Sequence[NewVerdict]) -> list[int]:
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
