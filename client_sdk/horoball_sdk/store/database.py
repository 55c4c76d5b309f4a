"""The connection to the phone's file: transactions, batches and migrations."""

import asyncio
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import sqlite_utils

from horoball.errors import HoroballError, RefusedError
from horoball_sdk.store.errors import BusyError, StorageError, typed_errors
from horoball_sdk.store.migrations import migrations

VERSION = 2
"""The number of migrations. It is kept in the file's header, so that opening needs no further look."""
BUSY_SECONDS = 5.0
IMPATIENT_SECONDS = 0.1
"""Room for another process's single write, and no more than a screen can wait."""
_WRITE_COUNT_OFFSETS = (24, 92)


def _current_task() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:  # No event loop runs in this thread.
        return None


class RedoLog(Protocol):
    """Writes that were made inside a batch, and must stand although it fails or is killed."""

    @property
    def exists(self) -> bool: ...

    def replay(self) -> bool:
        """Make those that the database lacks, inside the caller's transaction. True if there were any."""

    def clear(self) -> None: ...


@dataclass
class _Batch:
    """The lock keeps other threads out of a batch. Other tasks of its own thread get in wherever it awaits."""

    task: object = field(default_factory=_current_task)
    is_undone: bool = False

    @property
    def is_own(self) -> bool:
        return self.task is _current_task()


class Database:
    """Safe across threads. Every statement runs inside `transaction` or `reading`, which span no network call."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._closed = False
        self._batch: _Batch | None = None
        self.redo_log: RedoLog | None = None
        with self._typed_errors():
            # Only a new file is opened here: closing one that is in use would drop SQLite's locks on it.
            with suppress(FileExistsError):
                path.resolve().touch(0o600, exist_ok=False)  # SQLite's journal copies this mode.
            self._connection = sqlite3.connect(
                path, BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                # Deleted text is overwritten, and freed pages are cut off the file.
                self._connection.execute("PRAGMA secure_delete = FAST")
                self._connection.execute("PRAGMA synchronous = EXTRA")
                self._connection.execute("PRAGMA fullfsync = ON")  # Apple's fsync stops at the drive's cache.
                # A long batch would otherwise lock readers out before it commits.
                self._connection.execute("PRAGMA cache_spill = OFF")
                if (version := self._connection.execute("PRAGMA user_version").fetchone()[0]) != VERSION:
                    self._migrate(version)
                # Cheaper than a new journal each time. It comes last, so that a newer file stays as it was.
                self._connection.execute("PRAGMA journal_mode = TRUNCATE")
            except BaseException:
                self._connection.close()
                raise

    def transaction(self) -> AbstractContextManager[None]:
        """Commit all of the block or none of it. Inside another transaction, it is part of that one."""
        return self._begun(writing=True)

    def reading(self) -> AbstractContextManager[None]:
        """The same for a block that writes nothing. It does not wait for another process's batch."""
        return self._begun(writing=False)

    @contextmanager
    def impatient_transaction(self) -> Iterator[None]:
        """The same for a write that can be left for later. It soon gives up with BusyError."""
        with self._lock:
            self._wait_at_most(IMPATIENT_SECONDS)
            try:
                with self.transaction():
                    yield
            finally:
                self._wait_at_most(BUSY_SECONDS)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """A transaction around the app's own code, whose exceptions pass through as they are."""
        with self._lock:
            self._check(writing=True)
            outer, batch = self._batch, self._batch or _Batch()
            if not batch.is_own:
                raise self._busy()
            with self._typed_errors():
                if outer:
                    self.run("SAVEPOINT batch")
                else:
                    self._begin_writing()
            self._batch = batch
            try:
                yield
                self._check(writing=True)
                self._control("RELEASE batch" if outer else "COMMIT")
            except BaseException:
                if not self._closed:
                    self._undo(batch, whole=outer is None)
                raise
            finally:
                self._batch = outer
                self._catch_up()

    @contextmanager
    def urgent_transaction(self) -> Iterator[bool]:
        """A transaction to which another task's batch gives way. Yields whether it is inside the caller's own."""
        with self._lock:
            self.undo_other_tasks_batch()
            with self.transaction():
                yield self._batch is not None and self._batch.is_own

    def undo_other_tasks_batch(self) -> None:
        """For what must be stored now. That batch cannot end while this task waits, so it fails instead."""
        with self._lock:
            if self._batch and not self._batch.is_own and not self._closed:
                self._undo(self._batch, whole=True)

    def refuse_inside_transaction(self, action: str) -> None:
        """For what cannot be taken back, and so must never be rolled back with the caller's other writes."""
        with self._lock:
            if self._batch and (self._batch.is_own or not self._batch.is_undone):
                raise RefusedError("INSIDE_BATCH", f"{action} cannot be called inside a batch.")

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._connection.execute(sql, parameters).fetchall()

    def run(self, sql: str, *parameters: object) -> int:
        """Return the number of rows changed."""
        return self._connection.execute(sql, parameters).rowcount

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self._connection.executemany(sql, rows)

    def hide_write_count(self) -> None:
        """Put a random number in place of the count of transactions that SQLite keeps in the file's header.

        SQLite only compares it, to see whether another connection has written. No statement sets it.
        """
        with self._lock, self._typed_errors(), self._connection:
            self._connection.execute("BEGIN EXCLUSIVE")
            count = secrets.token_bytes(4)
            with self._path.open(
                "r+b", buffering=0
            ) as file:  # Closing it drops the lock, so nothing may follow.
                for offset in _WRITE_COUNT_OFFSETS:
                    file.seek(offset)
                    file.write(count)

    def scrub(self) -> None:
        """Rewrite the file from its live rows alone."""
        with self._lock, self._typed_errors():
            self._connection.execute("VACUUM")

    def close(self) -> None:
        """A batch that is still open fails."""
        with self._lock:
            try:
                if self._batch and not self._closed:
                    self._undo(self._batch, whole=True)
            finally:
                self._closed = True
                self._connection.close()

    def _migrate(self, version: int) -> None:
        if version > VERSION:
            raise StorageError("NEWER_DATABASE", f"{self._path} was written by a newer Horoball.")
        self._connection.execute("PRAGMA auto_vacuum = FULL")
        database = sqlite_utils.Database(self._connection, execute_plugins=False)
        with self.transaction():
            migrations.apply(database)
            self.run(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _begun(self, *, writing: bool) -> Iterator[None]:
        with self._lock, self._typed_errors():
            self._check(writing=writing)
            if self._connection.in_transaction:
                yield
                return
            if writing:
                self._begin_writing()
            else:
                self._catch_up()
                self.run("BEGIN")
            with self._connection:
                yield

    def _begin_writing(self) -> None:
        """With the write lock, no batch is running. So what the log holds is committed first, and the log removed."""
        self.run("BEGIN IMMEDIATE")
        try:
            while self.redo_log and self.redo_log.exists:
                if self.redo_log.replay():
                    self.run("COMMIT")
                    self.run("BEGIN IMMEDIATE")
                else:
                    self.redo_log.clear()
        except BaseException:
            self._connection.rollback()
            raise

    def _catch_up(self) -> None:
        """Do that now, unless a batch is still running or nothing can be written."""
        if not self._closed and self.redo_log and self.redo_log.exists:
            with suppress(HoroballError), self.impatient_transaction():
                pass

    def _check(self, *, writing: bool) -> None:
        if self._closed:
            raise RefusedError("CLOSED", "The profile is closed.")
        if (batch := self._batch) is None:
            return
        if batch.is_own and (batch.is_undone or not self._connection.in_transaction):
            message = "The batch was undone, by a failed write or by another task's withdrawal or erasure."
            raise RefusedError("BATCH_UNDONE", message)
        if writing and not (batch.is_own or batch.is_undone):
            raise self._busy()

    def _undo(self, batch: _Batch, *, whole: bool) -> None:
        if batch.is_undone:
            return
        with self._typed_errors():
            batch.is_undone = whole or not self._connection.in_transaction
            if batch.is_undone:
                self._connection.rollback()
            else:
                self.run("ROLLBACK TO batch")
                self.run("RELEASE batch")
                if self.redo_log and self.redo_log.exists:
                    self.redo_log.replay()

    def _busy(self) -> BusyError:
        return BusyError("DATABASE_BUSY", "Another task is inside a batch. Do not await inside one.")

    def _wait_at_most(self, seconds: float) -> None:
        self._control(f"PRAGMA busy_timeout = {round(seconds * 1_000)}")

    def _control(self, statement: str) -> None:
        with self._typed_errors():
            self._connection.execute(statement)

    def _typed_errors(self) -> AbstractContextManager[None]:
        return typed_errors(self._path)


class Table:
    """The statements about one table. They run inside the caller's transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
