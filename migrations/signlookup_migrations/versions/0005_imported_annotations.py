"""Add imported glosses and text, the other fields of an example, and an entry's best link score.

Until 0008, annotation sets were stored as "layers" and annotations as "marks".
"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("examples", sa.Column("fields", sa.JSON, nullable=False, server_default="{}"))
    op.add_column(
        "linked_entries", sa.Column("best", sa.Double, nullable=False, server_default="0")
    )
    op.create_table(
        "layers",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("kind", sa.String(8), nullable=False),
        sa.Column("track_key", sa.String(32)),
        sa.Column("video", sa.Text, nullable=False),
        sa.Column("video_hash", sa.String(64), nullable=False),
        sa.Column("track", sa.Integer, nullable=False),
        sa.Column("box", sa.JSON, nullable=False),
        sa.Column("anchors", sa.JSON, nullable=False),
        sa.Column("covered", sa.JSON, nullable=False),
        sa.Column("longest", sa.Double, nullable=False),
        sa.Column("everyone", sa.Boolean, nullable=False),
        sa.Column("lag", sa.Double, nullable=False),
        sa.Column("trust", sa.Double, nullable=False),
        sa.Column("named", sa.Text, nullable=False),
        sa.Column("shift", sa.Double, nullable=False),
        sa.Column("followed", sa.Boolean, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "marks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "layer_id", sa.Integer, sa.ForeignKey("layers.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("start", sa.Double, nullable=False),
        sa.Column("end", sa.Double, nullable=False),
        sa.Column("value", sa.Text, nullable=False),
        sa.Column("gloss_key", sa.Text, index=True),
        sa.Column("tier", sa.Text),
        sa.Column("hand", sa.String(8)),
        sa.Column("signer", sa.Text),
        sa.Column("vocabulary_id", sa.Text),
        sa.Column("added", sa.Boolean, nullable=False),
        sa.Index("ix_marks_time", "layer_id", "start"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "terms",
        sa.Column(
            "term",
            sa.Text().with_variant(sa.Text(collation="C"), "postgresql"),
            primary_key=True,
        ),
        sa.Column(
            "mark_id",
            sa.Integer,
            sa.ForeignKey("marks.id", ondelete="CASCADE"),
            primary_key=True,
            index=True,
        ),
        sa.Column("place", sa.Double, primary_key=True),
    )
