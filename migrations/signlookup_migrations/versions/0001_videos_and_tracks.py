"""Create the tables of recordings, videos and tracks."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "state",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("changes", sa.BigInteger, nullable=False),
        sa.Column("encoding", sa.JSON),
        sa.Column("segments", sa.JSON, nullable=False),
    )
    op.create_table(
        "recordings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
    )
    op.create_table(
        "videos",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "recording_id", sa.Integer, sa.ForeignKey("recordings.id"), nullable=False, index=True
        ),
        sa.Column("time_offset", sa.Double, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("relative_path", sa.Text, nullable=False),
        sa.Column("hash", sa.String(64), nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("modified_ns", sa.BigInteger, nullable=False),
        sa.Column("duration", sa.Double, nullable=False),
        sa.Column("crop", sa.JSON),
        sa.Column("tracker", sa.Integer, nullable=False),
        sa.Column("fields", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "tracks",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "video_id", sa.Integer, sa.ForeignKey("videos.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("first_frame", sa.Integer, nullable=False),
        sa.Column("frames", sa.Integer, nullable=False),
        sa.Column("box", sa.JSON, nullable=False),
        sa.Column("signer", sa.Text),
        sa.Column("fields", sa.JSON, nullable=False),
        sa.Column("key", sa.String(32), nullable=False),
        sa.Column("windows", sa.Integer, nullable=False),
        sa.Column("landmarks_crc", sa.BigInteger, nullable=False),
        sa.Column("features_crc", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("video_id", "number", name="uq_tracks_number"),
        sqlite_autoincrement=True,
    )
