"""This package holds the catalog's Alembic revisions, which are applied when an index is opened."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlalchemy import Connection

FOLDER = Path(__file__).parent


def revisions() -> list[str]:
    """List the revisions, oldest first, from their file names: Alembic is slow to import."""
    return sorted(path.name[:4] for path in (FOLDER / "versions").glob("[0-9][0-9][0-9][0-9]_*.py"))


def upgrade(connection: "Connection", index: Path) -> None:
    """Bring the catalog of the index in a folder up to date, inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "index": index})
    config.set_main_option("script_location", str(FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
