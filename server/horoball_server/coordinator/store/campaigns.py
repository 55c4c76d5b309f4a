"""Campaigns and their batches of results in the database."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import sqlalchemy as sa

from horoball.errors import NotFoundError
from horoball.wire.catalog import decode_catalog, encode_catalog
from horoball_server.coordinator.rules.campaign import Campaign, CampaignState, Delivery, PauseReason, Review
from horoball_server.coordinator.rules.campaign_states import RUNNING_STATES
from horoball_server.coordinator.rules.experiments import ArmTally
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally
from horoball_server.coordinator.store.tables import campaigns, tallies
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

SPARE_BYTES = 32
"""The room kept in the catalog for a listing's id, threshold and probability, which change without a check."""
_COLUMNS = [field.name for field in fields(Campaign)]
_IN_ORDER = sa.select(campaigns).order_by(campaigns.c.number)
_IS_UNSETTLED = campaigns.c.state != CampaignState.SETTLED


def random_id() -> int:
    """Return an id for something of a marketer's. It says nothing of others, and a restored backup reuses none."""
    return 1 + secrets.randbelow(10**12)


def add(
    transaction: ExclusiveTransaction, campaign: Campaign, *, request_id: str, request_digest: bytes
) -> None:
    """Store a new campaign, with the id and the digest of the request that made it."""
    number = (transaction.scalar(sa.select(sa.func.max(campaigns.c.number))) or 0) + 1
    request = {"request_id": request_id or None, "request_digest": request_digest}
    transaction.execute(campaigns.insert().values(**_row(campaign), **request, id=campaign.id, number=number))


def save(transaction: ExclusiveTransaction, campaign: Campaign) -> None:
    """Overwrite a stored campaign. Only `workflows.campaigns.save` calls this, so that none settles without a bill."""
    transaction.execute(campaigns.update().filter_by(id=campaign.id).values(**_row(campaign)))


def get(connection: sa.Connection, marketer: str | None, campaign_id: int) -> Campaign:
    """Return a marketer's campaign, or anyone's if `marketer` is None. Another marketer's is simply not found."""
    row = connection.execute(_IN_ORDER.filter_by(id=campaign_id)).first()
    if row is None or marketer not in (None, row.marketer):
        whose = "There is" if marketer is None else "You have"
        raise NotFoundError("UNKNOWN_CAMPAIGN", f"{whose} no campaigns/{campaign_id}.", field="name")
    return _campaign(row)


def read(connection: sa.Connection, campaign_ids: Sequence[int]) -> list[Campaign]:
    """Return the campaigns that have these ids, oldest first."""
    return list(map(_campaign, connection.execute(_IN_ORDER.where(campaigns.c.id.in_(campaign_ids)))))


def requested(connection: sa.Connection, marketer: str, request_id: str) -> tuple[Campaign, bytes] | None:
    """Return the campaign that a marketer's request id made, and the digest of that request."""
    row = connection.execute(_IN_ORDER.filter_by(marketer=marketer, request_id=request_id)).first()
    return (_campaign(row), row.request_digest) if row else None


def ids(connection: sa.Connection, **where: object) -> list[int]:
    """Return the ids of the campaigns whose columns have these values, oldest first."""
    return list(connection.scalars(_IN_ORDER.filter_by(**where).with_only_columns(campaigns.c.id)))


def unsettled(connection: sa.Connection, **where: object) -> list[Campaign]:
    """Return the campaigns that have no bill yet and whose columns have these values, oldest first."""
    return list(map(_campaign, connection.execute(_IN_ORDER.filter_by(**where).where(_IS_UNSETTLED))))


def waiting_for_review(connection: sa.Connection, now: float, **where: object) -> list[Campaign]:
    """Return the campaigns that the operator has yet to review and that have not ended, oldest first."""
    found = unsettled(connection, review=Review.WAITING, **where)
    return [campaign for campaign in found if not campaign.has_ended(now)]


def count_unsettled(connection: sa.Connection, **where: object) -> int:
    """Count the campaigns that have no bill yet and whose columns have these values."""
    query = sa.select(sa.func.count(campaigns.c.id)).filter_by(**where).where(_IS_UNSETTLED)
    return connection.execute(query).scalar_one()


def budgets(connection: sa.Connection, **where: object) -> Counter[str]:
    """Total the budgets of each marketer's unsettled campaigns."""
    totals = sa.select(campaigns.c.marketer, sa.func.sum(campaigns.c.budget_minor)).filter_by(**where)
    rows = connection.execute(totals.where(_IS_UNSETTLED).group_by(campaigns.c.marketer))
    return Counter({marketer: int(total) for marketer, total in rows})


def catalog(connection: sa.Connection, now: float) -> bytes:
    """Return the encoded catalog of active campaigns. Encoded messages merge, so it is their listings end to end."""
    shown = _IN_ORDER.filter_by(state=CampaignState.ACTIVE).where(campaigns.c.shown_until > now)
    return b"".join(connection.scalars(shown.with_only_columns(campaigns.c.listing)))


def listing_bytes(campaign: Campaign | None, now: float) -> int:
    """Return the room that one campaign takes in the catalog, which is none once it has ended."""
    if campaign is None or campaign.has_ended(now):
        return 0
    stated = campaign.with_listing(campaign_id=0, threshold=None, delivery_probability=0)
    return len(encode_catalog([stated.listing])) + SPARE_BYTES


def taken_bytes(connection: sa.Connection, now: float, **where: object) -> int:
    """Return the room taken in the catalog by the campaigns that are in it, or may come to be."""
    total = sa.select(sa.func.sum(sa.func.length(campaigns.c.listing) + SPARE_BYTES)).filter_by(**where)
    is_running = campaigns.c.state.in_(RUNNING_STATES), campaigns.c.shown_until > now
    return int(connection.scalar(total.where(*is_running)) or 0)


def add_batch(
    transaction: ExclusiveTransaction, campaign_id: int, round_id: int, batch: ResultsBatch
) -> None:
    """Store what one round showed of one campaign."""
    outcomes = batch.outcomes and {name: array.tolist() for name, array in asdict(batch.outcomes).items()}
    row = {"campaign_id": campaign_id, "round_id": round_id, "until": batch.until, "outcomes": outcomes}
    transaction.execute(tallies.insert(), row | asdict(batch.tally) | asdict(batch.coverage))


def batches_of(
    connection: sa.Connection, campaign_ids: Sequence[int]
) -> defaultdict[int, list[ResultsBatch]]:
    """Return each of these campaigns' batches of results, oldest first, by the campaign's id."""
    query = sa.select(tallies).where(tallies.c.campaign_id.in_(campaign_ids)).order_by(tallies.c.round_id)
    found = defaultdict(list)
    for row in connection.execute(query):
        tally = Tally(*(getattr(row, field.name) for field in fields(Tally)))
        coverage = Coverage(*(getattr(row, field.name) for field in fields(Coverage)))
        outcomes = row.outcomes and ArmTally(
            np.array(row.outcomes["sums"]), np.array(row.outcomes["variances"])
        )
        found[row.campaign_id].append(ResultsBatch(row.until, tally, coverage, outcomes))
    return found


def batches(connection: sa.Connection, campaign: Campaign) -> list[ResultsBatch]:
    """Return one campaign's batches of results, oldest first."""
    return batches_of(connection, [campaign.id])[campaign.id]


def last_measured(connection: sa.Connection) -> dict[int, int]:
    """Return when the round of each unsettled campaign's latest batch of results opened, by the campaign's id."""
    is_unsettled = tallies.c.campaign_id.in_(sa.select(campaigns.c.id).where(_IS_UNSETTLED))
    query = sa.select(tallies.c.campaign_id, sa.func.max(tallies.c.until)).where(is_unsettled)
    return {row[0]: row[1] for row in connection.execute(query.group_by(tallies.c.campaign_id))}


def _row(campaign: Campaign) -> dict[str, Any]:
    return {name: getattr(campaign, name) for name in _COLUMNS} | {
        "listing": encode_catalog([campaign.listing]),
        "starts_at": campaign.listing.starts_at,
        "delivery": asdict(campaign.delivery),
    }


def _campaign(row: Any) -> Campaign:
    values = {name: getattr(row, name) for name in _COLUMNS}
    values |= {
        "listing": decode_catalog(row.listing)[0],
        "state": CampaignState(row.state),
        "pause_reason": row.pause_reason and PauseReason(row.pause_reason),
        "review": Review(row.review),
        "delivery": Delivery(**row.delivery | {"raises": tuple(map(tuple, row.delivery["raises"]))}),
    }
    return Campaign(**values)
