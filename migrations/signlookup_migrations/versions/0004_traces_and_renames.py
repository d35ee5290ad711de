"""Add motion fingerprints ("traces" until 0008), and what renaming a gloss needs."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    for table in ("verdicts", "examples"):
        op.add_column(table, sa.Column("track_key", sa.String(32)))
        op.add_column(table, sa.Column("traces", sa.Text, nullable=False, server_default=""))
    op.add_column("verdicts", sa.Column("former", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("examples", sa.Column("source", sa.Text))
    op.add_column("examples", sa.Column("given_gloss", sa.Text, nullable=False, server_default=""))
    op.add_column("examples", sa.Column("origin", sa.Text))
    op.execute("UPDATE examples SET given_gloss = gloss")
    op.create_table(
        "renames",
        sa.Column("old_key", sa.Text, primary_key=True),
        sa.Column("gloss", sa.Text, nullable=False),
        sa.Column("made", sa.String(32), primary_key=True),
    )
