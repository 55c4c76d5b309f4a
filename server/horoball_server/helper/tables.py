"""The helper's tables: the rounds that it has begun, and the seeds of their reports. Neither names a phone."""

import sqlalchemy as sa

from horoball_server.keys import vault
from horoball_server.runtime.database import Id

metadata = sa.MetaData()
vault.table.to_metadata(metadata)

rounds = sa.Table(
    "rounds",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("digest", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("terms", sa.LargeBinary, nullable=False),
    sa.Column("nonce", sa.LargeBinary, nullable=False),
    sa.Column("begun_at", sa.BigInteger, nullable=False, index=True),
    sa.Column("closes_at", sa.BigInteger, nullable=False),
    # The next two columns are set when the round is released, which happens only once.
    sa.Column("list_digest", sa.LargeBinary),
    sa.Column("noisy_share", sa.LargeBinary),
)

seeds = sa.Table(
    "seeds",
    metadata,
    sa.Column("round_id", sa.BigInteger, primary_key=True),
    sa.Column("report_id", sa.LargeBinary, primary_key=True),
    sa.Column("seed", sa.LargeBinary, nullable=False),  # Encrypted under the round's key.
)
