"""What phones are told to download. The schema, model and catalog change together or not at all."""

from dataclasses import dataclass, fields

import sqlalchemy as sa

from horoball.schema import Schema
from horoball.wire.public import decode_schema
from horoball_server.coordinator.published import blobs
from horoball_server.coordinator.tables import publication


@dataclass(frozen=True)
class Publication:
    model_version: int
    """Zero until the first model is published."""
    schema_digest: bytes
    model_digest: bytes
    catalog_digest: bytes
    helper_key: bytes
    """The last SignedKey message from the helper, kept so that phones can check in while it is down."""
    catalog_waits: bool
    """Whether campaigns have changed since the catalog was published."""
    catalog_rested_at: float
    """When the next catalog may be."""


_ROW = sa.select(*(publication.c[field.name] for field in fields(Publication)))


def read(connection: sa.Connection) -> Publication:
    return Publication(*connection.execute(_ROW).one())


def lock(connection: sa.Connection) -> Publication:
    """Read it, and make every other replica that locks it wait for this transaction."""
    return Publication(*connection.execute(_ROW.with_for_update()).one())


def schema(connection: sa.Connection) -> Schema:
    return decode_schema(blobs.get(connection, read(connection).schema_digest))


def change(connection: sa.Connection, **values: float | bytes) -> None:
    connection.execute(publication.update().values(**values))
