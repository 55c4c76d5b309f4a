"""Publishing the catalog in batches.

Each catalog is stored, and each phone that syncs downloads it whole. So publishing spends an allowance of bytes, which
comes back with time. A change to a small catalog goes out at once, and changes to a large one wait for each other.
"""

import sqlalchemy as sa

from horoball import limits
from horoball_server.coordinator.campaigns import store
from horoball_server.coordinator.published import blobs, publication

BATCH_SECONDS = 300
"""The longest that a change waits. It is how long the allowance for a full catalog takes to come back."""
SAVED_SECONDS = 75
"""The most allowance that is saved up."""


def note_change(connection: sa.Connection, now: float) -> None:
    """Publish the catalog now if the allowance has room, and else leave it for the next batch."""
    if is_due(connection, now):
        publish(connection, now)
    else:
        publication.change(connection, catalog_waits=True)


def is_due(connection: sa.Connection, now: float) -> bool:
    """A rest that ends further ahead than any can was dated by a wrong clock, and is not waited for."""
    return not now < publication.read(connection).catalog_rested_at <= now + BATCH_SECONDS


def publish(connection: sa.Connection, now: float) -> None:
    """The caller holds the publication's lock."""
    content, published = store.catalog(connection, now), publication.read(connection)
    digest, rested_at = blobs.put(connection, content, now), published.catalog_rested_at
    if digest != published.catalog_digest:
        blobs.touch(connection, published.catalog_digest, now)  # Phones may be in the middle of a sync.
        cost = BATCH_SECONDS * len(content) / limits.MAX_CATALOG_BYTES
        rested_at = min(max(rested_at, now - SAVED_SECONDS) + cost, now + BATCH_SECONDS)
    publication.change(connection, catalog_digest=digest, catalog_waits=False, catalog_rested_at=rested_at)
