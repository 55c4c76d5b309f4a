"""The coordinator's folder, which every part of the coordinator works with."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa
from platformdirs import user_state_path

from horoball.clock import Clock, SystemClock
from horoball.deployment import Deployment
from horoball.errors import NotFoundError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball_server.coordinator import tables
from horoball_server.coordinator.access.revocations import RevocationLog
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.models import versions
from horoball_server.coordinator.models.names import NameReader
from horoball_server.coordinator.rounds import reports, store, transitions
from horoball_server.coordinator.rounds.round import Lane, RoundState
from horoball_server.installation import Installation
from horoball_server.learning.step import Knowledge


class Environment(Installation[CoordinatorConfig]):
    role, settings = "coordinator", CoordinatorConfig
    metadata, migrations = tables.metadata, Path(__file__).with_name("migrations")
    written_at = tables.blobs.c.stored_at

    def __init__(self, folder: Path, clock: Clock = SystemClock()) -> None:
        super().__init__(folder, clock)
        self.names = NameReader(folder, self.config.sentence_model)

    def __exit__(self, *raised: object) -> None:
        self.names.close()
        super().__exit__(*raised)

    @property
    def revocations(self) -> RevocationLog:
        usual = user_state_path("horoball") / f"{self.config.deployment}.revocations"
        return RevocationLog(self.folder / (self.config.revocation_log or usual), self.clock)

    def forget_unreleased(self, connection: sa.Connection) -> None:
        for lane in Lane:
            round_ = store.active(connection, lane, lock=True)
            if round_ is not None and round_.state is not RoundState.RELEASED:
                is_old = round_.terms.protocol_version != PROTOCOL_VERSION
                note = (
                    "The coordinator was upgraded."
                    if is_old
                    else "The coordinator was restored from a backup."
                )
                transitions.give_up(connection, round_, note, self.clock.now())
        reports.forget_unenrolled(connection)
        self.revocations.replay(connection)


class Component:
    """A part of the coordinator."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._config = environment, environment.config
        self._database, self._clock = environment.database, environment.clock


@contextmanager
def opened(folder: Path, clock: Clock = SystemClock()) -> Iterator[Environment]:
    """Open the folder of a coordinator that has been set up."""
    with Environment(folder, clock) as environment:
        with environment.database.reading() as connection:
            if not versions.latest_version(connection):
                raise NotFoundError("NO_DATABASE", f"The database of {folder} is empty. Restore a backup.")
        yield environment


def latest_knowledge(folder: Path) -> Knowledge:
    """Return the newest model of the deployment in this folder."""
    deployment = Deployment(folder)
    deployment.app()
    with opened(deployment.coordinator) as environment, environment.database.reading() as connection:
        return versions.load(connection, versions.latest_version(connection))
