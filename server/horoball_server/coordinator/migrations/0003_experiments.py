"""A release can hold the outcomes of an experiment. The experiment itself is part of its campaign's listing."""

import sqlalchemy as sa
from alembic import op

revision = "coordinator_3"
down_revision = "coordinator_2"


def upgrade() -> None:
    op.add_column("tallies", sa.Column("outcomes", sa.JSON(), nullable=True))
