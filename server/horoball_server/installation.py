"""Either server as it lies in its folder: its settings, its database and its keys."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path
from typing import ClassVar, Generic, Self, TypeVar

import sqlalchemy as sa

from horoball.clock import HOUR_SECONDS, Clock, SystemClock
from horoball_server.keys import certificates
from horoball_server.keys.keyring import Keyring
from horoball_server.keys.vault import RolledBackError, Vault
from horoball_server.runtime.database import Database
from horoball_server.runtime.jobs import Job, Periodic
from horoball_server.runtime.server_clock import ServerClock
from horoball_server.runtime.settings import CONFIG_FILE, ServerSettings

log = logging.getLogger(__name__)

CERTIFICATE_SECONDS = 60
Config = TypeVar("Config", bound=ServerSettings)


class Installation(Generic[Config]):
    """Use it as a context manager, which closes the database."""

    role: ClassVar[str]
    metadata: ClassVar[sa.MetaData]
    migrations: ClassVar[Path]
    written_at: ClassVar[sa.Column[int]]
    """A column that is often written, with the time."""
    settings: type[Config]

    def __init__(self, folder: Path, clock: Clock = SystemClock()) -> None:
        self.folder, self.clock = folder, clock if isinstance(clock, ServerClock) else ServerClock(clock)
        self.config = self.settings.read(folder / CONFIG_FILE)

    def __enter__(self) -> Self:
        """Open the database, and bring its tables up to date."""
        self.database = Database(self.config.database, self.folder)
        self.vault = Vault(self.database, self.folder)
        try:
            self.database.migrate(self.migrations)
            with self.database.reading() as connection:
                self.clock.start(connection.scalar(sa.select(sa.func.max(self.written_at))))
        except BaseException:
            self.database.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def changing_keys(self) -> AbstractContextManager[tuple[sa.Connection, Keyring]]:
        """A transaction that may change the keyring. A key that it drops is destroyed when the block ends."""
        return self.vault.changing()

    def recover(self, *, force: bool = False) -> bool:
        """Make the database safe to serve if it is new, upgraded, or has been put back to an earlier state.

        `force` is for a folder that was put back whole, which nothing in it can show. As a job, this also follows
        other replicas' changes of keys.
        """
        with self.database.reading() as connection:
            needed = force or self._is_rolled_back(connection)
        if needed:
            with self.database.writing() as connection:
                self.vault.lock(connection)
                if force or self._is_rolled_back(connection):  # Another replica may have been quicker.
                    self.vault.reset(connection, self.clock.now())
                    self.forget_unreleased(connection)
                    log.info("The %s has new keys, and no unreleased round", self.role)
        self.vault.ratchet()
        return False

    def forget_unreleased(self, connection: sa.Connection) -> None:
        """Give up the rounds that may have been released since the state that the database is in."""
        raise NotImplementedError

    def jobs(self) -> dict[str, Job]:
        """Return the work that keeps either server running for years."""
        certificate = Periodic(self._renew_certificate, clock=self.clock, seconds=CERTIFICATE_SECONDS)
        return {
            "recovery": self.recover,
            "clock": self.clock.watch,
            "keys": self.hourly(self._rotate_keys),
            "certificate": lambda: self.may_renew_certificate and certificate(),
        }

    def hourly(self, job: Job) -> Job:
        return Periodic(job, clock=self.clock, seconds=HOUR_SECONDS)

    @property
    def may_renew_certificate(self) -> bool:
        """A certificate is dated by the host's clock, where all else goes by the server's."""
        return self.clock.is_trusted

    def _is_rolled_back(self, connection: sa.Connection) -> bool:
        try:
            self.vault.read(connection)
        except RolledBackError:
            return True
        return False

    def _rotate_keys(self) -> bool:
        with self.changing_keys() as (_, keyring):
            keyring.rotate(self.clock.now(), self.clock.passed())
        return False

    def _renew_certificate(self) -> bool:
        certificates.renew(self.folder, self.config.hosts)
        return False
