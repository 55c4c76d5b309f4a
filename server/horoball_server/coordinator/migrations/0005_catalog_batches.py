"""Changes to the catalog are published in batches."""

import sqlalchemy as sa
from alembic import op

revision = "coordinator_5"
down_revision = "coordinator_4"


def upgrade() -> None:
    op.add_column(
        "publication", sa.Column("catalog_waits", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "publication", sa.Column("catalog_rested_at", sa.Double(), nullable=False, server_default="0")
    )
