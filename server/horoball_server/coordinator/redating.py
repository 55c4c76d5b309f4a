"""Mending what was dated in the future, while both servers' clocks were wrong for long enough to be believed."""

import sqlalchemy as sa

from horoball import limits
from horoball.clock import DAY_SECONDS, HOUR_SECONDS
from horoball_server.coordinator import tables
from horoball_server.coordinator.environment import Environment
from horoball_server.coordinator.published import catalogs, publication
from horoball_server.coordinator.rounds import store, transitions
from horoball_server.coordinator.rounds.round import Lane, RoundState

MARGIN_SECONDS = HOUR_SECONDS
"""A date that is less far ahead soon passes by itself."""
_MOMENTS = (
    tables.blobs.c.stored_at,
    tables.devices.c.enrolled_at,
    tables.models.c.created_at,
    tables.schedule.c.planned_at,
    tables.tallies.c.until,
)


def redate(environment: Environment) -> bool:
    """Give up rounds that have yet to open, and date what else lies ahead to now. The accounts stay as they are."""
    now = int(environment.clock.now())
    latest = now + MARGIN_SECONDS
    with environment.database.writing() as connection:

        def pull_back(column: sa.Column[int], *which: sa.ColumnElement[bool], ahead: int = 0) -> None:
            late = column.table.update().where(column > latest + ahead, *which)
            connection.execute(late.values({column: now + ahead}))

        publication.lock(connection)
        for lane in Lane:
            round_ = store.active(connection, lane, lock=True)
            if round_ and round_.terms.opens_at > latest and round_.state is not RoundState.RELEASED:
                transitions.give_up(connection, round_, "It was opened while the clocks were ahead.", now)
        for column in _MOMENTS:
            pull_back(column)
        pull_back(tables.rounds.c.closed_at, tables.rounds.c.active_lane.is_(None))
        pull_back(tables.enrolment_codes.c.expires_at, ahead=limits.ENROLMENT_CODE_SECONDS)
        unseen = tables.devices.update().where(tables.devices.c.last_seen_day > latest // DAY_SECONDS)
        connection.execute(unseen.values(last_seen_day=now // DAY_SECONDS))
        catalogs.note_change(connection, now)  # Campaigns that seemed to have ended come back.
    return False
