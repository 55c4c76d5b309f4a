"""How many phones there were on each day. These are totals, and hold no history of any one phone."""

from typing import NamedTuple

import sqlalchemy as sa

from horoball.clock import DAY_SECONDS
from horoball_server.coordinator.access import devices
from horoball_server.coordinator.environment import Environment
from horoball_server.coordinator.published import publication
from horoball_server.coordinator.tables import phone_counts

RECORD_SECONDS = 600
"""So a day's totals can lack the phones of its last ten minutes."""


class PhoneCount(NamedTuple):
    day: int
    enrolled: int
    present: int
    seen: int


def record(environment: Environment) -> bool:
    """Bring today's totals up to date."""
    with environment.database.reading() as connection:
        count = _today(connection, environment.clock.now())
        if connection.execute(sa.select(phone_counts).filter_by(day=count.day)).first() == count:
            return False
    with environment.database.writing() as connection:
        publication.lock(connection)
        connection.execute(phone_counts.delete().filter_by(day=count.day))
        connection.execute(phone_counts.insert().values(**count._asdict()))
    return False


def latest(connection: sa.Connection, days: int, now: float) -> list[PhoneCount]:
    """Oldest first. The last is today's, as of now."""
    today = _today(connection, now)
    earlier = sa.select(phone_counts).where(phone_counts.c.day.between(today.day - days + 1, today.day - 1))
    return [*(PhoneCount(*row) for row in connection.execute(earlier.order_by(phone_counts.c.day))), today]


def _today(connection: sa.Connection, now: float) -> PhoneCount:
    phones = devices.population(connection, now)
    return PhoneCount(
        int(now // DAY_SECONDS), phones.seen_since(0), round(phones.phones), phones.seen_since(now)
    )
