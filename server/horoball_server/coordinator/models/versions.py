"""The numbered versions of what has been learned."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.schema import Schema
from horoball.wire.public import decode_arrays, decode_schema, encode_arrays, encode_schema
from horoball_server.coordinator.published import blobs
from horoball_server.coordinator.tables import artefacts, models
from horoball_server.learning.step import Knowledge
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence


@dataclass(frozen=True)
class Version:
    number: int
    schema_digest: bytes
    note: str
    created_at: int


def save(connection: sa.Connection, knowledge: Knowledge, *, note: str, now: float) -> int:
    """Store a new version. Artefacts that did not change share their bytes with the last."""
    version = latest_version(connection) + 1
    digest = blobs.put(connection, encode_schema(knowledge.schema), now)
    connection.execute(
        models.insert().values(version=version, schema_digest=digest, note=note, created_at=int(now))
    )
    for name, arrays in knowledge.artefacts.items():
        digest = blobs.put(connection, encode_arrays(arrays), now)
        connection.execute(artefacts.insert().values(version=version, name=name, digest=digest))
    return version


def load(connection: sa.Connection, version: int) -> Knowledge:
    stored = artefact_digests(connection, version)
    arrays = {name: decode_arrays(blobs.get(connection, one)) for name, one in stored.items()}
    return Knowledge(schema(connection, version), arrays)


def schema(connection: sa.Connection, version: int) -> Schema:
    return decode_schema(blobs.get(connection, schema_digest(connection, version)))


def versions(connection: sa.Connection) -> list[Version]:
    """Newest first."""
    return [Version(*row) for row in connection.execute(sa.select(models).order_by(models.c.version.desc()))]


def digests(connection: sa.Connection) -> set[bytes]:
    """Return all that the stored versions are made of."""
    return set(connection.scalars(sa.union(sa.select(models.c.schema_digest), sa.select(artefacts.c.digest))))


def latest_version(connection: sa.Connection, **where: bytes) -> int:
    return connection.scalar(sa.select(sa.func.max(models.c.version)).filter_by(**where)) or 0


def schema_digest(connection: sa.Connection, version: int) -> bytes:
    digest: bytes | None = connection.scalar(sa.select(models.c.schema_digest).filter_by(version=version))
    if digest is None:
        raise NotFoundError("UNKNOWN_MODEL", f"There is no model version {version}.", field="version")
    return digest


def artefact_digests(connection: sa.Connection, version: int) -> dict[str, bytes]:
    return {
        row.name: row.digest for row in connection.execute(sa.select(artefacts).filter_by(version=version))
    }


class ModelCache:
    """The version that this replica has ready in memory. Match reads it without waiting for the next."""

    version = 0
    knowledge: Knowledge
    _matcher: Matcher

    def __init__(self, population: Callable[[], Presence]) -> None:
        self.population, self._loading = population, threading.Lock()

    @property
    def matcher(self) -> Matcher:
        return self._matcher.today(self.population())

    def at(self, connection: sa.Connection, version: int) -> tuple[Knowledge, Matcher]:
        """Make this version the one in memory."""
        with self._loading:
            if version != self.version:
                knowledge = load(connection, version)
                self._matcher, self.knowledge, self.version = Matcher(knowledge), knowledge, version
            return self.knowledge, self.matcher
