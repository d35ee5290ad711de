"""Where dictionary entries were spotted, and how far linking has got.

The tracks that one run sees for the first time form waves, and each entry notes the last wave in
which it was looked for. Progress thus takes a row per entry and per track, not one per pair.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from sqlalchemy import (
    Double,
    Engine,
    ForeignKey,
    Integer,
    String,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
)
from sqlalchemy.orm import Mapped, Session, mapped_column

from signlookup_index.schema import Base


class LinkedEntryRow(Base):
    __tablename__ = "linked_entries"

    gloss: Mapped[str] = mapped_column(Text, primary_key=True)
    fingerprint: Mapped[str] = mapped_column(String(64))
    model: Mapped[str] = mapped_column(Text)
    min_score: Mapped[float] = mapped_column(Double)
    wave: Mapped[int]
    best: Mapped[float] = mapped_column(Double, server_default="0")


class LinkedTrackRow(Base):
    __tablename__ = "linked_tracks"

    track_id: Mapped[int] = mapped_column(
        ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True
    )
    wave: Mapped[int]


class LinkRow(Base):
    """Losers of a contest for a stretch are kept too: they win if the winner is rejected."""

    __tablename__ = "links"

    id: Mapped[int] = mapped_column(primary_key=True)
    gloss: Mapped[str] = mapped_column(
        Text, ForeignKey("linked_entries.gloss", ondelete="CASCADE"), index=True
    )
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id", ondelete="CASCADE"), index=True)
    start: Mapped[float] = mapped_column(Double)
    end: Mapped[float] = mapped_column(Double)
    score: Mapped[float] = mapped_column(Double)


@dataclass(frozen=True)
class LinkedEntry:
    """`fingerprint` stands for the examples and settings, and `model` for what scored them.

    `best` is its highest score so far, had it no rivals.
    """

    gloss: str
    fingerprint: str
    model: str
    min_score: float
    wave: int = 0
    best: float = 0.0


class LinkRecord(NamedTuple):
    """In seconds of the track's video."""

    gloss: str
    track_id: int
    start: float
    end: float
    score: float


class LinkTable:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def entries(self) -> dict[str, LinkedEntry]:
        with self._engine.connect() as connection:
            rows = connection.execute(select(LinkedEntryRow.__table__))
            return {row.gloss: LinkedEntry(**row._asdict()) for row in rows}

    def waves(self, frames: Mapping[int, int], most: int) -> dict[int, int]:
        """The wave of each track, given its frames. New ones form waves of about `most` frames."""
        with self._engine.begin() as connection:
            rows = connection.execute(select(LinkedTrackRow.__table__))
            waves = {row.track_id: row.wave for row in rows}
            reached = connection.scalar(select(func.max(LinkedEntryRow.wave))) or 0
            first, taken, new = max([reached, *waves.values()]) + 1, 0, {}
            for track in (track for track in frames if track not in waves):
                new[track], taken = first + taken // most, taken + frames[track]
            if new:
                values = [{"track_id": track, "wave": wave} for track, wave in new.items()]
                connection.execute(insert(LinkedTrackRow), values)
        return waves | new

    def forget(self, glosses: Iterable[str]) -> None:
        with self._engine.begin() as connection:
            for gloss in glosses:
                connection.execute(delete(LinkedEntryRow).filter_by(gloss=gloss))

    def add(self, batch: Mapping[LinkedEntry, Sequence[LinkRecord]]) -> None:
        """The entries' progress and their further links, together or not at all."""
        with Session(self._engine) as session, session.begin():
            for entry in batch:
                session.merge(LinkedEntryRow(**asdict(entry)))
            session.flush()
            if rows := [link._asdict() for links in batch.values() for link in links]:
                session.execute(insert(LinkRow), rows)

    def on_tracks(self, track_ids: Iterable[int], min_score: float) -> list[LinkRecord]:
        columns = [getattr(LinkRow, name) for name in LinkRecord._fields]
        # Written into the statement, since SQLite before 3.32 takes only 999 parameters.
        ids = bindparam("ids", list(track_ids), Integer, expanding=True, literal_execute=True)
        chosen = select(*columns).where(LinkRow.track_id.in_(ids), LinkRow.score >= min_score)
        with self._engine.connect() as connection:
            return [LinkRecord(*row) for row in connection.execute(chosen)]
