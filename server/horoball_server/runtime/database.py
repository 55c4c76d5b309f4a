"""A server's SQL database: SQLite by default, PostgreSQL by URL."""

import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.util import CommandError

from horoball.errors import ConflictError, InvalidError, RefusedError, UnavailableError

BUSY_TIMEOUT_SECONDS = 30
RETRY_SECONDS = 5
POOL_SIZE = 16
LEAST_SQLITE = (3, 35)
"""The oldest SQLite that the servers run on, which is the first with RETURNING and DROP COLUMN."""
_MIGRATION_LOCK = int.from_bytes(b"horoball")
_QUIET = "horoball_quiet"

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
"""The column type of a generated key. SQLite generates keys only for an INTEGER, which there has 64 bits."""


class Database:
    """A server's SQL database, used in transactions. A storage failure is an UnavailableError, and changes nothing."""

    def __init__(self, url: str, folder: Path) -> None:
        """Open the database at a URL. A SQLite path in it is relative to `folder`."""
        self.commits = 0
        """How many transactions this process has committed, less those that called `keep_quiet`."""
        self.after_commit: Callable[[], None] = lambda: None
        """A function that is called after each commit that `commits` counts. It wakes the server's jobs."""
        parsed = _parse(url)
        self._sqlite = parsed.get_backend_name() == "sqlite"
        # Parameters stay out of error messages, since those reach the log.
        options = {"hide_parameters": True, "pool_size": POOL_SIZE}
        if self._sqlite:
            path = folder / str(parsed.database)
            if not path.exists():
                path.touch(0o600)
            self._engine = sa.create_engine(parsed.set(database=str(path)), **options)
            sa.event.listen(self._engine, "connect", _configure_sqlite)
        else:
            from horoball_server.runtime import postgres  # noqa: PLC0415 (its driver is an extra)

            self._engine = postgres.create_engine(parsed, **options)
        # SQLite has one writer, and its own wait is a poll. Threads queue here instead.
        self._write_lock: AbstractContextManager[Any] = threading.Lock() if self._sqlite else nullcontext()

    def migrate(self, versions: Path) -> None:
        """Bring the tables up to date with the Alembic revisions in this folder."""
        config = Config()
        config.set_main_option("script_location", _escaped(Path(__file__).with_name("alembic")))
        config.set_main_option("path_separator", "newline")
        config.set_main_option("version_locations", _escaped(versions))
        with self.writing() as connection:
            if not self._sqlite:  # Replicas may start together.
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            before = MigrationContext.configure(connection).get_current_revision()
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                message = f"The database is another server's, or from a newer Horoball: {error}"
                raise RefusedError("UNKNOWN_DATABASE_VERSION", message) from None
            upgraded = before not in (None, MigrationContext.configure(connection).get_current_revision())
        if upgraded and self._sqlite:  # What a migration dropped must not linger in free pages or in the log.
            with self.reading() as connection:
                connection.exec_driver_sql("VACUUM")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Open a connection for reading. Each statement sees what is committed when it starts."""
        with _storage_errors(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Open a connection on which every statement sees the database as the first did. Writers go on meanwhile."""
        with _storage_errors(), self._engine.connect() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Open one durable transaction. To decide on a row that a replica may change, read it FOR UPDATE."""
        with self._write_lock, _storage_errors(), self._engine.begin() as connection:
            if self._sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
        if not connection.get_execution_options().get(_QUIET):
            self.commits += 1
            self.after_commit()

    def has_remote_users(self) -> bool:
        """Return True if a replica on any host is using this PostgreSQL database, which no local lock would show."""
        if self._sqlite:
            return False
        from horoball_server.runtime import postgres  # noqa: PLC0415

        with self.reading() as connection:
            return postgres.has_other_users(connection)

    def close(self) -> None:
        self._engine.dispose()


def keep_quiet(transaction: sa.Connection) -> None:
    """Mark a transaction as one that gives no job work and outdates no cached answer. It is as durable as any other."""
    transaction.execution_options(**{_QUIET: True})


def check_unused(url: str, folder: Path) -> None:
    """Refuse a database in which a new server could not make its tables. It is left as it was."""
    if (path := sqlite_path(url, folder)) and not path.exists():
        if not os.access(path.parent, os.W_OK):
            message = f"The database cannot be made: {path.parent} is not a folder that can be written."
            raise InvalidError("BAD_CONFIG", message, field="database")
        return
    with closing(Database(url, folder)) as database, database.writing() as connection:
        if MigrationContext.configure(connection).get_current_revision():
            message = "That database already holds a server's tables. Each server needs an empty one."
            raise ConflictError("DATABASE_IN_USE", message, field="database")
        connection.exec_driver_sql("CREATE TABLE horoball_trial (id INTEGER)")
        connection.exec_driver_sql("DROP TABLE horoball_trial")


def sqlite_path(url: str, folder: Path) -> Path | None:
    """Return the file that the URL names, or None for PostgreSQL."""
    parsed = _parse(url)
    return folder / str(parsed.database) if parsed.drivername == "sqlite" else None


def _parse(url: str) -> sa.URL:
    """Parse and check a database URL. A refusal leaves the URL out, since it may hold a password."""
    with suppress(sa.exc.ArgumentError, ValueError):
        parsed = sa.make_url(url)
        if parsed.drivername == "sqlite" and parsed.database:
            if sqlite3.sqlite_version_info < LEAST_SQLITE:
                message = (
                    f"Horoball's servers need SQLite {'.'.join(map(str, LEAST_SQLITE))} or later, and this Python "
                    f"has {sqlite3.sqlite_version}. Use a Python that was built with a newer one."
                )
                raise RefusedError("OLD_SQLITE", message, field="database")
            return parsed
        if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            if find_spec("psycopg") is None:
                raise RefusedError(
                    "NO_DRIVER", "PostgreSQL needs Horoball's [postgres] extra.", field="database"
                )
            return parsed
    message = "database must be sqlite:///FILE or postgresql://USER@HOST/NAME."
    raise InvalidError("BAD_CONFIG", message, field="database")


def _configure_sqlite(connection: Any, _: object) -> None:
    connection.isolation_level = None  # The driver would begin transactions too late to lock anything.
    connection.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT_SECONDS * 1000}")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.
    connection.execute(
        "PRAGMA secure_delete = ON"
    )  # Whether deleted rows are overwritten depends on the build.


def _escaped(path: Path) -> str:
    return str(path).replace("%", "%%")


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except sa.exc.IntegrityError:
        message = "Another call changed the same record at the same time. Try again."
        raise UnavailableError("CONCURRENT_CHANGE", message) from None
    except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
        # PostgreSQL's further lines can quote a row.
        cause = str(getattr(error, "orig", error)).partition("\n")[0]
        message = f"The server's database failed: {cause}"
        raise UnavailableError("STORAGE_FAILED", message, retry_seconds=RETRY_SECONDS) from None
