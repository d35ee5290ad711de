"""Glosses and text that mirror a user's files. A layer is what one file says about one track."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    JSON,
    Connection,
    Double,
    Engine,
    ForeignKey,
    Index,
    Select,
    String,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.records import Box
from signlookup_index.schema import Base, TrackRow, insert_row, note_change

Kind = Literal["glosses", "text"]


class LayerRow(Base):
    __tablename__ = "layers"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    source: Mapped[str] = mapped_column(Text)
    kind: Mapped[str] = mapped_column(String(8))
    track_key: Mapped[str | None] = mapped_column(String(32))
    video: Mapped[str] = mapped_column(Text)
    video_hash: Mapped[str] = mapped_column(String(64))
    track: Mapped[int]
    box: Mapped[list[float]] = mapped_column(JSON)
    anchors: Mapped[list[Any]] = mapped_column(JSON)
    covered: Mapped[list[Any]] = mapped_column(JSON)
    longest: Mapped[float] = mapped_column(Double)
    everyone: Mapped[bool]
    lag: Mapped[float] = mapped_column(Double)
    trust: Mapped[float] = mapped_column(Double)
    named: Mapped[str] = mapped_column(Text)
    shift: Mapped[float] = mapped_column(Double)
    followed: Mapped[bool]


class MarkRow(Base):
    __tablename__ = "marks"
    __table_args__ = (Index("ix_marks_time", "layer_id", "start"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    layer_id: Mapped[int] = mapped_column(ForeignKey("layers.id", ondelete="CASCADE"))
    start: Mapped[float] = mapped_column(Double)
    end: Mapped[float] = mapped_column(Double)
    value: Mapped[str] = mapped_column(Text)
    gloss_key: Mapped[str | None] = mapped_column(Text, index=True)
    tier: Mapped[str | None] = mapped_column(Text)
    hand: Mapped[str | None] = mapped_column(String(8))
    signer: Mapped[str | None] = mapped_column(Text)
    vocabulary_id: Mapped[str | None] = mapped_column(Text)
    added: Mapped[bool]


class TermRow(Base):
    """The index of the text. Terms sort by code point, so that a prefix is a range."""

    __tablename__ = "terms"

    term: Mapped[str] = mapped_column(
        Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True
    )
    mark_id: Mapped[int] = mapped_column(
        ForeignKey("marks.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    place: Mapped[float] = mapped_column(Double, primary_key=True)


@dataclass(frozen=True)
class LayerRecord:
    """Times are seconds of `video`, in which it last lay on the track `track_key`.

    `anchors` are (start, end, traces) by which it finds another. `covered` are the stretches that
    its marks fill, but for `added` ones, and `longest` is its longest mark. Text may be about
    `everyone` in the recording; the signing follows it by `lag`, and `trust` is the chance that it
    is this video's.
    Its file calls the video `named`, and gives times that are less by `shift`. Once it has
    `followed` its signing into another video, the file alone no longer says where it lies.
    """

    source: str
    kind: Kind
    track_key: str | None
    video: str
    video_hash: str
    track: int
    box: Box
    anchors: list[tuple[float, float, str]] = field(hash=False)
    covered: list[tuple[float, float]] = field(hash=False)
    longest: float
    everyone: bool = False
    lag: float = 0.0
    trust: float = 1.0
    named: str = ""
    shift: float = 0.0
    followed: bool = False
    id: int = 0


class MarkRecord(NamedTuple):
    """A gloss or a piece of text. Text and placeholders have no `gloss_key`.

    A gloss is `added` if its file says that it was written there from an accepted hit.
    """

    start: float
    end: float
    value: str
    gloss_key: str | None = None
    tier: str | None = None
    hand: str | None = None
    signer: str | None = None
    vocabulary_id: str | None = None
    added: bool = False
    layer_id: int = 0
    id: int = 0


class GlossCount(NamedTuple):
    """How many `marks` of a layer have one gloss and one Signbank id, with a spelling of it."""

    key: str
    vocabulary_id: str | None
    spelling: str
    layer_id: int
    marks: int


class Mention(NamedTuple):
    """A term in a mark of text. Its `place` there runs from 0 to 1."""

    layer_id: int
    mark_id: int
    start: float
    end: float
    place: float


NewLayer = tuple[LayerRecord, Sequence[MarkRecord], Sequence[Sequence[tuple[str, float]]]]
"""A layer, its marks and, for text, each mark's terms with their places."""

_LAYERS = select(*(getattr(LayerRow, column.name) for column in fields(LayerRecord)))
_MARKS = select(*(getattr(MarkRow, name) for name in MarkRecord._fields))
_BETWEEN = _MARKS.where(
    MarkRow.layer_id == bindparam("layer"),
    MarkRow.start.between(bindparam("earliest"), bindparam("last")),
    MarkRow.end >= bindparam("first"),
).order_by(MarkRow.start, MarkRow.id)


class LayerTable:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def all(self) -> list[LayerRecord]:
        return self._layers(_LAYERS)

    def adrift(self) -> list[LayerRecord]:
        """Those on no track of the index."""
        key = func.coalesce(LayerRow.track_key, "")
        return self._layers(_LAYERS.where(key.not_in(select(TrackRow.key))))

    def _layers(self, chosen: Select) -> list[LayerRecord]:
        with self._engine.connect() as connection:
            rows = connection.execute(chosen.order_by(LayerRow.id))
            return [_layer(LayerRecord(*row)) for row in rows]

    def replace(self, old: Iterable[int], new: Iterable[NewLayer]) -> None:
        """Deletes layers by id and adds others, in one transaction."""
        with self._engine.begin() as connection:
            note_change(connection)
            for layer_id in old:
                connection.execute(delete(LayerRow).filter_by(id=layer_id))
            for layer in new:
                _add(connection, *layer)

    def move(self, layers: Sequence[tuple[LayerRecord, float]]) -> None:
        """Stores each as it now is, and adds the seconds to the times of its marks."""
        with self._engine.begin() as connection:
            for layer, shift in layers:
                note_change(connection)
                connection.execute(update(LayerRow).filter_by(id=layer.id).values(asdict(layer)))
                times = {"start": MarkRow.start + shift, "end": MarkRow.end + shift}
                connection.execute(update(MarkRow).filter_by(layer_id=layer.id).values(times))

    def marks(self, layer: LayerRecord) -> list[MarkRecord]:
        return self._marks(_MARKS.filter_by(layer_id=layer.id).order_by(MarkRow.start, MarkRow.id))

    def between(self, layer: LayerRecord, first: float, last: float) -> list[MarkRecord]:
        """Those that reach into these seconds, in order of time."""
        times = {"earliest": first - layer.longest, "first": first, "last": last}
        return self._marks(_BETWEEN, layer=layer.id, **times)

    def of_gloss(self, gloss_key: str) -> list[MarkRecord]:
        return self._marks(_MARKS.filter_by(gloss_key=gloss_key).order_by(MarkRow.id))

    def added(self) -> list[MarkRecord]:
        return self._marks(_MARKS.filter_by(added=True).order_by(MarkRow.id))

    def _marks(self, chosen: Select, **values: float) -> list[MarkRecord]:
        with self._engine.connect() as connection:
            return list(map(MarkRecord._make, connection.execute(chosen, values)))

    def glosses(self) -> list[GlossCount]:
        """Count the marks of each gloss in each layer."""
        key, number, layer = MarkRow.gloss_key, MarkRow.vocabulary_id, MarkRow.layer_id
        counts = select(key, number, func.min(MarkRow.value), layer, func.count())
        with self._engine.connect() as connection:
            rows = connection.execute(counts.where(key.is_not(None)).group_by(key, number, layer))
            return list(map(GlossCount._make, rows))

    def signers(self) -> list[tuple[int, str | None]]:
        """Each layer's id, with each signer that its marks name."""
        chosen = select(MarkRow.layer_id, MarkRow.signer).distinct()
        with self._engine.connect() as connection:
            return [(layer, signer) for layer, signer in connection.execute(chosen)]

    def mentions(self, term: str, *, prefix: bool) -> list[Mention]:
        columns = MarkRow.layer_id, MarkRow.id, MarkRow.start, MarkRow.end, TermRow.place
        # PostgreSQL takes no collation within BETWEEN.
        found = (TermRow.term >= term) & (TermRow.term <= term + "\U0010ffff" * prefix)
        chosen = select(*columns).select_from(TermRow).join(MarkRow).where(found)
        with self._engine.connect() as connection:
            return sorted(map(Mention._make, connection.execute(chosen).all()))


def _layer(stored: LayerRecord) -> LayerRecord:
    """Return the layer with tuples where JSON gave lists, which cannot be sorted among tuples."""
    return replace(
        stored,
        box=(*stored.box,),
        anchors=[(*anchor,) for anchor in stored.anchors],
        covered=[(*span,) for span in stored.covered],
    )


def _add(
    connection: Connection,
    layer: LayerRecord,
    marks: Sequence[MarkRecord],
    terms: Sequence[Sequence[tuple[str, float]]],
) -> None:
    values = {name: value for name, value in asdict(layer).items() if name != "id"}
    layer_id = insert_row(connection, LayerRow, values)
    rows = [dict(zip(MarkRecord._fields[:-1], (*m[:-2], layer_id), strict=True)) for m in marks]
    connection.execute(insert(MarkRow), rows)
    if any(terms):
        ids = connection.scalars(select(MarkRow.id).filter_by(layer_id=layer_id).order_by("id"))
        found = zip(ids.all(), terms, strict=True)
        indexed = [{"term": t, "mark_id": n, "place": at} for n, own in found for t, at in set(own)]
        connection.execute(insert(TermRow), indexed)
