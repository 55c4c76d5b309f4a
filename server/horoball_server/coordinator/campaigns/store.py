"""Campaigns and their tallies in the database. Whoever writes holds the publication's lock."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.wire.catalog import decode_catalog, encode_catalog
from horoball_server.coordinator.campaigns.arms import ArmTally
from horoball_server.coordinator.campaigns.campaign import Campaign, CampaignState, Delivery, Review
from horoball_server.coordinator.campaigns.figures import Coverage, Tally
from horoball_server.coordinator.campaigns.history import Release
from horoball_server.coordinator.tables import bills, campaigns, tallies

_PLAIN = (
    "marketer",
    "size",
    "price_minor",
    "budget_minor",
    "note",
    "most_reach",
    "shown_until",
    "review_reason",
    "was_approved",
)
_TALLY = tuple(field.name for field in fields(Tally))
_COVERAGE = ("delivered", "heard", "surely_heard", "ran_out")
_IN_ORDER = sa.select(campaigns).order_by(campaigns.c.number)
_UNSETTLED = campaigns.c.state != CampaignState.SETTLED


def add(connection: sa.Connection, campaign: Campaign, *, request_id: str, request_digest: bytes) -> None:
    number = (connection.scalar(sa.select(sa.func.max(campaigns.c.number))) or 0) + 1
    request = {"request_id": request_id or None, "request_digest": request_digest}
    connection.execute(campaigns.insert().values(**_row(campaign), **request, id=campaign.id, number=number))


def save(connection: sa.Connection, campaign: Campaign) -> None:
    connection.execute(campaigns.update().filter_by(id=campaign.id).values(**_row(campaign)))


def get(connection: sa.Connection, marketer: str | None, campaign_id: int) -> Campaign:
    """Another marketer's campaign is as absent as one that never was. The operator passes None, and sees all."""
    row = connection.execute(_IN_ORDER.filter_by(id=campaign_id)).first()
    if row is None or marketer not in (None, row.marketer):
        whose = "There is" if marketer is None else "You have"
        raise NotFoundError("UNKNOWN_CAMPAIGN", f"{whose} no campaigns/{campaign_id}.", field="name")
    return _campaign(row)


def read(connection: sa.Connection, campaign_ids: Sequence[int]) -> list[Campaign]:
    return [_campaign(row) for row in connection.execute(_IN_ORDER.where(campaigns.c.id.in_(campaign_ids)))]


def requested(connection: sa.Connection, marketer: str, request_id: str) -> tuple[Campaign, bytes] | None:
    """Return the campaign that this request id made, and the digest of that request."""
    row = connection.execute(_IN_ORDER.filter_by(marketer=marketer, request_id=request_id)).first()
    return (_campaign(row), row.request_digest) if row else None


def ids(connection: sa.Connection, **where: object) -> list[int]:
    return list(connection.scalars(_IN_ORDER.filter_by(**where).with_only_columns(campaigns.c.id)))


def unsettled(connection: sa.Connection, **where: object) -> list[Campaign]:
    return [_campaign(row) for row in connection.execute(_IN_ORDER.filter_by(**where).where(_UNSETTLED))]


def budgets(connection: sa.Connection, **where: object) -> Counter[str]:
    """Total the budgets of each marketer's unsettled campaigns."""
    totals = sa.select(campaigns.c.marketer, sa.func.sum(campaigns.c.budget_minor)).filter_by(**where)
    rows = connection.execute(totals.where(_UNSETTLED).group_by(campaigns.c.marketer))
    return Counter({marketer: int(total) for marketer, total in rows})


def count_unsettled(connection: sa.Connection, **where: object) -> int:
    return connection.execute(
        sa.select(sa.func.count(campaigns.c.id)).filter_by(**where).where(_UNSETTLED)
    ).scalar_one()


def last_rounds(connection: sa.Connection) -> dict[int, int]:
    """Return, for each unsettled campaign that has a release, when the round of its last one opened."""
    unsettled = tallies.c.campaign_id.in_(sa.select(campaigns.c.id).where(_UNSETTLED))
    query = sa.select(tallies.c.campaign_id, sa.func.max(tallies.c.until)).where(unsettled)
    return {row[0]: row[1] for row in connection.execute(query.group_by(tallies.c.campaign_id))}


def catalog(connection: sa.Connection, now: float) -> bytes:
    """Encoded messages merge when they are joined, so the catalog is its listings end to end."""
    shown = _IN_ORDER.filter_by(state=CampaignState.ACTIVE, review=Review.APPROVED).where(
        campaigns.c.shown_until > now
    )
    return b"".join(connection.scalars(shown.with_only_columns(campaigns.c.listing)))


def listed_bytes(connection: sa.Connection, now: float, **where: object) -> tuple[int, int]:
    """Return the number and the size of the listings that are in the catalog, or may come to be."""
    sizes = sa.select(sa.func.count(campaigns.c.id), sa.func.sum(sa.func.length(campaigns.c.listing)))
    running = (
        campaigns.c.state.in_((CampaignState.ACTIVE, CampaignState.PAUSED)),
        campaigns.c.shown_until > now,
    )
    count, size = connection.execute(sizes.filter_by(**where).where(*running)).one()
    return count, int(size or 0)


def bills_of(connection: sa.Connection, campaign_ids: Sequence[int]) -> dict[int, int]:
    rows = connection.execute(sa.select(bills).where(bills.c.campaign_id.in_(campaign_ids)))
    return {row.campaign_id: row.amount_minor for row in rows}


def add_release(connection: sa.Connection, campaign_id: int, round_id: int, release: Release) -> None:
    outcomes = release.outcomes and {name: one.tolist() for name, one in asdict(release.outcomes).items()}
    row = {"campaign_id": campaign_id, "round_id": round_id, "until": release.until, "outcomes": outcomes}
    connection.execute(
        tallies.insert(),
        row | asdict(release.tally) | {name: getattr(release.coverage, name) for name in _COVERAGE},
    )


def releases(connection: sa.Connection, campaign_id: int) -> list[Release]:
    return releases_of(connection, [campaign_id])[campaign_id]


def releases_of(connection: sa.Connection, campaign_ids: Sequence[int]) -> defaultdict[int, list[Release]]:
    """Oldest first."""
    query = sa.select(tallies).where(tallies.c.campaign_id.in_(campaign_ids)).order_by(tallies.c.round_id)
    found = defaultdict(list)
    for row in connection.execute(query):
        tally, coverage = Tally(*_values(row, _TALLY)), Coverage(*_values(row, _COVERAGE))
        found[row.campaign_id].append(Release(row.until, tally, coverage, _outcomes(row)))
    return found


def _outcomes(row: Any) -> ArmTally | None:
    return ArmTally(**{name: np.array(one) for name, one in row.outcomes.items()}) if row.outcomes else None


def _values(row: Any, names: tuple[str, ...]) -> list[float]:
    return [getattr(row, name) for name in names]


def _row(campaign: Campaign) -> dict[str, Any]:
    row = {name: getattr(campaign, name) for name in (*_PLAIN, "state", "review")} | {
        "delivery": asdict(campaign.delivery)
    }
    return row | {"starts_at": campaign.listing.starts_at, "listing": encode_catalog([campaign.listing])}


def _campaign(row: Any) -> Campaign:
    [listing], plain = decode_catalog(row.listing), {name: getattr(row, name) for name in _PLAIN}
    stored = row.delivery or {"raises": [(listing.starts_at, listing.delivery_probability)], "widened": 1.0}
    delivery = Delivery(
        tuple((at, step) for at, step in stored["raises"]), stored["widened"], stored.get("most_let_in", 0.0)
    )
    return Campaign(
        listing=listing, state=CampaignState(row.state), review=Review(row.review), delivery=delivery, **plain
    )
