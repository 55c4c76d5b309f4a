"""Campaigns and their batches of results in the database."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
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
from horoball_server.coordinator.store import pictures
from horoball_server.coordinator.store.decisions import keep
from horoball_server.coordinator.store.tables import campaigns, marketers, tallies
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

SPARE_BYTES = 32
"""The room kept in the catalog for a listing's id, threshold, probability and bid, which change without a check."""
_COLUMNS = [field.name for field in fields(Campaign)]
_IN_ORDER = sa.select(campaigns).order_by(campaigns.c.number)
# The states are named, since no index serves "other than settled", and settled campaigns are kept for good.
_IS_UNSETTLED = campaigns.c.state.in_(
    [state for state in CampaignState if state is not CampaignState.SETTLED]
)
_UPDATE = campaigns.update().where(campaigns.c.id == sa.bindparam("campaign_id"))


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
    save_rows(transaction, [row_to_save(campaign)])


def row_to_save(campaign: Campaign) -> dict[str, Any]:
    """Encode a campaign for `save_rows`. Many can be encoded before the lock is taken."""
    return _row(campaign) | {"campaign_id": campaign.id}


def save_rows(transaction: ExclusiveTransaction, rows: Sequence[dict[str, Any]]) -> None:
    """Overwrite many campaigns in one statement. Nothing is logged or billed, so only pacing may differ."""
    if rows:
        transaction.execute(_UPDATE, rows)


def revisions(connection: sa.Connection, beside: Collection[int] | None) -> dict[int, int]:
    """Return a number for each unsettled campaign, by its id, which changes whenever it or its results do.

    With the ids of some campaigns to be `beside`, only their marketers' campaigns count.
    """
    query = sa.select(campaigns.c.id, campaigns.c.revision).where(_IS_UNSETTLED)
    if beside is not None:
        owners = connection.scalars(sa.select(campaigns.c.marketer).where(campaigns.c.id.in_(beside)))
        query = query.where(campaigns.c.marketer.in_(set(owners)))
    return {row.id: row.revision for row in connection.execute(query)}


def keep_whole(transaction: ExclusiveTransaction, campaign: Campaign) -> None:
    """Have a campaign logged with its marketer and its pictures, so that a backup from before them can be restored."""
    keep(transaction, campaigns, id=campaign.id)
    keep(transaction, marketers, holder=campaign.marketer)
    if digests := campaign.listing.pictures:
        pictures.keep_logged(transaction, campaign.marketer, digests)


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


def used_request_ids(connection: sa.Connection, marketer: str, request_ids: Collection[str]) -> set[str]:
    """Return those of these request ids under which a marketer has made a campaign."""
    query = sa.select(campaigns.c.request_id).filter_by(marketer=marketer)
    return set(connection.scalars(query.where(campaigns.c.request_id.in_(request_ids))))


def after(
    connection: sa.Connection,
    campaign_id: int,
    *,
    limit: int,
    newest_first: bool = False,
    waiting_at: float | None = None,
    **where: object,
) -> list[Campaign]:
    """Return the campaigns with these values that follow one in order of age, or the first if its id is zero.

    With `waiting_at`, only those count that wait for review at that time.
    """
    order = campaigns.c.number
    query = campaigns.select().filter_by(**where).order_by(order.desc() if newest_first else order)
    if last := connection.scalar(sa.select(order).filter_by(id=campaign_id)):
        query = query.where(order < last if newest_first else order > last)
    if waiting_at is not None:
        query = query.where(*_waits_for_review(waiting_at))
    return list(map(_campaign, connection.execute(query.limit(limit))))


def unsettled(connection: sa.Connection, **where: object) -> list[Campaign]:
    """Return the campaigns that have no bill yet and whose columns have these values, oldest first."""
    return list(map(_campaign, connection.execute(_IN_ORDER.filter_by(**where).where(_IS_UNSETTLED))))


def waiting_for_review(connection: sa.Connection, now: float, **where: object) -> list[Campaign]:
    """Return the campaigns that the operator has yet to review and that have not ended, oldest first."""
    query = _IN_ORDER.filter_by(**where).where(*_waits_for_review(now))
    return list(map(_campaign, connection.execute(query)))


def lapsed_unlisted(connection: sa.Connection, moment: float) -> list[Campaign]:
    """Return the unsettled campaigns that ended by a moment without ever being in a catalog, oldest first."""
    has_ended = (campaigns.c.ends_at <= int(moment)) | (campaigns.c.state == CampaignState.ENDED)
    query = _IN_ORDER.filter_by(listed_until=0).where(_IS_UNSETTLED, has_ended)
    return list(map(_campaign, connection.execute(query)))


def count_unsettled(connection: sa.Connection, **where: object) -> int:
    """Count the campaigns that have no bill yet and whose columns have these values."""
    query = sa.select(sa.func.count(campaigns.c.id)).filter_by(**where).where(_IS_UNSETTLED)
    return connection.execute(query).scalar_one()


def takedowns(connection: sa.Connection) -> Counter[str]:
    """Count each marketer's campaigns that were taken down. Naming their states lets an index find them."""
    has_ended = campaigns.c.state.in_((CampaignState.ENDED, CampaignState.SETTLED))
    query = sa.select(campaigns.c.marketer).where(has_ended, campaigns.c.review == Review.TAKEN_DOWN)
    return Counter(connection.scalars(query))


def budgets(connection: sa.Connection, **where: object) -> Counter[str]:
    """Total the budgets of each marketer's unsettled campaigns."""
    totals = sa.select(campaigns.c.marketer, sa.func.sum(campaigns.c.budget_minor)).filter_by(**where)
    rows = connection.execute(totals.where(_IS_UNSETTLED).group_by(campaigns.c.marketer))
    return Counter({marketer: int(total) for marketer, total in rows})


def list_active(transaction: ExclusiveTransaction, now: float, *, lead_seconds: int) -> list[ListedCampaign]:
    """Return the campaigns that belong in a catalog published now, oldest first, and note that they were listed."""
    belongs = _belongs_in_catalog(now, lead_seconds)
    lengthened = campaigns.update().where(*belongs, campaigns.c.listed_until < campaigns.c.ends_at)
    listing = lengthened.values(listed_until=campaigns.c.ends_at, **_changed())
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
            campaigns.c.listed_until > int(now),
            is_taken_down | (campaigns.c.ends_at < campaigns.c.listed_until),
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


def experiments_during(connection: sa.Connection, draft: Campaign, *, limit: int) -> list[Campaign]:
    """Return some experiments for which phones may have budget set aside while a draft runs.

    There are at most `limit` of the draft's own marketer, and as many of others.
    """
    overlapping = campaigns.select().where(
        _IS_UNSETTLED,
        campaigns.c.experiment_until > draft.listing.starts_at,
        campaigns.c.starts_at < draft.listing.ends_at,
    )
    is_own = campaigns.c.marketer == draft.marketer
    queries = (overlapping.where(whose).limit(limit) for whose in (is_own, ~is_own))
    return [_campaign(row) for query in queries for row in connection.execute(query)]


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
    runs = (
        campaigns.c.state.in_(RUNNING_STATES),
        campaigns.c.shown_until > int(start),
        campaigns.c.starts_at < end,
    )
    query = (
        sa.select(campaigns.c.marketer, size).filter_by(**where).where(*runs).group_by(campaigns.c.marketer)
    )
    return Counter({marketer: int(total) for marketer, total in connection.execute(query)})


def add_batch(
    transaction: ExclusiveTransaction, campaign_id: int, round_id: int, batch: ResultsBatch
) -> None:
    """Store what one round showed of one campaign."""
    add_batches(transaction, round_id, {campaign_id: batch})


def add_batches(transaction: ExclusiveTransaction, round_id: int, by_id: Mapping[int, ResultsBatch]) -> None:
    """Store what one round showed of each of these campaigns."""
    if not by_id:
        return
    rows = [{"campaign_id": id_, "round_id": round_id, **_batch_row(batch)} for id_, batch in by_id.items()]
    transaction.execute(campaigns.update().where(campaigns.c.id.in_(by_id)).values(_changed()))
    transaction.execute(tallies.insert(), rows)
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


def last_measured(connection: sa.Connection, campaign_ids: Sequence[int]) -> dict[int, int]:
    """Return when the round of each of these campaigns' latest batch of results opened, by the campaign's id."""
    query = sa.select(tallies.c.campaign_id, sa.func.max(tallies.c.until)).group_by(tallies.c.campaign_id)
    return {
        row[0]: row[1] for row in connection.execute(query.where(tallies.c.campaign_id.in_(campaign_ids)))
    }


def has_batch(connection: sa.Connection, campaign_ids: Collection[int], round_id: int) -> bool:
    """Return True if any of these campaigns has a batch of results from a round."""
    is_stored = sa.exists().where(tallies.c.campaign_id.in_(campaign_ids), tallies.c.round_id == round_id)
    return bool(connection.scalar(sa.select(is_stored)))


def without_due_time(connection: sa.Connection, gap_seconds: int, *, limit: int) -> list[Campaign]:
    """Return some unsettled campaigns that have changed since their due time was stored, or had it for another gap."""
    stored_gap = campaigns.c.due_gap_seconds
    # The index's order keeps PostgreSQL from scanning the table in the hope of an early match.
    query = campaigns.select().where(_IS_UNSETTLED).order_by(campaigns.c.state, stored_gap).limit(limit)
    for is_stale in stored_gap < gap_seconds, stored_gap > gap_seconds:  # No index serves "other than".
        if rows := connection.execute(query.where(is_stale)).all():
            return list(map(_campaign, rows))
    return []


def save_due_times(
    transaction: ExclusiveTransaction, due_times: Mapping[int, int | None], gap_seconds: int
) -> None:
    """Store when each of these campaigns, by id, is next due in a round of results, at this usual gap."""
    rows = [
        {"campaign_id": campaign_id, "due_at": due_at, "due_gap_seconds": gap_seconds}
        for campaign_id, due_at in due_times.items()
    ]
    if rows:
        transaction.execute(_UPDATE, rows)


def forget_due_times(transaction: ExclusiveTransaction) -> None:
    """Mark every unsettled campaign as changed, as it may be after results have been replayed from the log."""
    transaction.execute(campaigns.update().where(_IS_UNSETTLED).values(_changed()))


def due_by(connection: sa.Connection, moment: float | None, gap_seconds: int) -> list[Campaign]:
    """Return the campaigns due in a round of results by a moment or, for None, due to settle. Oldest first."""
    is_due = campaigns.c.due_at.is_(None) if moment is None else campaigns.c.due_at <= int(moment)
    query = _IN_ORDER.filter_by(due_gap_seconds=gap_seconds).where(_IS_UNSETTLED, is_due)
    return list(map(_campaign, connection.execute(query)))


def _waits_for_review(now: float) -> tuple[sa.ColumnElement[bool], ...]:
    is_running = campaigns.c.state.in_(RUNNING_STATES)
    return is_running, campaigns.c.review == Review.WAITING, campaigns.c.ends_at > int(now)


def _belongs_in_catalog(now: float, lead_seconds: int) -> tuple[sa.ColumnElement[bool], ...]:
    is_active = campaigns.c.state == CampaignState.ACTIVE
    return is_active, campaigns.c.starts_at <= int(now) + lead_seconds, campaigns.c.shown_until > int(now)


def _row(campaign: Campaign) -> dict[str, Any]:
    return {name: getattr(campaign, name) for name in _COLUMNS} | {
        "listing": encode_catalog([campaign.listing]),
        "pictures": " ".join(campaign.listing.pictures),
        "starts_at": campaign.listing.starts_at,
        "ends_at": campaign.listing.ends_at,
        "delivery": asdict(campaign.delivery),
        "experiment_until": campaign.measured_until if campaign.listing.experiment else 0,
        **_changed(),
    }


def _changed() -> dict[str, int]:
    """Return the values that mark a campaign as changed, so that what was worked out from it no longer holds."""
    return {"revision": random_id(), "due_gap_seconds": 0}


def _batch_row(batch: ResultsBatch) -> dict[str, Any]:
    outcomes = batch.outcomes and {name: array.tolist() for name, array in vars(batch.outcomes).items()}
    return {"until": batch.until, "outcomes": outcomes, **vars(batch.tally), **vars(batch.coverage)}


def _campaign(row: Any) -> Campaign:
    values = {name: getattr(row, name) for name in _COLUMNS}
    values |= {
        "listing": decode_catalog(row.listing)[0],
        "state": CampaignState(row.state),
        "pause_reason": row.pause_reason and PauseReason(row.pause_reason),
        "review": Review(row.review),
        "lost_categories": tuple(row.lost_categories or ()),
        "delivery": Delivery(**row.delivery | {"raises": tuple(map(tuple, row.delivery["raises"]))}),
    }
    return Campaign(**values)
