"""Add the languages of the text subtitles inside each video."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("videos", sa.Column("subtitles", sa.JSON))
