"""Forgetting what nothing needs any more. Campaigns, their tallies and the accounts are kept for good."""

import sqlalchemy as sa

from horoball_server.coordinator.access import devices
from horoball_server.coordinator.environment import Environment
from horoball_server.coordinator.models import versions
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.rounds import store
from horoball_server.coordinator.tables import artefacts, blobs, enrolment_codes, reports, rounds, schedule
from horoball_server.coordinator.tables import models as model_rows

REPORTS_AT_ONCE = 10_000
"""Uploads wait for the transaction that deletes them."""
DOWNLOAD_SECONDS = 3_600
"""How long bytes that nothing names are kept, for phones that are in the middle of a sync."""


def prune(environment: Environment) -> bool:
    """Delete some of what is older than the kept periods. True if there is more."""
    config, now = environment.config, environment.clock.passed()
    kept_since = int(now) - config.kept_periods * config.policy.period_seconds
    with environment.database.writing() as connection:
        publication.lock(connection)
        if _prune_a_round(connection, kept_since):
            return True
        unspent = enrolment_codes.delete().filter_by(device_id=None)
        connection.execute(unspent.where(enrolment_codes.c.expires_at <= int(now)))
        devices.forget_silent(connection, now)
        kept_plans = sa.select(sa.func.min(schedule.c.plan)).where(
            schedule.c.id.in_(sa.select(rounds.c.step))
        )
        connection.execute(schedule.delete().where(schedule.c.plan < kept_plans.scalar_subquery()))
        _prune_models(connection, before=kept_since)
        _prune_blobs(connection, before=int(environment.clock.now()) - DOWNLOAD_SECONDS)
    return False


def _prune_a_round(connection: sa.Connection, kept_since: int) -> bool:
    # Each lane's last round stays: the next one's number and time follow from it.
    last = sa.select(sa.func.max(rounds.c.id)).group_by(rounds.c.lane)
    old = sa.select(sa.func.min(rounds.c.id)).where(rounds.c.closed_at < kept_since, rounds.c.id.not_in(last))
    if (round_id := connection.scalar(old)) is None:
        return False
    some = sa.select(reports.c.device_id).filter_by(round_id=round_id).limit(REPORTS_AT_ONCE)
    deleted = connection.execute(
        reports.delete().filter_by(round_id=round_id).where(reports.c.device_id.in_(some))
    )
    if deleted.rowcount < REPORTS_AT_ONCE:
        connection.execute(rounds.delete().filter_by(id=round_id))
    return True


def _prune_models(connection: sa.Connection, *, before: int) -> None:
    """Keep every version from the oldest that is recent or published."""
    needed = (
        publication.read(connection).model_version,
        connection.scalar(
            sa.select(sa.func.min(model_rows.c.version)).where(model_rows.c.created_at >= before)
        ),
    )
    oldest = min(version for version in needed if version is not None)
    for table in artefacts, model_rows:
        connection.execute(table.delete().where(table.c.version < oldest))


def _prune_blobs(connection: sa.Connection, *, before: int) -> None:
    named: set[bytes | None] = {publication.read(connection).catalog_digest, *versions.digests(connection)}
    for round_ in store.latest(connection):
        named |= {round_.terms.inputs_digest, round_.total_digest}
    stale = blobs.c.stored_at < before
    for digest in set(connection.scalars(sa.select(blobs.c.digest).where(stale))) - named:
        connection.execute(blobs.delete().filter_by(digest=digest).where(stale))
