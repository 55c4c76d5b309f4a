"""Bytes stored under their digest. All are public, or follow from released sums."""

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.wire.public import digest_of
from horoball_server.coordinator.tables import blobs


def put(connection: sa.Connection, content: bytes, now: float) -> bytes:
    digest = digest_of(content)
    if not touch(connection, digest, now):
        connection.execute(blobs.insert().values(digest=digest, stored_at=int(now), content=content))
    return digest


def touch(connection: sa.Connection, digest: bytes, now: float) -> bool:
    """Keep a blob as if it had been stored now. False if there is none."""
    return bool(
        connection.execute(blobs.update().filter_by(digest=digest).values(stored_at=int(now))).rowcount
    )


def get(connection: sa.Connection, digest: bytes) -> bytes:
    content: bytes | None = connection.scalar(sa.select(blobs.c.content).filter_by(digest=digest))
    if content is None:
        raise NotFoundError("UNKNOWN_DOWNLOAD", "Nothing has this digest. Check in again.", field="digest")
    return content
