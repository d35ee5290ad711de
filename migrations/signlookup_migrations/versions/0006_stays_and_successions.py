"""Add tracklets, the share of lost hands, and track mappings.

Until 0008, tracklets were stored as "stays" and track mappings as "successions".
"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("tracks", sa.Column("stays", sa.JSON, nullable=False, server_default="[]"))
    op.add_column("tracks", sa.Column("hands_lost", sa.Double))
    op.add_column("videos", sa.Column("successions", sa.JSON, nullable=False, server_default="[]"))
