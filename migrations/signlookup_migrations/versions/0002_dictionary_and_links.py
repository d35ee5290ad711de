"""Create the tables of dictionary examples, and of their links to the corpus."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "examples",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("gloss", sa.Text, nullable=False),
        sa.Column("variant", sa.Text),
        sa.Column("signbank_id", sa.Text),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("hash", sa.String(64), nullable=False),
        sa.Column("span", sa.JSON),
        sa.Column("first_frame", sa.Integer, nullable=False),
        sa.Column("frames", sa.Integer, nullable=False),
        sa.Column("box", sa.JSON, nullable=False),
        sa.Column("tracker", sa.Integer, nullable=False),
        sa.Column("in_corpus", sa.Boolean, nullable=False),
        sa.Column("landmarks", sa.LargeBinary),
        sa.Column("features_key", sa.String(32)),
        sa.Column("features", sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "linked_entries",
        sa.Column("gloss", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.String(64), nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("min_score", sa.Double, nullable=False),
        sa.Column("wave", sa.Integer, nullable=False),
    )
    op.create_table(
        "linked_tracks",
        sa.Column(
            "track_id", sa.Integer, sa.ForeignKey("tracks.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("wave", sa.Integer, nullable=False),
    )
    op.create_table(
        "links",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "gloss",
            sa.Text,
            sa.ForeignKey("linked_entries.gloss", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column(
            "track_id",
            sa.Integer,
            sa.ForeignKey("tracks.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("start", sa.Double, nullable=False),
        sa.Column("end", sa.Double, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
    )
