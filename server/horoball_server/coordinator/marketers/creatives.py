"""The rule for text, applied to creatives as they come in."""

from horoball.offers.catalog import Listing
from horoball.offers.creative import Creative


def check_new(listing: Listing, old: Listing | None = None) -> None:
    """A creative that the campaign already has passes, so that an old campaign can still be edited."""
    kept = _by_field(old).values() if old else ()
    for field, creative in _by_field(listing).items():
        if creative not in kept:
            creative.check_as_new(field)


def _by_field(listing: Listing) -> dict[str, Creative]:
    if listing.experiment is None:
        return {"creative": listing.creative}
    variants = enumerate(listing.experiment.variants)
    return {f"experiment.variants[{place}].creative": variant.creative for place, variant in variants}
