"""A campaign's one bill, made when it settles."""

from dataclasses import replace

import sqlalchemy as sa

from horoball_server.coordinator.billing import accounts
from horoball_server.coordinator.campaigns import history, store
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState
from horoball_server.coordinator.campaigns.figures import Tally


def bill_minor(campaign: Campaign, final: Tally) -> int:
    """Bill the acceptances that were counted, and none that are only projected, between nothing and the budget."""
    return min(max(round(final.accepted), 0) * campaign.price_minor, campaign.budget_minor)


def settle(connection: sa.Connection, campaign: Campaign, now: float) -> Campaign:
    final, _ = history.so_far(campaign, store.releases(connection, campaign.id))
    amount_minor = bill_minor(campaign, final)
    accounts.bill(connection, campaign.id, campaign.marketer, amount_minor=amount_minor, now=now)
    return replace(campaign, state=CampaignState.SETTLED)
