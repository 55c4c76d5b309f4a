"""The coordinator's folder: its settings, its store and its decision log."""

from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from horoball.deployment import Deployment
from horoball.errors import NotFoundError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.schema.sensitive_flags import with_flags
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.rounds import Lane, RoundState, given_up
from horoball_server.coordinator.rules.schema_changes import in_schema
from horoball_server.coordinator.store import (
    bills,
    campaigns,
    devices,
    marketers,
    models,
    pay,
    publication,
    reports,
    rounds,
    tables,
)
from horoball_server.coordinator.store.decisions import Decision, DecisionLog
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
        self.store.log.replay_revocations(transaction)

    def replay_decisions(self) -> None:
        """Do again whatever the decision log holds and the database lacks, as it does after a restore."""
        with self.store.exclusive("replay decisions") as transaction:
            missed = self.store.log.replay(transaction)
            if not missed:
                return
            # A marketer who came after the backup is in the log only if their terms were changed.
            for holder in {*campaigns.budgets(transaction), *bills.billed(transaction)}:
                marketers.register(transaction, holder)
            pay.restore_paid_credits(transaction)
            self._replay_flags_and_rollbacks(transaction, missed)
            publication.change(transaction, catalog_waits=True, catalog_rested_at=0.0)

    def _replay_flags_and_rollbacks(self, transaction: ExclusiveTransaction, missed: list[Decision]) -> None:
        """Store the model that these decisions leave. Every flag is kept, since a later schema may lack its name."""
        stored = [version.number for version in models.all_versions(transaction)]
        old_schema = models.schema(transaction, stored[0])
        schema = with_flags(old_schema, (name for decision in missed for name in decision.flags or ()))
        rollbacks = [decision.rollback for decision in missed if decision.rollback]
        if schema is old_schema and not rollbacks:
            return
        now = self.clock.now()
        for round_ in rounds.lock_unfinished(transaction):
            has_dropped_model = bool(rollbacks) and round_.lane is Lane.LEARNING
            has_old_schema = schema is not old_schema and round_.state is RoundState.OPEN
            if has_dropped_model or has_old_schema:
                rounds.save(
                    transaction, round_, given_up(round_, "Its model was replaced after the backup.", now)
                )
        version = next((number for number in reversed(rollbacks) if number in stored), stored[0])
        knowledge = in_schema(models.load(transaction, version), schema)
        models.add(transaction, knowledge, note="decisions since the backup", now=now)


def latest_knowledge(deployment_folder: Path) -> Knowledge:
    """Return the newest model of the deployment in this folder."""
    deployment = Deployment(deployment_folder)
    deployment.app()  # Its error says most about a folder that holds no deployment.
    with CoordinatorFolder(deployment.coordinator) as folder:
        version = folder.latest_version()
        with folder.store.reading() as connection:
            return models.load(connection, version)
