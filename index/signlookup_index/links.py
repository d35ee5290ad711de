"""This module stores where dictionary entries were spotted, and how far linking has got.

The tracks that one run sees for the first time form waves, and each entry notes the last wave in
which it was looked for. Progress thus takes a row per entry and per track, not one per pair.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

from sqlalchemy import (
    ForeignKey,
    String,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.orm import Mapped, mapped_column

from signlookup_index.database import id_among
from signlookup_index.schema import Base, Queries


class LinkedEntryRow(Base):
    """This row stores a `LinkedEntry`."""

    __tablename__ = "linked_entries"

    gloss: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str] = mapped_column(String(64))
    model: Mapped[str]
    min_score: Mapped[float]
    wave: Mapped[int]
    best: Mapped[float] = mapped_column(server_default="0")


class LinkedTrackRow(Base):
    """This row says which wave a track belongs to."""

    __tablename__ = "linked_tracks"

    track_id: Mapped[int] = mapped_column(
        ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True
    )
    wave: Mapped[int]


class LinkRow(Base):
    """This row stores a `LinkRecord`.

    Links that lose to an overlapping one are kept too: they win if the winner is rejected.
    """

    __tablename__ = "links"

    id: Mapped[int] = mapped_column(primary_key=True)
    gloss: Mapped[str] = mapped_column(
        ForeignKey("linked_entries.gloss", ondelete="CASCADE"), index=True
    )
    track_id: Mapped[int] = mapped_column(ForeignKey("tracks.id", ondelete="CASCADE"), index=True)
    start: Mapped[float]
    end: Mapped[float]
    score: Mapped[float]


@dataclass(frozen=True)
class LinkedEntry:
    """A linked entry records that a gloss was sought up to some `wave`, down to `min_score`.

    `fingerprint` stands for the examples and settings, and `model` for what scored them. `best` is
    its highest score so far, had it no rivals.
    """

    gloss: str
    fingerprint: str
    model: str
    min_score: float
    wave: int = 0
    best: float = 0.0


class LinkRecord(NamedTuple):
    """A link is a place where an entry was spotted, in seconds of the track's video."""

    gloss: str
    track_id: int
    start: float
    end: float
    score: float


_MOST_PARAMETERS = 999
_IS_KEY = LinkedEntryRow.gloss == bindparam("key")


class LinkTable(Queries):
    """This table holds the links, and the progress of linking."""

    def entries(self) -> dict[str, LinkedEntry]:
        """Map the key of each gloss that has been linked to its progress."""
        rows = self._rows(select(*(getattr(LinkedEntryRow, f.name) for f in fields(LinkedEntry))))
        return {row[0]: LinkedEntry(*row) for row in rows}

    def waves(self, frames: Mapping[int, int], most: int) -> dict[int, int]:
        """Map each track's id to its wave, and put new tracks in waves of about `most` frames.

        `frames` maps the id of each track to its length.
        """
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
        """Delete the progress and the links of some glosses."""
        self.add({}, replacing=glosses)

    def add(
        self, batch: Mapping[LinkedEntry, Sequence[LinkRecord]], replacing: Iterable[str] = ()
    ) -> None:
        """Store the progress of entries together with their new links, in one transaction.

        All that was stored for the glosses in `replacing` is deleted first.
        """
        with self._engine.begin() as connection:
            if keys := [{"key": gloss} for gloss in replacing]:
                connection.execute(delete(LinkedEntryRow).where(_IS_KEY), keys)
            known = select(LinkedEntryRow.gloss)
            if len(batch) <= _MOST_PARAMETERS:
                known = known.where(LinkedEntryRow.gloss.in_([entry.gloss for entry in batch]))
            stored = set(connection.scalars(known))
            if rows := [dict(vars(entry)) for entry in batch if entry.gloss not in stored]:
                connection.execute(insert(LinkedEntryRow), rows)
            if rows := [dict(vars(entry)) for entry in batch if entry.gloss in stored]:
                for row in rows:  # Setting the gloss too would have all its links checked.
                    row["key"] = row.pop("gloss")
                connection.execute(update(LinkedEntryRow).where(_IS_KEY), rows)
            if rows := [link._asdict() for links in batch.values() for link in links]:
                connection.execute(insert(LinkRow), rows)

    def on_tracks(self, track_ids: Iterable[int], min_score: float) -> list[LinkRecord]:
        """List the links on some tracks that score at least `min_score`."""
        columns = [getattr(LinkRow, name) for name in LinkRecord._fields]
        ids = list(track_ids)
        query = select(*columns).where(id_among(LinkRow.track_id, ids), LinkRow.score >= min_score)
        return list(map(LinkRecord._make, self._rows(query))) if ids else []
