"""Publishing the catalog of active campaigns, in batches.

A campaign is listed from a catalog's lifetime before its start. Until then its text and its code are not public.

Each catalog is stored, and each phone that syncs downloads it whole. So publishing spends an allowance of bytes, which
comes back with time. A change to a small catalog goes out with the change itself. A large one is left to a job, so that
no call pays for building it, and its changes wait for each other.
"""

import math
from itertools import accumulate

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball.v1.catalog_pb2 import Catalog
from horoball.wire.catalog import listings_of, pictures_of, timestamp
from horoball_server.coordinator.rules.bids import Bidder, bids
from horoball_server.coordinator.store import campaigns, marketers, pictures, publication, track_records
from horoball_server.coordinator.store.publication import Publication
from horoball_server.coordinator.store.transactions import ExclusiveTransaction
from horoball_server.coordinator.workflows.coordinator import Coordinator

BATCH_SECONDS = 300
"""The longest that a campaign's change waits to be published: the time for a full catalog's allowance to come back."""
SAVED_SECONDS = 75
"""The most allowance for publishing catalogs that is saved up, as the time in which it comes back."""
SMALL_BYTES = 16 * 2**10
"""The size up to which a catalog is built in the transaction that changes it. That is about a hundred campaigns."""
UNCHANGED_COST = 0.1
"""The part of a catalog's cost that is charged if it comes out as it was. Phones download nothing, but it was built."""
RECORD_SECONDS = 90 * DAY_SECONDS
"""How long after its end a campaign's results still bear on bids. Chosen, not tuned."""


def publish_waiting(coordinator: Coordinator, *, at_once: bool = False) -> None:
    """Publish the changes that have waited, and campaigns whose start has come near, once the allowance has room."""
    now = coordinator.clock.now()
    with coordinator.store.reading() as connection:
        published = publication.read(connection)
        if not (at_once or _has_allowance(published, now)):
            return
        lead_seconds = coordinator.config.catalog_seconds
        if not (
            published.catalog_waits or campaigns.has_unlisted(connection, now, lead_seconds=lead_seconds)
        ):
            return
    with coordinator.store.exclusive("publish catalog") as transaction:
        publish(coordinator, transaction)


def note_change(coordinator: Coordinator, transaction: ExclusiveTransaction) -> None:
    """Publish the catalog now if it is small and the allowance has room, and else leave it for the next batch."""
    published = publication.read(transaction)
    is_small = publication.blob_size(transaction, published.catalog_digest) <= SMALL_BYTES
    if is_small and _has_allowance(published, coordinator.clock.now()):
        publish(coordinator, transaction)
    else:
        publication.change(transaction, catalog_waits=True)


def publish(coordinator: Coordinator, transaction: ExclusiveTransaction) -> None:
    """Publish the catalog as the campaigns now stand, and charge it to the allowance."""
    now = coordinator.clock.now()
    catalog = _catalog(transaction, now, lead_seconds=coordinator.config.catalog_seconds)
    pictures.list_only(transaction, pictures_of(catalog))
    content = catalog.SerializeToString(deterministic=True)
    published = publication.read(transaction)
    digest = publication.put_blob(transaction, content, now)
    cost_seconds = BATCH_SECONDS * len(content) / limits.MAX_CATALOG_BYTES
    if digest == published.catalog_digest:
        cost_seconds *= UNCHANGED_COST
    else:  # Phones may be in the middle of a sync.
        publication.touch_blob(transaction, published.catalog_digest, now)
    rested_at = min(max(published.catalog_rested_at, now - SAVED_SECONDS) + cost_seconds, now + BATCH_SECONDS)
    publication.change(transaction, catalog_digest=digest, catalog_waits=False, catalog_rested_at=rested_at)


def last_expiry(coordinator: Coordinator, now: float) -> int:
    """Return the time until which a phone may still use a catalog that lacks a change made now.

    Where offline phones are waited for less long than that, as in `horoball dev`, it is the end of that wait.
    """
    lifetime_seconds = BATCH_SECONDS + coordinator.config.catalog_seconds
    return math.ceil(now) + min(lifetime_seconds, coordinator.results_schedule.straggler_seconds)


def _catalog(transaction: ExclusiveTransaction, now: float, *, lead_seconds: int) -> Catalog:
    """Return the catalog: the listings that phones may show before it expires, with their bids, and the notices.

    Encoded messages merge, so the stored listings are joined. Any past the limit that phones accept are left out.
    """
    listed = campaigns.list_active(transaction, now, lead_seconds=lead_seconds)
    sizes = accumulate(len(campaign.listing) + campaigns.SPARE_BYTES for campaign in listed)
    fitting = {
        campaign.id: campaign
        for campaign, size in zip(listed, sizes, strict=True)
        if size <= limits.MAX_CATALOG_BYTES
    }
    price_limits = {
        marketer.holder: marketer.ranking_price_limit_minor for marketer in marketers.by_name(transaction)
    }
    bidders = {
        campaign.id: Bidder(campaign.marketer, min(campaign.price_minor, price_limits[campaign.marketer]))
        for campaign in fitting.values()
    }
    bid_by_id = bids(bidders, track_records.since(transaction, now - RECORD_SECONDS))
    owner_tags = marketers.owner_tags(transaction)
    catalog = Catalog.FromString(b"".join(campaign.listing for campaign in fitting.values()))
    for listing in listings_of(catalog):
        listing.bid = bid_by_id[listing.campaign_id]
        listing.owner = owner_tags[fitting[listing.campaign_id].marketer]
    for campaign_id, ends_at, is_taken_down in campaigns.needing_notice(transaction, now):
        if campaign_id not in fitting:
            catalog.notices.add(
                campaign_id=campaign_id, end_time=timestamp(ends_at), taken_down=is_taken_down
            )
    return catalog


def _has_allowance(published: Publication, now: float) -> bool:
    """Return True if a catalog may be published now. A rest that ends too far ahead was dated by a wrong clock."""
    return not now < published.catalog_rested_at <= now + BATCH_SECONDS
