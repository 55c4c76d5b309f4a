"""Campaigns and their batches of results in the database."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from horoball import limits
from horoball.errors import NotFoundError
from horoball.wire.catalog import decode_catalog, encode_catalog
from horoball_server.coordinator.rules.campaign import (
    LATEST_TIME,
    Campaign,
    CampaignState,
    Delivery,
    PauseReason,
    Review,
)
from horoball_server.coordinator.rules.campaign_states import RUNNING_STATES
from horoball_server.coordinator.rules.experiments import ArmTally
from horoball_server.coordinator.rules.results import Coverage, ResultsBatch, Tally
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.tables import campaigns, marketers, tallies
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

SPARE_BYTES = 32
"""The room kept in the catalog for a listing's id, threshold, probability and bid, which change without a check."""
_COLUMNS = [field.name for field in fields(Campaign)]
_IN_ORDER = sa.select(campaigns).order_by(campaigns.c.number)
_IS_UNSETTLED = campaigns.c.state != CampaignState.SETTLED
_OF_UNSETTLED = tallies.c.campaign_id.in_(sa.select(campaigns.c.id).where(_IS_UNSETTLED))


class ListedCampaign(NamedTuple):
    """As much of a campaign as publishing needs, with its listing still encoded."""

    id: int
    marketer: str
    price_minor: int
    listing: bytes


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
    keep_whole(transaction, campaign)


def save(transaction: ExclusiveTransaction, campaign: Campaign) -> None:
    """Overwrite a stored campaign. Only `workflows.campaigns.save` calls this, so that none settles without a bill."""
    transaction.execute(campaigns.update().filter_by(id=campaign.id).values(**_row(campaign)))


def keep_whole(transaction: ExclusiveTransaction, campaign: Campaign) -> None:
    """Have a campaign logged with its marketer, so that a backup from before either of them can be restored."""
    keep(transaction, campaigns, id=campaign.id)
    keep(transaction, marketers, holder=campaign.marketer)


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


def list_active(transaction: ExclusiveTransaction, now: float, *, lead_seconds: int) -> list[ListedCampaign]:
    """Return the campaigns that belong in a catalog published now, oldest first, and note that they were listed."""
    belongs = _belongs_in_catalog(now, lead_seconds)
    lengthened = campaigns.update().where(*belongs, campaigns.c.listed_until < campaigns.c.ends_at)
    listing = lengthened.values(listed_until=campaigns.c.ends_at)
    for campaign_id in transaction.scalars(listing.returning(campaigns.c.id)):
        keep(transaction, campaigns, id=campaign_id)  # Takedowns and bills go by `listed_until`.
    columns = (campaigns.c[name] for name in ListedCampaign._fields)
    return [
        ListedCampaign(*row)
        for row in transaction.execute(_IN_ORDER.where(*belongs).with_only_columns(*columns))
    ]


def has_unlisted(connection: sa.Connection, now: float, *, lead_seconds: int) -> bool:
    """Return True if a campaign belongs in the catalog by now, and no catalog has listed it yet."""
    unlisted = sa.exists().where(campaigns.c.listed_until == 0, *_belongs_in_catalog(now, lead_seconds))
    return bool(connection.scalar(sa.select(unlisted)))


def needing_notice(connection: sa.Connection, now: float) -> list[tuple[int, int, bool]]:
    """Return the id and end of each campaign that wallets may hold for too long, and whether it was taken down.

    If there are too many, takedowns come first and then marketers take turns, so that none crowds out the others'.
    """
    is_taken_down = campaigns.c.review == Review.TAKEN_DOWN
    newest_first = campaigns.c.number.desc()
    turn = sa.func.row_number().over(
        partition_by=(campaigns.c.marketer, is_taken_down), order_by=newest_first
    )
    query = (
        sa.select(campaigns.c.id, campaigns.c.ends_at, is_taken_down)
        .where(
            campaigns.c.listed_until > now, is_taken_down | (campaigns.c.ends_at < campaigns.c.listed_until)
        )
        .order_by(is_taken_down.desc(), turn, newest_first)
    )
    return [(row[0], row[1], bool(row[2])) for row in connection.execute(query.limit(limits.MAX_NOTICES))]


def dearer_during(connection: sa.Connection, draft: Campaign, *, limit: int) -> list[Campaign]:
    """Return the dearest active campaigns that pay more than a draft, and run at some time while it does.

    Only those that phones can download count, so that a forecast gives away no rival's plans.
    """
    dearer = campaigns.select().where(
        campaigns.c.state == CampaignState.ACTIVE,
        campaigns.c.listed_until > 0,
        campaigns.c.price_minor > draft.price_minor,
        campaigns.c.starts_at < draft.listing.ends_at,
        campaigns.c.ends_at > draft.listing.starts_at,
    )
    rows = connection.execute(dearer.order_by(campaigns.c.price_minor.desc()).limit(limit))
    return [_campaign(row) for row in rows]


def listing_bytes(campaign: Campaign | None, now: float) -> int:
    """Return the room that one campaign takes in the catalog, which is none once it has ended."""
    if campaign is None or campaign.has_ended(now):
        return 0
    stated = campaign.with_listing(campaign_id=0, threshold=None, delivery_probability=0)
    return len(encode_catalog([stated.listing])) + SPARE_BYTES


def taken_bytes(
    connection: sa.Connection, start: float, end: float = LATEST_TIME, **where: object
) -> Counter[str]:
    """Return the room that each marketer's running campaigns need in the catalog, if they run between two times."""
    size = sa.func.sum(sa.func.length(campaigns.c.listing) + SPARE_BYTES)
    runs = campaigns.c.state.in_(RUNNING_STATES), campaigns.c.shown_until > start, campaigns.c.starts_at < end
    query = (
        sa.select(campaigns.c.marketer, size).filter_by(**where).where(*runs).group_by(campaigns.c.marketer)
    )
    return Counter({marketer: int(total) for marketer, total in connection.execute(query)})


def add_batch(
    transaction: ExclusiveTransaction, campaign_id: int, round_id: int, batch: ResultsBatch
) -> None:
    """Store what one round showed of one campaign."""
    outcomes = batch.outcomes and {name: array.tolist() for name, array in asdict(batch.outcomes).items()}
    row = {"campaign_id": campaign_id, "round_id": round_id, "until": batch.until, "outcomes": outcomes}
    transaction.execute(tallies.insert(), row | asdict(batch.tally) | asdict(batch.coverage))
    keep(transaction, tallies, round_id=round_id)  # Phones report each event only once.


def counted_round_ids(connection: sa.Connection) -> set[int]:
    """Return the ids of the rounds that have been counted in any campaign's results."""
    return set(connection.scalars(sa.select(tallies.c.round_id).distinct()))


def last_counted_round_id(connection: sa.Connection) -> int:
    """Return the id of the newest round in any campaign's results, or zero. A restore may have lost that round."""
    return connection.scalar(sa.select(sa.func.max(tallies.c.round_id))) or 0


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
    query = sa.select(tallies.c.campaign_id, sa.func.max(tallies.c.until)).where(_OF_UNSETTLED)
    return {row[0]: row[1] for row in connection.execute(query.group_by(tallies.c.campaign_id))}


def _belongs_in_catalog(now: float, lead_seconds: int) -> tuple[sa.ColumnElement[bool], ...]:
    is_active = campaigns.c.state == CampaignState.ACTIVE
    return is_active, campaigns.c.starts_at <= now + lead_seconds, campaigns.c.shown_until > now


def _row(campaign: Campaign) -> dict[str, Any]:
    return {name: getattr(campaign, name) for name in _COLUMNS} | {
        "listing": encode_catalog([campaign.listing]),
        "starts_at": campaign.listing.starts_at,
        "ends_at": campaign.listing.ends_at,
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
