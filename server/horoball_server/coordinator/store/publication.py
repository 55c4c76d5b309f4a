"""What phones download: blobs that are stored under their digests, and the one row that names the current ones.

Every blob is public, or follows from released sums.
"""

from dataclasses import dataclass, fields

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.schema import Schema
from horoball.wire.public import decode_schema, digest_of
from horoball_server.coordinator.store.tables import blobs, publication
from horoball_server.coordinator.store.transactions import ExclusiveTransaction


@dataclass(frozen=True)
class Publication:
    """The schema, model and catalog that phones are told to download. They change together or not at all."""

    model_version: int = 0
    """The version of the published model, or zero until the first is published."""
    schema_digest: bytes = b""
    model_digest: bytes = b""
    catalog_digest: bytes = b""
    helper_key: bytes = b""
    """The helper's latest signed key as an encoded message, kept so that phones can check in while it is down."""
    catalog_waits: bool = False
    """True if campaigns have changed since the catalog was last published."""
    catalog_rested_at: float = 0.0
    """The earliest time at which the next catalog may be published."""


_ROW = sa.select(*(publication.c[field.name] for field in fields(Publication)))


def create(transaction: ExclusiveTransaction) -> None:
    """Add the publication's one row to a new database."""
    transaction.execute(publication.insert().values(id=1, **vars(Publication())))


def read(connection: sa.Connection) -> Publication:
    """Return what is published now."""
    return Publication(*connection.execute(_ROW).one())


def change(transaction: ExclusiveTransaction, **values: float | bytes) -> None:
    """Set these fields of what is published."""
    transaction.execute(publication.update().values(**values))


def schema(connection: sa.Connection) -> Schema:
    """Return the schema that is published now."""
    return decode_schema(get_blob(connection, read(connection).schema_digest))


def put_blob(transaction: ExclusiveTransaction, content: bytes, now: float) -> bytes:
    """Store bytes under their digest, and return the digest."""
    digest = digest_of(content)
    if not touch_blob(transaction, digest, now):
        transaction.execute(blobs.insert().values(digest=digest, stored_at=int(now), content=content))
    return digest


def touch_blob(transaction: ExclusiveTransaction, digest: bytes, now: float) -> bool:
    """Keep a blob from pruning as if it had been stored now. Return False if there is no such blob."""
    return bool(
        transaction.execute(blobs.update().filter_by(digest=digest).values(stored_at=int(now))).rowcount
    )


def get_blob(connection: sa.Connection, digest: bytes) -> bytes:
    """Return the bytes that are stored under a digest."""
    content: bytes | None = connection.scalar(sa.select(blobs.c.content).filter_by(digest=digest))
    if content is None:
        raise NotFoundError("UNKNOWN_DOWNLOAD", "Nothing has this digest. Check in again.", field="digest")
    return content


def blob_size(connection: sa.Connection, digest: bytes) -> int:
    """Return the length of the blob that is stored under a digest, or zero if there is none."""
    return connection.scalar(sa.select(sa.func.length(blobs.c.content)).where(blobs.c.digest == digest)) or 0
