"""The room that the platform has for campaigns, and each marketer's share of it."""

import sqlalchemy as sa

from horoball import limits
from horoball.errors import ExhaustedError
from horoball.wire.catalog import encode_catalog
from horoball_server.coordinator.campaigns import store
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.coordinator.marketers.terms import Marketer

SPARE_BYTES = 32
"""Kept for each listing, whose id, threshold and probability are set or changed without a check."""


def check_count(connection: sa.Connection, marketer: Marketer) -> None:
    """Refuse one more campaign, if this marketer or the platform has the most that it may."""
    most_unapproved = limits.MAX_UNAPPROVED_CAMPAIGNS
    unapproved = store.count_unsettled(connection, marketer=marketer.holder, was_approved=False)
    if not marketer.trusted and unapproved >= most_unapproved:
        message = f"You have {most_unapproved:,} campaigns that have yet to be approved, which is the limit."
        raise ExhaustedError("TOO_MANY_CAMPAIGNS", message)
    own = store.count_unsettled(connection, marketer=marketer.holder)
    for whose, count, most in (
        ("You have", own, limits.MAX_CAMPAIGNS_PER_MARKETER),
        ("The platform has", store.count_unsettled(connection), limits.MAX_CAMPAIGNS),
    ):
        if count >= most:
            raise ExhaustedError(
                "TOO_MANY_CAMPAIGNS", f"{whose} {most:,} unsettled campaigns, which is the limit."
            )


def check_bytes(connection: sa.Connection, old: Campaign | None, new: Campaign, now: float) -> None:
    """Refuse a change that needs more of the catalog than is free. One that needs no more always goes through.

    A campaign takes of its marketer's share until it ends, even while it is paused or waits for review. It takes of
    the whole only once it has been approved.
    """
    before, after = _size(old, now), _size(new, now)
    if after > before:
        free = limits.MAX_CATALOG_BYTES_PER_MARKETER - _taken(connection, now, marketer=new.marketer) + before
        if after > free:
            message = (
                f"This campaign takes {after:,} bytes of the catalog that every phone downloads. {max(free, 0):,} of "
                f"your share of {limits.MAX_CATALOG_BYTES_PER_MARKETER:,} are free. Name fewer, broader categories, "
                "or end another campaign."
            )
            raise ExhaustedError("CATALOG_SHARE_FULL", message, field="audience")
    growth = after * new.was_approved - before * bool(old and old.was_approved)
    if growth > 0 and _taken(connection, now, was_approved=True) + growth > limits.MAX_CATALOG_BYTES:
        message = (
            f"The catalog that every phone downloads would pass {limits.MAX_CATALOG_BYTES:,} bytes. Name fewer, "
            "broader categories, or wait until other campaigns have ended."
        )
        raise ExhaustedError("CATALOG_FULL", message, field="audience")


def _size(campaign: Campaign | None, now: float) -> int:
    if campaign is None or campaign.has_ended(now):
        return 0
    stated = campaign.listed(campaign_id=0, threshold=None, delivery_probability=0)
    return len(encode_catalog([stated.listing])) + SPARE_BYTES


def _taken(connection: sa.Connection, now: float, **where: object) -> int:
    count, size = store.listed_bytes(connection, now, **where)
    return size + count * SPARE_BYTES
