"""Marketers' pictures, those that each campaign and draft names, and the categories that flags take from a campaign."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Integer, LargeBinary, Text

revision = "coordinator_10"
down_revision = "coordinator_9"


def upgrade() -> None:
    op.create_table(
        "pictures",
        sa.Column("digest", Text, primary_key=True),
        sa.Column("marketer", Text, primary_key=True),
        sa.Column("width", Integer, nullable=False),
        sa.Column("height", Integer, nullable=False),
        sa.Column("touched_at", BigInteger, nullable=False),
        sa.Column("is_logged", Boolean, nullable=False),
        sa.Column("is_listed", Boolean, nullable=False),
        sa.Column("content", LargeBinary, nullable=False),
    )
    op.create_index("ix_pictures_by_marketer", "pictures", ["marketer", "touched_at"])
    op.create_index("ix_pictures_is_listed", "pictures", ["is_listed"])
    for table in "campaigns", "drafts":
        op.add_column(table, sa.Column("pictures", Text, nullable=False, server_default=""))
    op.add_column("campaigns", sa.Column("lost_categories", sa.JSON))
