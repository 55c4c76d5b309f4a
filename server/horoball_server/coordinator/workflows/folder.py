"""The coordinator's folder: its settings, its store and its log of revocations."""

from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from horoball.deployment import Deployment
from horoball.errors import NotFoundError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.rounds import RoundState, given_up
from horoball_server.coordinator.store import devices, models, reports, rounds, tables
from horoball_server.coordinator.store.credentials import RevocationLog
from horoball_server.coordinator.store.transactions import Connection, CoordinatorStore, make_exclusive
from horoball_server.learning.step import Knowledge
from horoball_server.server_folder import ServerFolder


class CoordinatorFolder(ServerFolder[CoordinatorConfig]):
    """The coordinator's folder, with its settings, its database and its keys."""

    role = "coordinator"
    settings = CoordinatorConfig
    metadata = tables.metadata
    migrations = Path(__file__).parents[1] / "migrations"
    written_at = tables.blobs.c.stored_at

    def __enter__(self) -> Self:
        super().__enter__()
        self.store = CoordinatorStore(self.database, self.vault)
        return self

    @property
    def revocations(self) -> RevocationLog:
        """The log of revoked credentials, which by default lies outside the folder and so outlives a restore."""
        usual = user_state_path("horoball") / f"{self.config.deployment}.revocations"
        return RevocationLog(self.path / (self.config.revocation_log or usual), self.clock)

    def latest_version(self) -> int:
        """Return the number of the newest model version, and refuse a database that was never set up."""
        with self.store.reading() as connection:
            version = models.latest_version(connection)
        if not version:
            raise NotFoundError("NO_DATABASE", f"The database of {self.path} is empty. Restore a backup.")
        return version

    def forget_unreleased(self, connection: Connection) -> None:
        transaction = make_exclusive(connection)
        for round_ in rounds.lock_unfinished(transaction):
            if round_.state is not RoundState.RELEASED:
                is_outdated = round_.terms.protocol_version != PROTOCOL_VERSION
                note = f"The coordinator was {'upgraded' if is_outdated else 'restored from a backup'}."
                rounds.save(transaction, round_, given_up(round_, note, self.clock.now()))
        reports.forget_after(transaction, devices.last_id(transaction))
        self.revocations.replay(transaction)


def latest_knowledge(deployment_folder: Path) -> Knowledge:
    """Return the newest model of the deployment in this folder."""
    deployment = Deployment(deployment_folder)
    deployment.app()  # Its error says most about a folder that holds no deployment.
    with CoordinatorFolder(deployment.coordinator) as folder:
        version = folder.latest_version()
        with folder.store.reading() as connection:
            return models.load(connection, version)
