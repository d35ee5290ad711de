"""This module stores the glosses and the text that were imported from a user's files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import (
    JSON,
    Connection,
    Engine,
    ForeignKey,
    Index,
    Select,
    String,
    Text,
    bindparam,
    case,
    func,
    insert,
    select,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.database import id_among, read_columns
from signlookup_index.numbering import Numbering
from signlookup_index.records import Box
from signlookup_index.schema import (
    Base,
    GlossRow,
    Queries,
    RowWithId,
    TrackRow,
    delete_rows,
    gloss_ids,
    insert_row,
    note_change,
    present_name,
    stored_key,
    update_row,
)
from signlookup_index.sources import SourceRecord, SourceTable

Kind = Literal["glosses", "text"]


class AnnotationSetRow(RowWithId):
    """This row stores an `AnnotationSet`."""

    __tablename__ = "annotation_sets"

    source_id: Mapped[int] = mapped_column(ForeignKey("sources.id", ondelete="CASCADE"), index=True)
    kind: Mapped[str] = mapped_column(String(8))
    track_key: Mapped[str | None] = mapped_column(String(32))
    video: Mapped[str]
    video_hash: Mapped[str] = mapped_column(String(64))
    track: Mapped[int]
    box: Mapped[list[float]] = mapped_column(JSON)
    signer: Mapped[str | None]
    anchors: Mapped[list[Any]] = mapped_column(JSON)
    covered: Mapped[list[Any]] = mapped_column(JSON)
    longest: Mapped[float]
    everyone: Mapped[bool]
    lag: Mapped[float]
    trust: Mapped[float]
    named: Mapped[str]
    shift: Mapped[float]
    drift: Mapped[float]
    followed: Mapped[bool]


class AnnotationRow(Base):
    """This row stores an `AnnotationRecord`."""

    __tablename__ = "annotations"
    __table_args__ = (
        Index("ix_annotations_time", "set_id", "start"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    set_id: Mapped[int] = mapped_column(ForeignKey("annotation_sets.id", ondelete="CASCADE"))
    start: Mapped[float]
    end: Mapped[float]
    value: Mapped[str]
    gloss_id: Mapped[int | None] = mapped_column(ForeignKey("glosses.id"), index=True)
    tier: Mapped[str | None]
    hand: Mapped[str | None] = mapped_column(String(8))
    signer: Mapped[str | None]
    vocabulary_id: Mapped[str | None]
    partial: Mapped[bool]


class TermRow(Base):
    """This row belongs to the text index. Terms sort by code point, so a prefix is a range."""

    __tablename__ = "text_terms"

    term: Mapped[str] = mapped_column(
        Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True
    )
    annotation_id: Mapped[int] = mapped_column(
        ForeignKey("annotations.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    place: Mapped[float] = mapped_column(primary_key=True)


@dataclass(frozen=True)
class AnnotationSet:
    """An annotation set is what one file says about one track, as glosses or as text.

    Times are seconds of `video`, in which it last lay on the track `track_key`. It finds another
    by its `anchors`, which are (start, end, motion fingerprints). `covered` are the stretches that
    it annotates in full, and `longest` is the length of its longest annotation.

    Text may be about `everyone` in the recording. The signing follows it by `lag` seconds, and
    `trust` is the chance that it is this video's text.

    The file calls the video `named`, and its times are less by `shift`. Once the set has `followed`
    its signing into an edited video, the file alone no longer says where it lies. `drift` is the
    part of the shift that the file does not know of.
    """

    source_id: int
    kind: Kind
    track_key: str | None = None
    video: str = ""
    video_hash: str = ""
    track: int = 0
    box: Box = (0.0, 0.0, 1.0, 1.0)
    signer: str | None = None
    anchors: list[tuple[float, float, str]] = field(default_factory=list, hash=False)
    covered: list[tuple[float, float]] = field(default_factory=list, hash=False)
    longest: float = 0.0
    everyone: bool = False
    lag: float = 0.0
    trust: float = 1.0
    named: str = ""
    shift: float = 0.0
    drift: float = 0.0
    followed: bool = False
    id: int = 0


class AnnotationRecord(NamedTuple):
    """A stored annotation is a gloss, a placeholder or a piece of text.

    `value` is what its file says. `gloss` is the present name of the gloss that it counts as, and
    is None for a placeholder and for text. It is `partial` if the signs around it may have no
    glosses, as when it was written into the file from an accepted hit.
    """

    start: float
    end: float
    value: str
    gloss: str | None = None
    tier: str | None = None
    hand: str | None = None
    signer: str | None = None
    vocabulary_id: str | None = None
    partial: bool = False
    set_id: int = 0
    id: int = 0


class AnnotationColumns(NamedTuple):
    """These are a set's annotations as arrays in order of time, which are far quicker to read.

    `name` numbers each one's gloss or, if it has none, its value. `kind` has its position in
    `kinds`, of which only `partial`, `signer`, `set_id` and whether there is a `gloss` hold for it.
    """

    id: np.ndarray
    start: np.ndarray
    end: np.ndarray
    name: np.ndarray
    kind: np.ndarray
    kinds: list[AnnotationRecord]


class GlossCount(NamedTuple):
    """This counts the `annotations` of one set that agree in all the other fields."""

    gloss: str
    gloss_id: int
    vocabulary_id: str | None
    partial: bool
    set_id: int
    annotations: int


class Mention(NamedTuple):
    """A mention is a term in a piece of text. Its `place` there runs from 0 to 1."""

    set_id: int
    annotation_id: int
    start: float
    end: float
    place: float


class NewSet(NamedTuple):
    """This is a set to store. For text, `terms` has each annotation's terms with their places."""

    annotation_set: AnnotationSet
    annotations: Sequence[AnnotationRecord]
    terms: Sequence[Sequence[tuple[str, float]]] = ()


_SETS = select(*(getattr(AnnotationSetRow, column.name) for column in fields(AnnotationSet)))
_GLOSS = case((GlossRow.id.is_not(None), present_name(AnnotationRow.value)))
_ANNOTATIONS = (
    select(
        *(_GLOSS if n == "gloss" else getattr(AnnotationRow, n) for n in AnnotationRecord._fields)
    )
    .select_from(AnnotationRow)
    .outerjoin(GlossRow)
    .order_by(AnnotationRow.start, AnnotationRow.id)
)
_IN_SET = _ANNOTATIONS.where(AnnotationRow.set_id == bindparam("set"))
_BETWEEN = _IN_SET.where(
    AnnotationRow.start.between(bindparam("earliest"), bindparam("last")),
    AnnotationRow.end >= bindparam("first"),
)
_COLUMNS = (
    select(
        AnnotationRow.id,
        AnnotationRow.start,
        AnnotationRow.end,
        AnnotationRow.value,
        # Each column costs as much as the next, so these two share one.
        2 * func.coalesce(AnnotationRow.gloss_id, 0) + case((AnnotationRow.partial, 1), else_=0),
    )
    .where(AnnotationRow.set_id == bindparam("set"))
    .order_by(AnnotationRow.start, AnnotationRow.id)
)
_SIGNED_COLUMNS = _COLUMNS.add_columns(AnnotationRow.signer)
_GROUPS = AnnotationRow.gloss_id, AnnotationRow.vocabulary_id, AnnotationRow.partial
_COUNTS = (
    select(
        func.min(present_name(AnnotationRow.value)), *_GROUPS, AnnotationRow.set_id, func.count()
    )
    .join(GlossRow)
    .group_by(*_GROUPS, AnnotationRow.set_id)
)
_RIVAL_TIERS = (
    select(AnnotationRow.hand)
    .where(AnnotationRow.set_id == bindparam("set"), AnnotationRow.hand != "both")
    .group_by(AnnotationRow.hand, AnnotationRow.signer)
    .having(func.min(AnnotationRow.tier) != func.max(AnnotationRow.tier))
)


class AnnotationTable(Queries):
    """This table holds the imported annotation sets and their annotations."""

    def __init__(self, engine: Engine, sources: SourceTable) -> None:
        super().__init__(engine)
        self._sources = sources

    def sets(self) -> list[AnnotationSet]:
        """List all the sets, oldest first."""
        return self._sets(_SETS)

    def unplaced_sets(self) -> list[AnnotationSet]:
        """List the sets that are on no track of the index."""
        key = func.coalesce(AnnotationSetRow.track_key, "")
        return self._sets(_SETS.where(key.not_in(select(TrackRow.key))))

    def _sets(self, query: Select) -> list[AnnotationSet]:
        rows = self._rows(query.order_by(AnnotationSetRow.id))
        return [_with_tuples(AnnotationSet(*row)) for row in rows]

    def replace(
        self, old: Iterable[int], new: Iterable[NewSet], source: SourceRecord | None = None
    ) -> None:
        """Delete sets by id and add others, in one transaction.

        A `source` is saved in the same transaction, and the new sets then belong to it.
        """
        with self._engine.begin() as connection:
            source_id = source and self._sources.save_in(connection, source)
            delete_rows(connection, AnnotationSetRow, old)
            for added in new:
                note_change(connection)
                _insert_set(connection, added, source_id or added.annotation_set.source_id)

    def update(self, sets: Iterable[AnnotationSet]) -> None:
        """Store each set as it now is. Its annotations stay as they are."""
        with self._engine.begin() as connection:
            for annotation_set in sets:
                note_change(connection)
                update_row(connection, AnnotationSetRow, annotation_set.id, asdict(annotation_set))

    def of_set(self, annotation_set: AnnotationSet) -> list[AnnotationRecord]:
        """List a set's annotations in order of time."""
        return self._read(_IN_SET, set=annotation_set.id)

    def renamed(self) -> dict[int, str]:
        """Map the id of each gloss whose name overrides its annotations' spellings to that name."""
        named = select(GlossRow.id, GlossRow.name).where(GlossRow.name.is_not(None))
        return {row.id: row.name for row in self._rows(named)}

    def columns(
        self,
        annotation_set: AnnotationSet,
        names: Numbering[str],
        renamed: Mapping[int, str],
        *,
        signers: bool,
    ) -> AnnotationColumns:
        """Read a set's annotations as arrays, with their `signers` only if those are needed.

        The glosses that have been `renamed` are given, since a join would take a third longer.
        """
        query = _SIGNED_COLUMNS if signers else _COLUMNS
        read = read_columns(self._engine, query, set=annotation_set.id)
        ids, starts, ends, spelt, shared, *who = read
        gloss_id, partial = np.divmod(np.fromiter(shared, int), 2)
        if renamed:
            spelt = list(map(renamed.get, gloss_id.tolist(), spelt))
        people = Numbering[str | None]()
        codes = partial + 2 * (gloss_id == 0) + 4 * (people.of(*who) if who else people[None])
        distinct = np.flatnonzero(np.bincount(codes))
        kinds = [
            AnnotationRecord(
                0.0, 0.0, "", None if code & 2 else "", signer=people.in_order[code // 4],
                partial=bool(code & 1), set_id=annotation_set.id,
            )
            for code in distinct.tolist()
        ]  # fmt: skip
        kind = np.searchsorted(distinct, codes).astype(np.int32)
        times = np.fromiter(starts, float), np.fromiter(ends, float)
        return AnnotationColumns(np.fromiter(ids, int), *times, names.of(spelt), kind, kinds)

    def with_ids(self, ids: Sequence[int]) -> list[AnnotationRecord]:
        """List the annotations that have these ids, in order of time."""
        return self._read(_ANNOTATIONS.where(id_among(AnnotationRow.id, ids))) if ids else []

    def between(
        self, annotation_set: AnnotationSet, first: float, last: float
    ) -> list[AnnotationRecord]:
        """List the annotations of a set that reach into these seconds, in order of time."""
        times = {"earliest": first - annotation_set.longest, "first": first, "last": last}
        return self._read(_BETWEEN, set=annotation_set.id, **times)

    def of_gloss(self, gloss: str) -> list[AnnotationRecord]:
        """List the annotations that count as this gloss, in all sets."""
        return self._read(_ANNOTATIONS.where(GlossRow.key == stored_key(gloss)))

    def partial(self) -> list[AnnotationRecord]:
        """List the annotations that lie where not every sign is glossed."""
        return self._read(_ANNOTATIONS.where(AnnotationRow.partial.is_(True)))

    def _read(self, query: Select, **values: float) -> list[AnnotationRecord]:
        return list(map(AnnotationRecord._make, self._rows(query, **values)))

    def gloss_counts(self, gloss: str | None = None) -> list[GlossCount]:
        """Count the annotations of each gloss, or of one, in each set."""
        if gloss is not None:
            rows = [*self._rows(_COUNTS.where(GlossRow.key == stored_key(gloss)))]
        else:
            # Sorting one set at a time is three times as quick.
            sets = self._scalars(select(AnnotationSetRow.id).filter_by(kind="glosses"))
            in_set = _COUNTS.where(AnnotationRow.set_id == bindparam("set"))
            with self._engine.connect() as connection:
                rows = [row for n in sets for row in connection.execute(in_set, {"set": n}).all()]
        return sorted(map(GlossCount._make, rows), key=attrgetter("gloss_id", "set_id"))

    def has_rival_tiers(self, set_id: int) -> bool:
        """Tell whether a set has several tiers for one hand of one signer."""
        return bool(self._rows(_RIVAL_TIERS, set=set_id))

    def mentions(self, term: str, *, prefix: bool) -> list[Mention]:
        """Find a term in the text or, with `prefix`, every term that starts so."""
        row = AnnotationRow
        columns = row.set_id, row.id, row.start, row.end, TermRow.place
        # PostgreSQL takes no collation within BETWEEN.
        found = (TermRow.term >= term) & (TermRow.term <= (f"{term}\U0010ffff" if prefix else term))
        query = select(*columns).select_from(TermRow).join(row).where(found)
        return sorted(map(Mention._make, self._rows(query)))


def _with_tuples(stored: AnnotationSet) -> AnnotationSet:
    """Turn the lists that JSON gave back into tuples, since a mix of the two cannot be sorted."""
    return replace(
        stored,
        box=(*stored.box,),
        anchors=[(*anchor,) for anchor in stored.anchors],
        covered=[(*span,) for span in stored.covered],
    )


def _insert_set(connection: Connection, new: NewSet, source_id: int) -> None:
    values = asdict(new.annotation_set) | {"source_id": source_id}
    del values["id"]
    set_id = insert_row(connection, AnnotationSetRow, values)
    ids = gloss_ids(connection, (a.gloss for a in new.annotations if a.gloss))
    rows = [annotation._asdict() for annotation in new.annotations]
    for row in rows:
        row |= {"set_id": set_id, "gloss_id": ids.get(row.pop("gloss"))}
        del row["id"]
    connection.execute(insert(AnnotationRow), rows)
    if any(new.terms):
        added = select(AnnotationRow.id).filter_by(set_id=set_id).order_by(AnnotationRow.id)
        found = zip(connection.scalars(added).all(), new.terms, strict=True)
        terms = [
            {"term": term, "annotation_id": annotation_id, "place": place}
            for annotation_id, places in found
            for term, place in set(places)
        ]
        connection.execute(insert(TermRow), terms)
