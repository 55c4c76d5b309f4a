"""What recent campaigns' results add up to, which bids are worked out from, and how many there were."""

from collections import Counter
from dataclasses import fields

import sqlalchemy as sa

from horoball_server.coordinator.rules.bids import TrackRecord
from horoball_server.coordinator.rules.results import Tally
from horoball_server.coordinator.store.tables import campaigns, tallies


def since(connection: sa.Connection, moment: float) -> list[TrackRecord]:
    """Return the track record of each measured campaign that phones could show after a moment, settled or not."""
    whose = campaigns.c.id, campaigns.c.marketer, campaigns.c.price_minor
    sums = (sa.func.sum(tallies.c[field.name]) for field in fields(Tally))
    query = (
        sa.select(*whose, *sums)
        .join_from(campaigns, tallies, tallies.c.campaign_id == campaigns.c.id)
        .where(campaigns.c.shown_until > int(moment))
        .group_by(*whose)
    )
    return [
        TrackRecord(campaign_id, marketer, price_minor, Tally(*totals))
        for campaign_id, marketer, price_minor, *totals in connection.execute(query)
    ]


def count_listed_since(connection: sa.Connection, moment: float, **where: str) -> Counter[str]:
    """Count each marketer's campaigns that a catalog has listed with an end after a moment, settled or not."""
    counts = (
        sa.select(campaigns.c.marketer, sa.func.count()).filter_by(**where).group_by(campaigns.c.marketer)
    )
    rows = connection.execute(counts.where(campaigns.c.listed_until > max(int(moment), 0)))
    return Counter({row[0]: row[1] for row in rows})
