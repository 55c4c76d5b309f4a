"""The numbered versions of what has been learned, in the database."""

from dataclasses import dataclass

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.schema import Schema
from horoball.wire.public import decode_arrays, decode_schema, encode_arrays, encode_schema
from horoball_server.coordinator.store.publication import get_blob, put_blob
from horoball_server.coordinator.store.tables import artefacts, models
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.learning.step import Knowledge


@dataclass(frozen=True)
class ModelVersion:
    """One stored version of what has been learned, with a note of what made it."""

    number: int
    schema_digest: bytes
    note: str
    created_at: int


def add(transaction: ExclusiveTransaction, knowledge: Knowledge, *, note: str, now: float) -> int:
    """Store a new model version, and return its number. Artefacts that did not change share their blobs."""
    version = latest_version(transaction) + 1
    digest = put_blob(transaction, encode_schema(knowledge.schema), now)
    transaction.execute(
        models.insert().values(version=version, schema_digest=digest, note=note, created_at=int(now))
    )
    for name, arrays in knowledge.artefacts.items():
        digest = put_blob(transaction, encode_arrays(arrays), now)
        transaction.execute(artefacts.insert().values(version=version, name=name, digest=digest))
    return version


def load(connection: sa.Connection, version: int) -> Knowledge:
    """Return all that one model version holds."""
    digests = artefact_digests(connection, version)
    arrays = {name: decode_arrays(get_blob(connection, digest)) for name, digest in digests.items()}
    return Knowledge(schema(connection, version), arrays)


def schema(connection: sa.Connection, version: int) -> Schema:
    """Return the schema of one model version."""
    return decode_schema(get_blob(connection, schema_digest(connection, version)))


def all_versions(connection: sa.Connection) -> list[ModelVersion]:
    """Return every stored model version, newest first."""
    return [
        ModelVersion(*row) for row in connection.execute(sa.select(models).order_by(models.c.version.desc()))
    ]


def latest_version(connection: sa.Connection, **where: bytes) -> int:
    """Return the number of the newest model version, or of the newest with a `schema_digest`. Zero if none."""
    return connection.scalar(sa.select(sa.func.max(models.c.version)).filter_by(**where)) or 0


def schema_digest(connection: sa.Connection, version: int) -> bytes:
    """Return the digest of one model version's schema."""
    digest: bytes | None = connection.scalar(sa.select(models.c.schema_digest).filter_by(version=version))
    if digest is None:
        raise NotFoundError("UNKNOWN_MODEL", f"There is no model version {version}.", field="version")
    return digest


def artefact_digests(connection: sa.Connection, version: int) -> dict[str, bytes]:
    """Return the digest of each of one model version's artefacts, by the artefact's name."""
    return {
        row.name: row.digest for row in connection.execute(sa.select(artefacts).filter_by(version=version))
    }
