"""Campaigns get a state for review and a reason for a pause, and what 0.1.0 stored takes today's form.

After this revision, the running code needs no fallback for a campaign, a sum or a model from 0.1.0.
"""

import hashlib
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

from horoball.v1.catalog_pb2 import Catalog
from horoball.wire.private_sum import decode_terms
from horoball.wire.public import decode_arrays, decode_schema, encode_arrays
from horoball_server.coordinator.migrations._stored_models import upgraded_artefacts, upgraded_inputs

revision = "coordinator_6"
down_revision = "coordinator_5"

CANNOT_SIZE = "An audience cannot be brought to a size until there is a model that can state its reach."
"""The note by which earlier versions knew a campaign that was paused only for lack of a model."""


def upgrade() -> None:
    op.add_column("campaigns", sa.Column("pause_reason", sa.Text(), nullable=True))
    op.add_column(
        "rounds", sa.Column("deadline_skipped", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    _run("UPDATE campaigns SET state = 'in_review' WHERE state = 'active' AND review = 'waiting'")
    _run("UPDATE campaigns SET state = 'rejected' WHERE state = 'active' AND review = 'rejected'")
    _run(
        """UPDATE campaigns
           SET pause_reason = CASE note WHEN '' THEN 'marketer' WHEN :cannot_size THEN 'model_not_ready'
                              ELSE 'audience_changed' END
           WHERE state = 'paused'""",
        cannot_size=CANNOT_SIZE,
    )
    _run("UPDATE rounds SET last_seen = '{}' WHERE last_seen IS NULL")
    _fill_in_delivery()
    for round_ in _run(
        "SELECT * FROM rounds WHERE legacy_terms IS NOT NULL AND total_digest IS NOT NULL"
    ).all():
        _upgrade_round(round_)
    for model in _run("SELECT version, schema_digest FROM models").all():
        _upgrade_model(model)


def _fill_in_delivery() -> None:
    """Take each campaign from 0.1.0 to have had its present delivery probability from its start."""
    campaigns = sa.table("campaigns", sa.column("id"), sa.column("delivery", sa.JSON))
    for row in _run("SELECT id, listing FROM campaigns WHERE delivery IS NULL").all():
        [listing] = Catalog.FromString(row.listing).listings
        delivery = {"raises": [[listing.start_time.seconds, listing.delivery_probability]], "widened": 1.0}
        op.execute(campaigns.update().filter_by(id=row.id).values(delivery=delivery))


def _upgrade_round(row: Any) -> None:
    """Widen a sum of protocol version 1 from 32 bits to 64, and bring its inputs up to date if it is still unused."""
    total = np.frombuffer(_blob(row.total_digest), "<i4").astype("<i8").tobytes()
    _run(
        "UPDATE rounds SET total_digest = :new WHERE id = :id",
        new=_add_blob(total, row.total_digest),
        id=row.id,
    )
    if row.state != "released":
        return
    terms = decode_terms(row.terms)
    inputs = decode_arrays(_blob(terms.inputs_digest))
    if terms.task == "results":  # With an infinite weight, no phone is counted as out of budget.
        inputs = {"ran_out_weight": np.array(np.inf), **inputs}
    else:
        inputs = upgraded_inputs(terms.task, decode_schema(_blob(terms.schema_digest)), inputs)
    # The round's terms name its inputs by their old digest. No phone downloads them any more.
    _run(
        "UPDATE blobs SET content = :new WHERE digest = :old",
        new=encode_arrays(inputs),
        old=terms.inputs_digest,
    )


def _upgrade_model(model: Any) -> None:
    rows = _run("SELECT name, digest FROM artefacts WHERE version = :version", version=model.version)
    digests = {row.name: row.digest for row in rows}
    stored = {name: decode_arrays(_blob(digest)) for name, digest in digests.items()}
    for name, arrays in upgraded_artefacts(decode_schema(_blob(model.schema_digest)), stored).items():
        if arrays is not stored[name]:
            update = "UPDATE artefacts SET digest = :new WHERE version = :version AND name = :name"
            _run(
                update, new=_add_blob(encode_arrays(arrays), digests[name]), version=model.version, name=name
            )


def _add_blob(content: bytes, replaced: bytes) -> bytes:
    """Store a blob with the date of the one that it replaces, and return its digest."""
    digest = hashlib.sha256(content).digest()
    if _run("SELECT 1 FROM blobs WHERE digest = :digest", digest=digest).first() is None:
        insert = (
            "INSERT INTO blobs (digest, stored_at, content) SELECT :digest, stored_at, :content FROM blobs"
        )
        _run(f"{insert} WHERE digest = :replaced", digest=digest, content=content, replaced=replaced)
    return digest


def _blob(digest: bytes) -> bytes:
    return bytes(_run("SELECT content FROM blobs WHERE digest = :digest", digest=digest).scalar_one())


def _run(statement: str, **values: Any) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)
