"""This module renames and merges glosses, and remembers their former names."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import (
    Connection,
    ForeignKey,
    String,
    bindparam,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    update,
)
from sqlalchemy.orm import Mapped, aliased, mapped_column

from signlookup_index.annotations import AnnotationRow
from signlookup_index.examples import ExampleRecord, ExampleRow, update_examples
from signlookup_index.links import LinkedEntryRow
from signlookup_index.schema import (
    Base,
    GlossRow,
    Queries,
    StateRow,
    changing,
    gloss_ids,
    present_name,
    stored_key,
    update_row,
)
from signlookup_index.verdicts import VerdictRow


class AliasRow(Base):
    """This row stores an `Alias`."""

    __tablename__ = "aliases"

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str]
    gloss_id: Mapped[int] = mapped_column(ForeignKey("glosses.id"))
    until: Mapped[str] = mapped_column(String(32))
    merged: Mapped[bool]


class Alias(NamedTuple):
    """An alias is a former name, by its `key`, that `gloss` had `until` some time.

    It is `merged` if it was lost in a merger, and `taken` if some gloss has that name now.
    """

    key: str
    gloss: str
    until: str
    merged: bool
    taken: bool


class GlossUses(NamedTuple):
    """This counts the uses of one gloss. `name` is its spelling, or None if nothing uses it."""

    name: str | None
    examples: int
    annotations: int
    verdicts: int


_WORK_ROWS = ExampleRow, AnnotationRow, VerdictRow
_REFERRING_ROWS = *_WORK_ROWS, AliasRow


class GlossTable(Queries):
    """This table holds the glosses that examples, annotations and verdicts refer to by id."""

    def aliases(self) -> list[Alias]:
        """List the former names, oldest first."""
        holder = aliased(GlossRow)
        used = (exists().where(row.gloss_id == holder.id).correlate(holder) for row in _WORK_ROWS)
        taken = exists().where(holder.key == AliasRow.key, or_(holder.name.is_not(None), *used))
        query = select(AliasRow.key, GlossRow.name, AliasRow.until, AliasRow.merged, taken)
        rows = self._rows(query.join(GlossRow).order_by(AliasRow.until, AliasRow.id))
        return list(map(Alias._make, rows))

    def uses(self, name: str) -> GlossUses:
        """Count the examples, annotations and standing verdicts of the gloss with this name."""
        queries = (
            select(func.min(present_name(spelling)), func.count())
            .select_from(table)
            .join(GlossRow)
            .where(GlossRow.key == stored_key(name), *conditions)
            for table, spelling, *conditions in (
                (ExampleRow, ExampleRow.gloss),
                (AnnotationRow, AnnotationRow.value),
                (VerdictRow, VerdictRow.gloss, VerdictRow.replaced_by.is_(None)),
            )
        )
        names, counts = zip(*(self._rows(query)[0] for query in queries), strict=True)
        return GlossUses(next(filter(None, names), None), *counts)

    @contextmanager
    def _renaming(self) -> Iterator[Connection]:
        with changing(self._engine) as connection:
            connection.execute(update(StateRow).values(renames=StateRow.renames + 1))
            yield connection

    def rename(self, old: str, new: str, when: str, *, merged: bool = False) -> None:
        """Give a gloss another name. If another gloss has that name, the two become one."""
        with self._renaming() as connection:
            old_id, key = gloss_ids(connection, [old])[old], stored_key(new)
            target = connection.scalar(select(GlossRow.id).filter_by(key=key)) or old_id
            if target != old_id:
                for table in _REFERRING_ROWS:
                    moved = update(table).filter_by(gloss_id=old_id).values(gloss_id=target)
                    connection.execute(moved)
                connection.execute(delete(GlossRow).filter_by(id=old_id))
            update_row(connection, GlossRow, target, {"key": key, "name": new})
            if key != stored_key(old):
                alias = {"key": stored_key(old), "gloss_id": target, "until": when}
                connection.execute(insert(AliasRow).values(**alias, merged=merged))

    def move_verdicts(self, glosses: Mapping[str, str], examples: Iterable[ExampleRecord]) -> None:
        """Give the verdicts of each gloss to the one that it is mapped to, all at once.

        The `examples` are updated in the same transaction, so that the two always agree.
        """
        with self._renaming() as connection:
            update_examples(connection, examples)
            ids = gloss_ids(connection, [*glosses, *glosses.values()])
            moves = [
                {"which": number, "gloss_id": ids[new]}
                for old, new in glosses.items()
                for number in connection.scalars(select(VerdictRow.id).filter_by(gloss_id=ids[old]))
            ]
            if moves:
                which = VerdictRow.id == bindparam("which")
                connection.execute(update(VerdictRow).where(which), moves)
                _set_names(connection, {new: ids[new] for new in glosses.values()})

    def move_annotations(self, moves: Iterable[tuple[str, str, str]]) -> None:
        """For each (gloss, Signbank id, new gloss), move the annotations that have both."""
        with self._renaming() as connection:
            for old, number, new in moves:
                ids = gloss_ids(connection, [old, new])
                query = update(AnnotationRow).filter_by(gloss_id=ids[old], vocabulary_id=number)
                connection.execute(query.values(gloss_id=ids[new]))
                _set_names(connection, {new: ids[new]})

    def drop_unused(self) -> None:
        """Delete the glosses to which nothing refers, and what `link` noted of them."""
        unused = (~exists().where(table.gloss_id == GlossRow.id) for table in _REFERRING_ROWS)
        with self._engine.begin() as connection:
            connection.execute(delete(GlossRow).where(*unused))
            gone = LinkedEntryRow.gloss.not_in(select(GlossRow.key))
            connection.execute(delete(LinkedEntryRow).where(gone))


def _set_names(connection: Connection, ids: Mapping[str, int]) -> None:
    """Name the glosses that have been given rows which spell them otherwise."""
    for name, number in ids.items():
        connection.execute(update(GlossRow).filter_by(id=number, name=None).values(name=name))
