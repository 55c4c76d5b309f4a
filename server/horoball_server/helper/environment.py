"""The helper's folder, and what the helper forgets.

Its record of a round is all that stops a second release. So a record goes only once every key that could
open the round's seeds has gone, and then no clock and no coordinator can bring the round back.
"""

from pathlib import Path

import sqlalchemy as sa

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball_server.helper import tables
from horoball_server.helper.config import HelperConfig
from horoball_server.helper.tables import rounds, seeds
from horoball_server.installation import Installation
from horoball_server.runtime.jobs import Job

RELEASE_SECONDS = 30 * DAY_SECONDS
"""How long after its window a round may still be released."""
SEEDS_AT_ONCE = 10_000
"""Verification waits for the transaction that deletes them."""


class HelperEnvironment(Installation[HelperConfig]):
    role, settings = "helper", HelperConfig
    metadata, migrations = tables.metadata, Path(__file__).with_name("migrations")
    written_at = rounds.c.begun_at

    def forget_unreleased(self, connection: sa.Connection) -> None:
        _forget(connection, rounds.c.noisy_share.is_(None))

    def jobs(self) -> dict[str, Job]:
        return super().jobs() | {"pruning": self.hourly(self.prune)}

    @property
    def may_renew_certificate(self) -> bool:
        """With one that has expired, the helper would never hear the coordinator's time."""
        return self.clock.has_held

    def prune(self) -> bool:
        """Delete some seeds of a round that is released or over, or else one round that is over."""
        with self.changing_keys() as (connection, keyring):
            over = min(int(self.clock.passed()) - RELEASE_SECONDS, *keyring.hpke.values())
            ended = rounds.c.closes_at < over - limits.SERVER_CLOCK_SKEW_SECONDS
            finished = sa.select(rounds.c.id).where(ended | rounds.c.noisy_share.is_not(None))
            key = sa.tuple_(seeds.c.round_id, seeds.c.report_id)
            some = sa.select(*key.clauses).where(seeds.c.round_id.in_(finished)).limit(SEEDS_AT_ONCE)
            if connection.execute(seeds.delete().where(key.in_(some))).rowcount:
                return True
            if (digest := connection.scalar(sa.select(rounds.c.digest).where(ended).limit(1))) is not None:
                _forget(connection, rounds.c.digest == digest)
                keyring.drop_round(digest)
        return digest is not None


def _forget(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    connection.execute(seeds.delete().where(seeds.c.round_id.in_(sa.select(rounds.c.id).where(which))))
    connection.execute(rounds.delete().where(which))
