"""Either server as it lies in its folder: its settings, its database, its keys and its clock."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

import sqlalchemy as sa

from horoball.clock import HOUR_SECONDS, Clock, SystemClock
from horoball_server.keys import certificates
from horoball_server.keys.vault import RolledBackError, Vault
from horoball_server.runtime import server_clock
from horoball_server.runtime.database import Database
from horoball_server.runtime.jobs import Job, JobRunner
from horoball_server.runtime.server_clock import ServerClock
from horoball_server.runtime.settings import CONFIG_FILE, ServerSettings

log = logging.getLogger(__name__)

CERTIFICATE_SECONDS = 60
"""How often a server looks whether its TLS certificate needs renewing."""
RECOVERY_SECONDS = 2
"""How often a server looks whether its database was put back. On PostgreSQL, these queries also show that it runs."""
Config = TypeVar("Config", bound=ServerSettings)


class ServerFolder(Generic[Config]):
    """A server's folder and what is kept there. Its database is open inside a `with` block."""

    role: ClassVar[str]
    metadata: ClassVar[sa.MetaData]
    migrations: ClassVar[Path]
    written_at: ClassVar[sa.Column[int]]
    """A column of times that the server often writes. Its latest value stands in for a missing clock.toml."""
    longest_jump_alone: ClassVar[float] = server_clock.SHORT_JUMP_SECONDS
    """The longest jump of the clock, in seconds, that the server accepts while the other server is silent."""
    settings: type[Config]

    def __init__(self, path: Path, clock: Clock | ServerClock = SystemClock()) -> None:
        self.path = path
        self.clock = clock if isinstance(clock, ServerClock) else ServerClock(clock)
        self.config = self.settings.read(path / CONFIG_FILE)

    def __enter__(self) -> Self:
        """Open the server's database, and bring its tables up to date."""
        self.database = Database(self.config.database, self.path)
        self.vault = Vault(self.database, self.path)
        try:
            self.database.migrate(self.migrations)
            with self.database.reading() as connection:
                last_written = connection.scalar(sa.select(sa.func.max(self.written_at)))
            self.clock.start(last_written, longest_jump_alone=self.longest_jump_alone)
        except BaseException:
            self.database.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def recover(self, *, force: bool = False) -> None:
        """Make the database safe to serve if it is new, upgraded, or has been put back to an earlier state.

        `force` is for a folder that was put back whole, which nothing in it can show, or that has leaked. It also
        replaces the vault's secret. Every call follows other replicas' changes of keys.
        """
        with self.database.reading() as connection:
            is_needed = force or self._is_rolled_back(connection)
        if is_needed:
            with self.database.writing() as connection:
                self.vault.lock(connection)
                if force or self._is_rolled_back(connection):  # Another replica may have been quicker.
                    self.vault.reset(connection, self.clock.now(), new_chain=force)
                    self.forget_unreleased(connection)
                    log.info("The %s has new keys, and no unreleased round", self.role)
        self.vault.ratchet()

    def forget_unreleased(self, connection: sa.Connection) -> None:
        """Give up the rounds that may have been released since the state that the database was put back to."""
        raise NotImplementedError

    def job_runner(self, own_jobs: Mapping[str, Job]) -> JobRunner:
        """Return a runner for a server's own jobs, and for those that keep either server running for years."""
        jobs = {
            "recovery": Job(self.recover, RECOVERY_SECONDS, follows_changes=True),
            "clock": Job(self.clock.keep_record, server_clock.RECORD_SECONDS),
            "keys": Job(self._rotate_keys, HOUR_SECONDS),
            "certificate": Job(self._renew_certificate, CERTIFICATE_SECONDS, is_dated=True),
        }
        runner = JobRunner({**jobs, **own_jobs}, self.clock)
        self.database.after_commit = runner.note_change
        return runner

    def _is_rolled_back(self, connection: sa.Connection) -> bool:
        try:
            self.vault.read(connection)
        except RolledBackError:
            return True
        return False

    def _rotate_keys(self) -> None:
        with self.vault.changing() as (_, keyring):
            keyring.rotate(self.clock.now(), self.clock.deletion_mark())

    def _renew_certificate(self) -> None:
        certificates.renew(self.path, self.config.hosts)
