"""Marketers' drafts, and the time at which a campaign was ended early. Those that ended before have no such time."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, LargeBinary, Text

revision = "coordinator_9"
down_revision = "coordinator_8"


def upgrade() -> None:
    op.create_table(
        "drafts",
        sa.Column("marketer", Text, primary_key=True),
        sa.Column("id", BigInteger, primary_key=True, autoincrement=False),
        sa.Column("content", LargeBinary, nullable=False),
        sa.Column("updated_at", BigInteger, nullable=False),
    )
    op.add_column("campaigns", sa.Column("stopped_at", BigInteger))
