"""Add the kind, the hand and the signs of a verdict, for the work of the glossing view."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column(
        "verdicts", sa.Column("kind", sa.String(16), nullable=False, server_default="hit")
    )
    op.add_column("verdicts", sa.Column("hand", sa.String(8)))
    op.add_column("verdicts", sa.Column("signs", sa.Text(), nullable=False, server_default=""))
    op.create_index("ix_verdicts_kind", "verdicts", ["kind"])
    op.create_index("ix_verdicts_annotator", "verdicts", ["annotator"])
    op.create_index("ix_verdicts_standing", "verdicts", ["track_key", "replaced_by"])
