"""Accepted offers, which stay until they end whatever becomes of the catalog or the person's interests."""

from dataclasses import replace

from horoball.offers.catalog import Listing
from horoball_sdk.phone import Phone


def accepted_listings(phone: Phone) -> list[Listing]:
    """Return each as it was accepted, with the latest end date that the phone has heard. The first ends soonest.

    0.1.0 kept no wallet, so what was accepted under it is taken from the catalog.
    """
    kept, accepted = phone.store.wallet.all(), phone.store.events.accepted()
    for listing, _ in phone.catalog() if kept or accepted else ():
        if (id_ := listing.campaign_id) in kept or (id_ in accepted and not listing.experiment):
            kept[id_] = replace(kept.get(id_, listing), ends_at=listing.ends_at)
    return sorted(kept.values(), key=lambda listing: (listing.ends_at, listing.campaign_id))


def renew(phone: Phone, now: float) -> None:
    """Store the catalog's end dates, and delete what has ended."""
    for listing in accepted_listings(phone):
        if now < listing.ends_at:
            phone.store.wallet.put(listing)
        else:
            phone.store.wallet.remove(listing.campaign_id)
