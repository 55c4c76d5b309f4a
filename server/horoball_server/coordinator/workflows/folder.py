"""The coordinator's folder: its settings, its store and its decision log."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from platformdirs import user_state_path

from horoball.deployment import TRIAL_LOG, Deployment
from horoball.errors import HoroballError, NotFoundError
from horoball.private_sum.terms import PROTOCOL_VERSION
from horoball.schema.sensitive_flags import with_flags
from horoball_server.coordinator.config import CoordinatorConfig
from horoball_server.coordinator.rules.rounds import Lane, RoundState, abandoned, given_up
from horoball_server.coordinator.rules.schema_changes import in_schema
from horoball_server.coordinator.store import (
    campaigns,
    devices,
    models,
    pay,
    publication,
    reports,
    rounds,
    tables,
)
from horoball_server.coordinator.store.decisions import Decision, DecisionLog
from horoball_server.coordinator.store.log_file import LogFile
from horoball_server.coordinator.store.transactions import (
    Connection,
    CoordinatorStore,
    ExclusiveTransaction,
    make_exclusive,
)
from horoball_server.learning.step import Knowledge
from horoball_server.runtime.database import sqlite_path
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
        self.store = CoordinatorStore(self.database, self.vault, DecisionLog(self.log_file, self.clock))
        self._is_replay_due = True
        self._log_in_use = ExitStack()
        return self

    def __exit__(self, *_: object) -> None:
        self._log_in_use.close()
        super().__exit__()

    @property
    def is_trial(self) -> bool:
        return (self.path / TRIAL_LOG).is_file()

    @property
    def log_path(self) -> Path:
        """The path of the decision log, which by default lies outside the folder and so outlives a restore."""
        if self.is_trial:
            return self.path / TRIAL_LOG
        usual = user_state_path("horoball") / f"{self.config.deployment}.revocations"
        return self.path / (self.config.revocation_log or usual)

    @property
    def log_file(self) -> LogFile:
        return LogFile(self.log_path)

    def use_log(self) -> None:
        """Mark the decision log as this running coordinator's, so that a copy of its folder is known for a trial."""
        self._log_in_use.enter_context(self.log_file.in_use_by(self.path))

    def has_original(self) -> bool:
        """Return True if this folder is a copy of a coordinator that is still there, and shares its decision log."""
        return self.log_file.has_running_user() or self._has_stopped_twin()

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
        self._is_replay_due = True

    def replay_decisions(self) -> bool:
        """Do again whatever the decision log holds and the database lacks. Return True if it lacked any decision.

        The whole log is read only by the first call, after a recovery, and when the database lacks its last decision.
        """
        with self.store.reading() as connection:
            if not (self._is_replay_due or self.store.log.is_ahead_of(connection)):
                return False
        with self.store.exclusive("replay decisions") as transaction:
            missed = self.store.log.replay(transaction)
            if missed:
                pay.restore_paid_credits(transaction)
                campaigns.forget_due_times(transaction)
                self._finish_counted_rounds(transaction)
                self._replay_flags_and_rollbacks(transaction, missed)
                publication.change(transaction, catalog_waits=True, catalog_rested_at=0.0)
        self._is_replay_due = False
        return bool(missed)

    def _has_stopped_twin(self) -> bool:
        """Return True if the folder that last used this log is still set to use it, with another database."""
        folder = self.log_file.last_user()
        if folder is not None:
            with suppress(HoroballError, OSError):  # A folder that is gone or broken cannot start.
                twin = CoordinatorFolder(folder)
                is_same_log = twin.log_path.resolve() == self.log_path.resolve()
                return is_same_log and twin._database_address() != self._database_address()
        return False

    def _database_address(self) -> Path | str:
        path = sqlite_path(self.config.database, self.path)
        return path.resolve() if path else self.config.database

    def _finish_counted_rounds(self, transaction: ExclusiveTransaction) -> None:
        """Mark as done the rounds whose results the log has brought back, so that no event is counted twice.

        A released round would be counted again, and phones send again what they sent to an abandoned one.
        """
        counted = campaigns.counted_round_ids(transaction)
        rounds.lock_unfinished(transaction)
        for round_ in rounds.latest(transaction):
            if round_.lane.counts_events and round_.id in counted and round_.state is not RoundState.DONE:
                ended = abandoned(round_, "Its results were counted after the backup.", self.clock.now())
                rounds.save(transaction, round_, replace(ended, state=RoundState.DONE))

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
