"""Each gloss has one row and one id, to which annotations, verdicts and examples refer."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, Connection, Text, func, select
from sqlalchemy.orm import InstrumentedAttribute, Mapped, mapped_column

from signlookup_index.names import gloss_key
from signlookup_index.schema import Base, insert_row, lock_catalog

_LONGEST_KEY = 600
"""PostgreSQL cannot index a much longer text."""
_KEYS_PER_QUERY = 500


class GlossRow(Base):
    """A gloss is found by `key`, the folded form of its present name.

    `name` is set once it has been renamed. Until then, each row that uses it has its own spelling.
    """

    __tablename__ = "glosses"
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(Text, unique=True)
    name: Mapped[str | None] = mapped_column(Text)


def stored_key(name: str) -> str:
    """Give the value of `GlossRow.key` for a name."""
    return gloss_key(name)[:_LONGEST_KEY]


def present_name(spelling: InstrumentedAttribute[str]) -> ColumnElement[str]:
    """Select the name of a row's gloss, in a query that joins `GlossRow`."""
    return func.coalesce(GlossRow.name, spelling).label("gloss")


def gloss_ids(connection: Connection, names: Iterable[str]) -> dict[str, int]:
    """Map each name to the id of the gloss that has it now, and add the glosses that are new."""
    lock_catalog(connection)
    keys = {name: stored_key(name) for name in names}
    wanted, ids = sorted(set(keys.values())), dict[str, int]()
    for first in range(0, len(wanted), _KEYS_PER_QUERY):
        some = GlossRow.key.in_(wanted[first : first + _KEYS_PER_QUERY])
        rows = connection.execute(select(GlossRow.key, GlossRow.id).where(some))
        ids |= {row.key: row.id for row in rows}
    ids |= {key: insert_row(connection, GlossRow, {"key": key}) for key in wanted if key not in ids}
    return {name: ids[key] for name, key in keys.items()}
