"""The accepted offers that a phone keeps, and what later catalogs say of them: new end dates, and takedowns.

Nothing here is sent. The caller of each function provides the transaction.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from horoball.offers.catalog import Listing, Notice
from horoball.wire.catalog import decode_end_dates, decode_notices
from horoball_sdk.phone import Phone
from horoball_sdk.store.downloads import Download


@dataclass(frozen=True)
class _News:
    """What one catalog says of the offers that a phone may already hold, by campaign id."""

    end_dates: Mapping[int, int] = field(default_factory=dict)
    notices: Mapping[int, Notice] = field(default_factory=dict)
    takedowns: frozenset[int] = frozenset()


def taken_down(phone: Phone) -> frozenset[int]:
    """Return the ids of the campaigns that any catalog that the phone has downloaded said were taken down."""
    return phone.store.takedowns.all()


def up_to_date(phone: Phone, listing: Listing) -> Listing:
    """Return a listing that the phone got earlier, with the end date that its catalog now gives."""
    news = _news(phone)
    ends_at = news.end_dates.get(listing.campaign_id, listing.ends_at)
    if notice := news.notices.get(listing.campaign_id):
        ends_at = min(ends_at, notice.ends_at)
    return replace(listing, ends_at=ends_at)


def accepted_listings(phone: Phone, now: float) -> list[Listing]:
    """Return the wallet's listings that have neither ended nor been taken down, soonest ending first."""
    withdrawn = taken_down(phone)
    listings = [up_to_date(phone, listing) for listing in phone.store.wallet.all().values()]
    valid = [listing for listing in listings if _is_valid(listing, withdrawn, now)]
    return sorted(valid, key=lambda listing: (listing.ends_at, listing.campaign_id))


def takedowns_in(catalog: Download) -> frozenset[int]:
    """Return the ids of the campaigns that a catalog says were taken down."""
    return _news_in(catalog).takedowns


def renew_wallet(phone: Phone, now: float) -> None:
    """Store the catalog's end dates, and delete the accepted offers that are over or were taken down."""
    store = phone.store
    withdrawn = taken_down(phone)
    store.entries.stop_reporting_campaigns(withdrawn)
    for kept in store.wallet.all().values():
        listing = up_to_date(phone, kept)
        if not _is_valid(listing, withdrawn, now):
            store.wallet.remove(listing.campaign_id)
        elif listing.ends_at != kept.ends_at:
            store.wallet.put(listing)


def _is_valid(listing: Listing, withdrawn: frozenset[int], now: float) -> bool:
    return now < listing.ends_at and listing.campaign_id not in withdrawn


def _news(phone: Phone) -> _News:
    catalog = phone.store.downloads.find(phone.store.state.catalog)
    return _news_in(catalog) if catalog else _News()


@lru_cache(maxsize=2)
def _news_in(catalog: Download) -> _News:
    content = catalog.read()
    notices = decode_notices(content)
    return _News(
        decode_end_dates(content),
        {notice.campaign_id: notice for notice in notices},
        frozenset(notice.campaign_id for notice in notices if notice.taken_down),
    )
