"""The coordinator's folder: its settings, its store and its decision log."""

from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from horoball.deployment import Deployment
from horoball.errors import NotFoundError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.schema.sensitive_flags import with_flags
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.rounds import RoundState, given_up
from horoball_server.coordinator.rules.schema_changes import in_schema
from horoball_server.coordinator.store import devices, models, pay, publication, reports, rounds, tables
from horoball_server.coordinator.store.decisions import DecisionLog
from horoball_server.coordinator.store.transactions import (
    Connection,
    CoordinatorStore,
    ExclusiveTransaction,
    make_exclusive,
)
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
        self.store = CoordinatorStore(self.database, self.vault, DecisionLog(self.log_path, self.clock))
        return self

    @property
    def log_path(self) -> Path:
        """The path of the decision log, which by default lies outside the folder and so outlives a restore."""
        usual = user_state_path("horoball") / f"{self.config.deployment}.revocations"
        return self.path / (self.config.revocation_log or usual)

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
        self.replay_decisions(transaction)

    def replay_decisions(self, transaction: ExclusiveTransaction) -> None:
        """Do again whatever the decision log holds and the database lacks, as it does after a restore."""
        missed = self.store.log.replay(transaction)
        if not missed:
            return
        pay.restore_paid_credits(transaction)
        publication.change(transaction, catalog_waits=True, catalog_rested_at=0.0)
        stored = [version.number for version in models.all_versions(transaction)]
        latest = models.load(transaction, stored[0])
        version = stored[0]
        schema = latest.schema
        for decision in missed:
            if decision.rollback in stored:
                version = decision.rollback
            if decision.flags is not None:
                schema = with_flags(latest.schema, decision.flags)
        if version != stored[0] or schema is not latest.schema:
            knowledge = in_schema(models.load(transaction, version), schema)
            models.add(transaction, knowledge, note="decisions since the backup", now=self.clock.now())


def latest_knowledge(deployment_folder: Path) -> Knowledge:
    """Return the newest model of the deployment in this folder."""
    deployment = Deployment(deployment_folder)
    deployment.app()  # Its error says most about a folder that holds no deployment.
    with CoordinatorFolder(deployment.coordinator) as folder:
        version = folder.latest_version()
        with folder.store.reading() as connection:
            return models.load(connection, version)
