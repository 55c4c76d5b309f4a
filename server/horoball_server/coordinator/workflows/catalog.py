"""Publishing the catalog of active campaigns, in batches.

Each catalog is stored, and each phone that syncs downloads it whole. So publishing spends an allowance of bytes, which
comes back with time. A change to a small catalog goes out at once, and changes to a large one wait for each other.
"""

import math

from horoball import limits
from horoball_server.coordinator.store import campaigns, publication
from horoball_server.coordinator.store.publication import Publication
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows.coordinator import Coordinator

BATCH_SECONDS = 300
"""The longest that a campaign's change waits to be published: the time for a full catalog's allowance to come back."""
SAVED_SECONDS = 75
"""The most allowance for publishing catalogs that is saved up, as the time in which it comes back."""


def publish_waiting(coordinator: Coordinator, *, at_once: bool = False) -> None:
    """Publish the changes to campaigns that have waited, once the allowance has room for them."""
    with coordinator.store.reading() as connection:
        published = publication.read(connection)
    if published.catalog_waits and (at_once or _has_allowance(published, coordinator.clock.now())):
        with coordinator.store.exclusive("publish catalog") as transaction:
            if publication.read(transaction).catalog_waits:
                publish(transaction, coordinator.clock.now())


def note_change(transaction: ExclusiveTransaction, now: float) -> None:
    """Publish the catalog now if the allowance has room, and else leave it for the next batch."""
    if _has_allowance(publication.read(transaction), now):
        publish(transaction, now)
    else:
        publication.change(transaction, catalog_waits=True)


def publish(transaction: ExclusiveTransaction, now: float) -> None:
    """Publish the catalog as the campaigns now stand, and charge it to the allowance if it has changed."""
    content = campaigns.catalog(transaction, now)
    published = publication.read(transaction)
    digest = publication.put_blob(transaction, content, now)
    rested_at = published.catalog_rested_at
    if digest != published.catalog_digest:
        publication.touch_blob(
            transaction, published.catalog_digest, now
        )  # Phones may be in the middle of a sync.
        cost_seconds = BATCH_SECONDS * len(content) / limits.MAX_CATALOG_BYTES
        rested_at = min(max(rested_at, now - SAVED_SECONDS) + cost_seconds, now + BATCH_SECONDS)
    publication.change(transaction, catalog_digest=digest, catalog_waits=False, catalog_rested_at=rested_at)


def last_expiry(coordinator: Coordinator, now: float) -> int:
    """Return the time until which a phone may still use a catalog that lacks a change made now."""
    return math.ceil(now) + BATCH_SECONDS + coordinator.config.catalog_seconds


def _has_allowance(published: Publication, now: float) -> bool:
    """Return True if a catalog may be published now. A rest that ends too far ahead was dated by a wrong clock."""
    return not now < published.catalog_rested_at <= now + BATCH_SECONDS
