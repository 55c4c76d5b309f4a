"""The SQL that spans tables: deleting what has grown old, and pulling back dates that a wrong clock put ahead.

Campaigns, their results and the accounts are kept for good.
"""

import sqlalchemy as sa

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball_server.coordinator.store import pay, publication, tables
from horoball_server.coordinator.store.devices import merge_counts
from horoball_server.coordinator.store.rounds import latest as all_rounds
from horoball_server.coordinator.store.tables import (
    artefacts,
    blobs,
    devices,
    enrolment_codes,
    models,
    reports,
    rounds,
    schedule,
)
from horoball_server.coordinator.store.transactions import ExclusiveTransaction

REPORTS_AT_ONCE = 10_000
"""The most reports that are deleted in one transaction, since uploads wait for it."""
PHONES_AT_ONCE = 2_000
"""The most phones, and the most unspent codes, that are deleted in one transaction."""


def prune_a_round(transaction: ExclusiveTransaction, *, closed_before: int) -> bool:
    """Forget a part of who reported to the oldest expired round, and at last the round. False if none is left."""
    # Each lane's last round stays: the next one's number and time follow from it.
    last_of_lanes = sa.select(sa.func.max(rounds.c.id)).group_by(rounds.c.lane)
    is_expired = rounds.c.closed_at < closed_before, rounds.c.id.not_in(last_of_lanes)
    round_id = transaction.scalar(sa.select(sa.func.min(rounds.c.id)).where(*is_expired))
    if round_id is None:
        return False
    if pay.fold_credits(transaction, round_id=round_id):
        return True
    some = sa.select(reports.c.device_id).filter_by(round_id=round_id).limit(REPORTS_AT_ONCE)
    deleted = transaction.execute(
        reports.delete().filter_by(round_id=round_id).where(reports.c.device_id.in_(some))
    )
    if deleted.rowcount < REPORTS_AT_ONCE:
        transaction.execute(rounds.delete().filter_by(id=round_id))
    return True


def prune_phones(transaction: ExclusiveTransaction, now: float) -> bool:
    """Delete some codes that expired unspent, and some phones that were silent too long. True if there may be more."""
    unspent = sa.select(enrolment_codes.c.id).filter_by(device_id=None)
    expired = unspent.where(enrolment_codes.c.expires_at <= int(now)).limit(PHONES_AT_ONCE)
    code_ids = transaction.scalars(expired.with_for_update()).all()
    is_silent = devices.c.last_seen_day < int(now // DAY_SECONDS) - limits.MAX_SILENT_DAYS
    device_ids = transaction.scalars(sa.select(devices.c.id).where(is_silent).limit(PHONES_AT_ONCE)).all()
    transaction.execute(enrolment_codes.delete().where(enrolment_codes.c.id.in_(code_ids)))
    transaction.execute(enrolment_codes.delete().where(enrolment_codes.c.device_id.in_(device_ids)))
    transaction.execute(devices.delete().where(devices.c.id.in_(device_ids)))
    merge_counts(transaction)
    return PHONES_AT_ONCE in (len(code_ids), len(device_ids))


def prune_learning(transaction: ExclusiveTransaction, *, created_before: int) -> None:
    """Delete the plans that no round refers to, and the model versions before the oldest recent or published one."""
    oldest_plan = sa.select(sa.func.min(schedule.c.plan)).where(schedule.c.id.in_(sa.select(rounds.c.step)))
    transaction.execute(schedule.delete().where(schedule.c.plan < oldest_plan.scalar_subquery()))
    published = publication.read(transaction).model_version
    recent = transaction.scalar(
        sa.select(sa.func.min(models.c.version)).where(models.c.created_at >= created_before)
    )
    oldest_kept = min(published, recent or published)
    for table in artefacts, models:
        transaction.execute(table.delete().where(table.c.version < oldest_kept))


def prune_blobs(transaction: ExclusiveTransaction, *, stored_before: int) -> None:
    """Delete the old blobs that no model, round or catalog names."""
    named = set(
        transaction.scalars(sa.union(sa.select(models.c.schema_digest), sa.select(artefacts.c.digest)))
    )
    named.add(publication.read(transaction).catalog_digest)
    for round_ in all_rounds(transaction):
        named |= {round_.terms.inputs_digest, round_.total_digest}
    old = transaction.scalars(sa.select(blobs.c.digest).where(blobs.c.stored_at < stored_before))
    for digest in set(old) - named:
        transaction.execute(blobs.delete().filter_by(digest=digest))


def redate(transaction: ExclusiveTransaction, now: int, *, margin_seconds: int) -> None:
    """Set to now every time that lies further ahead than the margin. The accounts stay as they are."""
    latest = now + margin_seconds
    for table in tables.metadata.sorted_tables:
        for column in table.columns:
            if tables.SECONDS_AHEAD in column.info:
                ahead = column.info[tables.SECONDS_AHEAD]
                transaction.execute(
                    table.update().where(column > latest + ahead).values({column: now + ahead})
                )
    finished = rounds.update().filter_by(active_lane=None)
    transaction.execute(finished.where(rounds.c.closed_at > latest).values(closed_at=now))
    seen_ahead = devices.update().where(devices.c.last_seen_day > latest // DAY_SECONDS)
    transaction.execute(seen_ahead.values(last_seen_day=now // DAY_SECONDS))
