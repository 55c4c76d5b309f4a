"""The helper's folder, and what the helper forgets.

Its record of a round is all that stops a second release. So a record goes only once every key that could
open the round's seeds has gone, and then no clock and no coordinator can bring the round back.
"""

import math
from pathlib import Path

import sqlalchemy as sa

from horoball import limits
from horoball.clock import DAY_SECONDS
from horoball_server.helper import tables
from horoball_server.helper.config import HelperConfig
from horoball_server.helper.tables import rounds, seeds
from horoball_server.server_folder import ServerFolder

RELEASE_SECONDS = 30 * DAY_SECONDS
"""How long after a round's deadline the helper will still release it."""
SEEDS_AT_ONCE = 10_000
"""The most seeds that the helper deletes in one transaction, since verification waits for it."""


class HelperFolder(ServerFolder[HelperConfig]):
    """The helper's folder, with its settings, its database and its keys."""

    role = "helper"
    settings = HelperConfig
    metadata = tables.metadata
    migrations = Path(__file__).with_name("migrations")
    written_at = rounds.c.begun_at
    # After a long outage its certificate has expired, and no coordinator can reach it until it renews that.
    longest_jump_alone = math.inf

    def forget_unreleased(self, connection: sa.Connection) -> None:
        _forget(connection, rounds.c.noisy_share.is_(None))

    def prune(self) -> bool:
        """Delete some seeds of a finished round, or else the record of one expired round. True if any was deleted."""
        with self.vault.changing() as (connection, keyring):
            horizon = min(int(self.clock.deletion_mark()) - RELEASE_SECONDS, *keyring.hpke.values())
            has_expired = rounds.c.closes_at < horizon - limits.SERVER_CLOCK_SKEW_SECONDS
            finished = sa.select(rounds.c.id).where(has_expired | rounds.c.noisy_share.is_not(None))
            key = sa.tuple_(seeds.c.round_id, seeds.c.report_id)
            some = sa.select(*key.clauses).where(seeds.c.round_id.in_(finished)).limit(SEEDS_AT_ONCE)
            if connection.execute(seeds.delete().where(key.in_(some))).rowcount:
                return True
            digest = connection.scalar(sa.select(rounds.c.digest).where(has_expired).limit(1))
            if digest is not None:
                _forget(connection, rounds.c.digest == digest)
                keyring.drop_round(digest)
        return digest is not None


def _forget(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    connection.execute(seeds.delete().where(seeds.c.round_id.in_(sa.select(rounds.c.id).where(which))))
    connection.execute(rounds.delete().where(which))
