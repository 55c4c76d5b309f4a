"""What the catalog says of each campaign: its threshold, and the probability that paces it."""

import math
from dataclasses import replace

import sqlalchemy as sa

from horoball_server.coordinator.access import devices
from horoball_server.coordinator.campaigns import history, pacing, store
from horoball_server.coordinator.campaigns.campaign import Campaign
from horoball_server.matching.answers import Targeting
from horoball_server.matching.matcher import Matcher
from horoball_server.matching.presence import Presence


def aimed(campaign: Campaign, matcher: Matcher) -> Campaign:
    """Set the threshold and the reach that this model and today's phones give a campaign."""
    target = matcher.target(campaign.listing.audience_in(matcher.schema), campaign.size)
    return with_target(campaign, target, matcher.population)


def with_target(campaign: Campaign, target: Targeting, phones: Presence) -> Campaign:
    most_reach = (
        target.most if math.isfinite(target.most) else phones.phones * (1 + 2 * phones.relative_error)
    )
    return replace(campaign.listed(threshold=target.threshold), most_reach=most_reach)


def paced(connection: sa.Connection, campaign: Campaign, phones: Presence, now: float) -> Campaign:
    if now >= campaign.shown_until:
        return campaign
    found = store.releases(connection, campaign.id)
    measured_at = max((release.until for release in found), default=0)
    probability = pacing.delivery_probability(
        campaign, *history.so_far(campaign, found), replace(phones, now=now), measured_at=measured_at
    )
    return pacing.with_probability(campaign, probability, now)


def able_phones(connection: sa.Connection, campaign: Campaign, phones: Presence) -> Presence:
    """Return those of today's phones that can show a campaign. The ones of protocol version 1 see no experiment."""
    return devices.reporters(connection, phones.now) if campaign.listing.experiment else phones
