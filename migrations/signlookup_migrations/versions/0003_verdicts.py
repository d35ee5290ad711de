"""Create the table of verdicts on hits."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "verdicts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("gloss", sa.Text, nullable=False),
        sa.Column("gloss_key", sa.Text, nullable=False, index=True),
        sa.Column("accepted", sa.Boolean, nullable=False),
        sa.Column("annotator", sa.Text, nullable=False),
        sa.Column("made", sa.String(32), nullable=False),
        sa.Column("recording", sa.Text, nullable=False),
        sa.Column("signer", sa.Text),
        sa.Column("video", sa.Text, nullable=False),
        sa.Column("video_hash", sa.String(64)),
        sa.Column("offset", sa.Double, nullable=False),
        sa.Column("track", sa.Integer, nullable=False),
        sa.Column("box", sa.JSON),
        sa.Column("start", sa.Double, nullable=False),
        sa.Column("end", sa.Double, nullable=False),
        sa.Column("proposed_start", sa.Double, nullable=False),
        sa.Column("proposed_end", sa.Double, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("replaced_by", sa.Integer),
        sqlite_autoincrement=True,
    )
